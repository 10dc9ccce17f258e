"""The one way in for images: bytes to upright RGB pixels, in memory."""

import io
import math
import warnings
from dataclasses import dataclass

import numpy as np
from pi_heif import register_heif_opener
from PIL import ExifTags, Image, ImageOps, UnidentifiedImageError

from veilface.errors import Problem

MAX_BYTES = 25 << 20
MAX_PIXELS = 110_000_000
# A larger photo is shrunk as it is read, by a whole factor, to between this and twice this.
WORKING_SIDE = 1000

_FORMATS = ("JPEG", "PNG", "WEBP", "AVIF", "HEIF", "BMP", "TIFF", "GIF")
_ADVICE = "Send a JPEG, PNG, HEIC, WebP, AVIF, BMP, TIFF or GIF."
# Well-formed files that people do send, which deserve a better answer than "not an image".
_OTHER_FORMATS = ((4, b"ftyp"), (0, b"%PDF"), (0, b"<svg"), (0, b"<?xml"), (0, b"PK\x03\x04"), (0, b"8BPS"))
_OUR_BRANDS = (b"avif", b"heic", b"heix", b"mif1")
_PIXELS_AT_ONCE = 1 << 22

Image.MAX_IMAGE_PIXELS = MAX_PIXELS
register_heif_opener(thumbnails=False, depth_images=False, aux_images=False)
# They quote parts of the file, and would go to the log.
warnings.filterwarnings("ignore", module=r"PIL\.")


@dataclass(frozen=True, repr=False)
class Picture:
    image: Image.Image
    # Pixels of the photo as it was sent, for each pixel of `image`.
    zoom: float


def decode(data: bytes, side: int = WORKING_SIDE) -> Picture:
    if not data:
        raise Problem("invalid_image", "The image is empty. Check that the file was read and attached.")
    if len(data) > MAX_BYTES:
        raise Problem("too_large", f"An image may be at most {MAX_BYTES >> 20} MB. Send a smaller one.")
    try:
        with Image.open(io.BytesIO(data), formats=_FORMATS) as opened:
            if opened.width * opened.height > MAX_PIXELS:
                raise Image.DecompressionBombError
            longest = max(opened.size)
            shrink = max(1, longest // side)
            opened.draft("RGB", (max(1, opened.width // shrink), max(1, opened.height // shrink)))
            opened.load()  # TIFF and HEIC turn themselves upright here, and drop their tag.
            image = _reduced(opened, max(1, max(opened.size) // side))
            image.getexif()[ExifTags.Base.Orientation] = _orientation(opened)
    except Image.DecompressionBombError:
        raise Problem("too_large", f"An image may have at most {MAX_PIXELS // 10**6} megapixels.") from None
    except UnidentifiedImageError:
        if data[8:12] not in _OUR_BRANDS and any(data.startswith(magic, offset) for offset, magic in _OTHER_FORMATS):
            raise Problem("unsupported_format", f"This kind of file cannot be read. {_ADVICE}") from None
        raise Problem("invalid_image", f"This is not an image, or its start is damaged. {_ADVICE}") from None
    except Exception:  # Pillow's decoders raise whatever the damage leads them to.
        raise Problem("invalid_image", "The image is damaged or cut short. Send the whole file again.") from None
    ImageOps.exif_transpose(image, in_place=True)
    return Picture(image, longest / max(image.size))


def _orientation(image: Image.Image) -> int:
    try:
        return int(image.getexif().get(ExifTags.Base.Orientation, 1))
    except Exception:  # Damaged metadata is no reason to refuse whole pixels.
        return 1


def _reduced(image: Image.Image, factor: int) -> Image.Image:
    """A band at a time, so that no conversion holds a second copy of a hundred megapixels."""
    if image.mode == "RGB" and not image.has_transparency_data:
        reduced = image.reduce(factor)
        reduced.info.clear()
        return reduced
    reduced = Image.new("RGB", (math.ceil(image.width / factor), math.ceil(image.height / factor)))
    rows = factor * max(1, _PIXELS_AT_ONCE // (factor * image.width))
    for top in range(0, image.height, rows):
        band = image.crop((0, top, image.width, min(top + rows, image.height)))
        reduced.paste(_as_displayed(band).reduce(factor), (0, top // factor))
    return reduced


def _as_displayed(image: Image.Image) -> Image.Image:
    """A plain `convert` would clip 16-bit grey to white, and show what lies under transparent pixels."""
    if image.mode.startswith("I"):
        values = np.asarray(image)
        grey = np.where(values == image.info.get("transparency", -1), 255, values.clip(0, 0xFFFF) >> 8)
        image = Image.fromarray(grey.astype(np.uint8))
    if image.has_transparency_data:
        image = Image.alpha_composite(Image.new("RGBA", image.size, "white"), image.convert("RGBA"))
    return image if image.mode == "RGB" else image.convert("RGB")
