"""Sealing and opening the photos that are kept."""

import io

from PIL import Image as Pillow
from PIL import ImageOps

from veilface.errors import Problem
from veilface.faces.decoding import Picture
from veilface.sealing import contexts
from veilface.sealing.client import Sealer
from veilface.sealing.envelope import Image

# So that a lattice envelope, 28 times this, still fits one message to auth.
_MAX_KEPT_BYTES = 2 << 20
DAMAGED = "damaged_photo"


def seal_photo(sealer: Sealer, picture: Picture, person_id: str, photo_id: str) -> bytes:
    return sealer.seal(Image.from_file(_bare_jpeg(picture.image)), contexts.kept_photo(person_id, photo_id))


def open_photo(sealer: Sealer, envelope: bytes, context: bytes) -> bytes:
    try:
        return sealer.open(envelope, context).data
    except Problem as problem:
        if problem.code != "invalid_image":
            raise
        raise Problem("unavailable", f"The stored photo is not usable. {problem.detail}", DAMAGED) from None


def _bare_jpeg(image: Pillow.Image) -> bytes:
    """A decoded picture has no metadata."""
    while True:
        output = io.BytesIO()
        image.save(output, "JPEG", quality=95, subsampling=0)
        if output.tell() <= _MAX_KEPT_BYTES:
            return output.getvalue()
        image = ImageOps.scale(image, 0.8)
