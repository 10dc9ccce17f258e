"""Real rooms from the webcam captures, with and without the person who sits in them."""

import numpy as np
import pytest
from PIL import Image

from tests.support.photos import public_data


def captures(series):
    """Of one person in one sitting, in order."""
    folder = public_data(f"webcam/live/{series[:4]}") or pytest.skip("VEILFACE_TEST_DATA has no webcam/")
    paths = sorted(folder.glob(f"{series}_*.jpg"), key=lambda path: int(path.stem.rpartition("_")[2]))
    return [Image.open(path).convert("RGB") for path in paths]


def emptied(capture):
    """The middle, where the person sits, is painted over."""
    empty = capture.copy()
    empty.paste("grey", (capture.width // 4, capture.height // 8, capture.width * 3 // 4, capture.height))
    return empty


def lit(picture, gain):
    """With a camera's grain, which stays as the light falls."""
    grain = np.random.default_rng(0).normal(0, 3, (picture.height, picture.width, 3))
    return Image.fromarray((np.asarray(picture) * gain + grain).clip(0, 255).astype(np.uint8))
