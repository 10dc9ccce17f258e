"""The one way in for images: bytes to upright RGB pixels, in memory."""

import io
import warnings
from dataclasses import dataclass

import numpy as np
from PIL import Image, ImageOps, UnidentifiedImageError

from veilface.errors import Problem

MAX_BYTES = 25 << 20
MAX_PIXELS = 110_000_000
# Larger photos are shrunk as they are read; the network sees 160 px of a face anyway.
WORKING_SIDE = 1600

_FORMATS = ("JPEG", "PNG", "WEBP", "AVIF", "BMP", "TIFF", "GIF")
_ADVICE = "Send a JPEG, PNG, WebP, AVIF, BMP, TIFF or GIF."
# Well-formed files that people do send, which deserve a better answer than "not an image".
_OTHER_FORMATS = ((4, b"ftyp"), (0, b"%PDF"), (0, b"<svg"), (0, b"<?xml"), (0, b"PK\x03\x04"), (0, b"8BPS"))

Image.MAX_IMAGE_PIXELS = MAX_PIXELS
# They quote parts of the file, and would go to the log.
warnings.filterwarnings("ignore", module=r"PIL\.")


@dataclass(frozen=True, repr=False)
class Picture:
    image: Image.Image
    # Pixels of the photo as it was sent, for each pixel of `image`.
    zoom: float


def decode(data: bytes) -> Picture:
    if not data:
        raise Problem("invalid_image", "The image is empty. Check that the file was read and attached.")
    if len(data) > MAX_BYTES:
        raise Problem("too_large", f"An image may be at most {MAX_BYTES >> 20} MB. Send a smaller one.")
    try:
        with Image.open(io.BytesIO(data), formats=_FORMATS) as opened:
            if opened.width * opened.height > MAX_PIXELS:
                raise Image.DecompressionBombError
            longest = max(opened.size)
            shrink = max(1, longest / WORKING_SIDE)
            opened.draft("RGB", (max(1, int(opened.width / shrink)), max(1, int(opened.height / shrink))))
            image = _as_displayed(ImageOps.exif_transpose(opened))
    except Image.DecompressionBombError:
        raise Problem("too_large", f"An image may have at most {MAX_PIXELS // 10**6} megapixels.") from None
    except UnidentifiedImageError:
        if data[8:12] != b"avif" and any(data.startswith(magic, offset) for offset, magic in _OTHER_FORMATS):
            raise Problem("unsupported_format", f"This kind of file cannot be read. {_ADVICE}") from None
        raise Problem("invalid_image", f"This is not an image, or its start is damaged. {_ADVICE}") from None
    except Exception:  # Pillow's decoders raise whatever the damage leads them to.
        raise Problem("invalid_image", "The image is damaged or cut short. Send the whole file again.") from None
    image.thumbnail((WORKING_SIDE, WORKING_SIDE), Image.Resampling.BILINEAR)
    return Picture(image, longest / max(image.size))


def _as_displayed(image: Image.Image) -> Image.Image:
    """A plain `convert` would clip 16-bit grey to white, and show what lies under transparent pixels."""
    if image.mode.startswith("I"):
        image = Image.fromarray((np.asarray(image).clip(0, 0xFFFF) >> 8).astype(np.uint8))
    if image.has_transparency_data:
        image = Image.alpha_composite(Image.new("RGBA", image.size, "white"), image.convert("RGBA"))
    return image.convert("RGB")
