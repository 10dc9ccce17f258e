"""The one way in for images: bytes to upright RGB pixels, in memory."""

import io
import itertools
import math
import warnings
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass

import numpy as np
from pi_heif import register_heif_opener
from PIL import ExifTags, Image, ImageOps, ImageSequence, UnidentifiedImageError

from veilface.errors import Problem
from veilface.faces import formats, jpeg

MAX_PIXELS = 110_000_000
# Each row costs memory and time of its own, however narrow it is. A phone's panorama is up to 25,000 wide.
MAX_SIDE = 40_000
# These decoders take 9 to 16 bytes a pixel, and the last ten times as long as PNG's.
_FEWER_PIXELS = {"AVIF": 70_000_000, "WEBP": 52_000_000, "JPEG2000": 20_000_000}
# A larger photo is shrunk as it is read, by a whole factor, to between this and twice this.
WORKING_SIDE = 1000

_FORMATS = ("JPEG", "PNG", "WEBP", "AVIF", "HEIF", "BMP", "TIFF", "GIF", "JPEG2000", "PPM")
_ADVICE = f"Send a {formats.READ}."
_PIXELS_AT_ONCE = 1 << 22
_QUICK_PIXELS = 16_000_000
_TIFF_PAGES, _THUMBNAIL_SIDE = 16, 200
# What libjpeg shows where it has no data.
_MISSING = (128, 128, 128)

Image.MAX_IMAGE_PIXELS = MAX_PIXELS
# Past glibc's 32 MB, a block goes back to the system when it is freed. Each thread's heap would keep its largest photo.
Image.core.set_block_size(64 << 20)  # type: ignore[attr-defined]
register_heif_opener(thumbnails=False, depth_images=False, aux_images=False)
# They quote parts of the file, and would go to the log.
warnings.filterwarnings("ignore", module=r"PIL\.")


@dataclass(frozen=True, repr=False)
class Picture:
    image: Image.Image
    # Pixels of the photo as it was sent, for each pixel of `image`.
    zoom: float


def decode(data: bytes, side: int = WORKING_SIDE) -> Picture:
    with _explained():
        if not data.startswith(b"\xff\xd8"):
            return _decode(data, side)
        with suppress(OSError):
            image = (picture := _decode(data, side)).image
            corners = itertools.product((0, image.width - 1), (0, image.height - 1))
            if not (data.endswith(jpeg.END) and _MISSING in map(image.getpixel, corners)):
                return picture
        first, second = (_decode(ending, side) for ending in jpeg.endings(data))
        if first != second:
            raise EOFError
        return first


def is_slow(data: bytes) -> bool:
    """Going by its header. Only a JPEG that is stored in one pass can be read without holding every pixel."""
    with _explained(), _opened(data) as opened:
        in_one_pass = opened.format in ("JPEG", "MPO") and not opened.info.get("progressive")
        return (
            not in_one_pass
            and opened.width * opened.height * (10 if opened.format == "JPEG2000" else 1) > _QUICK_PIXELS
        )


@contextmanager
def _explained() -> Iterator[None]:
    try:
        yield
    except Problem:
        raise
    except Image.DecompressionBombError:
        raise _too_many(MAX_PIXELS) from None
    except Exception:  # Pillow's decoders raise whatever the damage leads them to.
        raise Problem("invalid_image", "The image is damaged or cut short. Send the whole file again.") from None


def _decode(data: bytes, side: int) -> Picture:
    with _opened(data) as opened:
        longest = max(opened.size)
        shrink = max(1, longest // side)
        opened.draft("RGB", (max(1, opened.width // shrink), max(1, opened.height // shrink)))
        opened.load()  # TIFF and HEIC turn themselves upright here, and drop their tag.
        image = _reduced(opened, max(1, max(opened.size) // side))
        image.getexif()[ExifTags.Base.Orientation] = _orientation(opened)
    ImageOps.exif_transpose(image, in_place=True)
    return Picture(image, longest / max(image.size))


@contextmanager
def _opened(data: bytes) -> Iterator[Image.Image]:
    """At its picture, within the limits, and with no pixel decoded."""
    if not data:
        raise Problem("invalid_image", "The image is empty. Check that the file was read and attached.")
    if len(data) > formats.MAX_BYTES:
        raise Problem("too_large", f"An image may be at most {formats.MAX_BYTES >> 20} MB. Send a smaller one.")
    if named := formats.unreadable(data[: formats.START_BYTES]):
        raise _unsupported(named)
    try:
        opened = Image.open(io.BytesIO(data), formats=_FORMATS)
    except UnidentifiedImageError:
        if data[:2] in (b"II", b"MM") and formats.is_picture(data[: formats.START_BYTES]):
            what = f"This TIFF is damaged, has an unusual kind of pixel, or is {formats.RAW}."
            raise Problem("invalid_image", f"{what} {_ADVICE}") from None
        raise Problem("invalid_image", f"This is not an image, or its start is damaged. {_ADVICE}") from None
    with opened:
        if opened.format == "TIFF":
            opened.seek(_page(opened))
        if opened.width * opened.height > (most := _FEWER_PIXELS.get(str(opened.format), MAX_PIXELS)):
            raise _too_many(most)
        if max(opened.size) > MAX_SIDE:
            raise Problem("too_large", f"An image may be at most {MAX_SIDE:,} pixels wide or high.")
        yield opened


def _page(tiff: Image.Image) -> int:
    """The first that is no thumbnail, which not every writer marks as one."""
    sizes = {}
    try:
        for number, page in enumerate(itertools.islice(ImageSequence.Iterator(tiff), _TIFF_PAGES)):
            tags = page.getexif()
            is_marked = tags.get(ExifTags.Base.NewSubfileType, 0) & 1
            if is_marked and ExifTags.Base.SubIFDs in tags:
                raise _unsupported(f"{formats.RAW}, or a TIFF that keeps its picture behind a preview")
            sizes[number] = 0 if is_marked else max(page.size)
    except (SyntaxError, TypeError, ValueError):  # Only a picture after the first is damaged, or of an unusual kind.
        if not any(sizes.values()):
            raise
    return next(number for number, size in sizes.items() if size > _THUMBNAIL_SIDE or 2 * size >= max(sizes.values()))


def _unsupported(what: str) -> Problem:
    return Problem("unsupported_format", f"This is {what}, which Veilface cannot read. {_ADVICE}")


def _too_many(most: int) -> Problem:
    return Problem("too_large", f"An image of this format may have at most {most // 10**6} megapixels.")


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
    boxes = [(0, top, image.width, min(top + rows, image.height)) for top in range(0, image.height, rows)]
    scale = _scale(max(_brightest(image.crop(box)) for box in boxes)) if image.mode[0] in "IF" else None
    for box in boxes:
        reduced.paste(_as_displayed(image.crop(box), scale).reduce(factor), (0, box[1] // factor))
    return reduced


def _brightest(image: Image.Image) -> float:
    """But for a sensor's few stuck pixels."""
    return float(np.nanpercentile(np.asarray(image)[::3, ::3], 99.9))


def _scale(brightest: float) -> float:
    """To 8 bits. An industrial camera leaves 10, 12 or 14 in the low end of each word, or gives fractions of 1."""
    return 255 if brightest <= 1.5 else next((256 / 2**bits for bits in range(8, 33, 2) if brightest < 2**bits), 1)


def _as_displayed(image: Image.Image, scale: float | None) -> Image.Image:
    """A plain `convert` would clip deep grey to white, and show what lies under transparent pixels."""
    if scale:
        values = np.asarray(image)
        grey = np.nan_to_num(values * np.float32(scale)).clip(0, 255)
        image = Image.fromarray(np.where(values == image.info.get("transparency", -1), 255, grey).astype(np.uint8))
    if image.has_transparency_data:
        image = Image.alpha_composite(Image.new("RGBA", image.size, "white"), image.convert("RGBA"))
    return image if image.mode == "RGB" else image.convert("RGB")
