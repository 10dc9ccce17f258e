"""What someone might hold up to a door."""

import io

from PIL import Image, ImageOps

_FRAME, _PRINT, _WALL = (640, 480), (360, 360), "dimgrey"


def as_a_print(photo: bytes) -> bytes:
    """Drawn with a white border, askew, before a wall. It is no photo of real paper, so say that it is simulated."""
    with Image.open(io.BytesIO(photo)) as opened:
        picture = ImageOps.contain(ImageOps.exif_transpose(opened).convert("RGB"), _PRINT)
    sheet = ImageOps.expand(picture, 14, "white").rotate(5, Image.Resampling.BICUBIC, expand=True, fillcolor=_WALL)
    frame = Image.new("RGB", _FRAME, _WALL)
    frame.paste(sheet, ((frame.width - sheet.width) // 2, (frame.height - sheet.height) // 2))
    frame.save(output := io.BytesIO(), "JPEG")
    return output.getvalue()
