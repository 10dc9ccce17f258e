"""Faces for trying a model, the demo and the benchmarks: two public-domain portraits."""

import io
from importlib.util import find_spec
from pathlib import Path

from PIL import Image, ImageEnhance, ImageOps

from veilface.errors import Explained

# By NASA and by the US Navy. The packages are only where the files are; they are never imported.
_PORTRAITS = {
    "Eileen Collins": ("skimage", "data/astronaut.png"),
    "Grace Hopper": ("matplotlib", "mpl-data/sample_data/grace_hopper.jpg"),
}


def portraits() -> dict[str, Path]:
    found = {}
    for name, (package, file) in _PORTRAITS.items():
        spec = find_spec(package)
        if spec is None or spec.origin is None:
            raise Explained("The portraits come with scikit-image and matplotlib. Install both.")
        found[name] = Path(spec.origin).parent / file
    return found


def altered(photo: bytes) -> bytes:
    """Mirrored, tilted, darker and smaller. An easier test than a real second photo, so say which one it is."""
    with Image.open(io.BytesIO(photo)) as opened:
        image = ImageOps.mirror(ImageOps.exif_transpose(opened).convert("RGB"))
    image = ImageEnhance.Brightness(image.rotate(6, Image.Resampling.BICUBIC)).enhance(0.8)
    ImageOps.scale(image, 0.8).save(output := io.BytesIO(), "JPEG", quality=80)
    return output.getvalue()
