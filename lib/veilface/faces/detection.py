"""What every face detector gives. Boxes are rows of left, top, right, bottom."""

from dataclasses import dataclass
from typing import Protocol

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from veilface.faces.network import Floats

Indices = NDArray[np.int64]
Pixels = NDArray[np.uint8]

SMALLEST = 20
# Bounds the time and memory that a crowd, or a pattern made to look like one, can take.
_MAX_BOXES = 2048


@dataclass(frozen=True, repr=False)
class Detection:
    box: Floats
    # Rows of x, y: the eyes, the nose and the corners of the mouth, each pair from the picture's left.
    landmarks: Floats
    score: float

    @property
    def sides(self) -> Floats:
        sides: Floats = self.box[2:] - self.box[:2]
        return sides

    @property
    def centre(self) -> Floats:
        centre: Floats = (self.box[:2] + self.box[2:]) / 2
        return centre

    def moved(self, scale: float, offset: float = 0) -> "Detection":
        return Detection(self.box * scale + offset, self.landmarks * scale + offset, self.score)


class Detector(Protocol):
    # From this score up, a detection is hardly ever anything but a face.
    sure: float
    # And from this one up, hardly ever one that is turned.
    surely_upright: float

    def detect(self, pixels: Pixels, smallest: float = SMALLEST, *, eager: bool = False) -> list[Detection]:
        """The faces in an RGB image of up to 8 megapixels. Halving `smallest` costs four times as much.

        `eager` also gives doubtful ones.
        """

    def refined(self, image: Image.Image, face: Detection) -> Detection:
        """With landmarks as exact as this detector can place them."""

    def odds(self, image: Image.Image, face: Detection, turns: int) -> list[float]:
        """The logarithm of the odds that this is an upright face: as it is, and after each further quarter turn."""


def suppress(boxes: Floats, scores: Floats, overlap: float, *, above: float = 0, of_smaller: bool = False) -> Indices:
    """Greedy non-maximum suppression. Overlap is a share of the union, or of the smaller box."""
    order = np.argsort(-scores, kind="stable")[: min(np.count_nonzero(scores > above), _MAX_BOXES)]
    left, top, right, bottom = boxes[order].T
    extra = int(of_smaller)
    areas = (right - left + extra) * (bottom - top + extra)
    across = np.minimum.outer(right, right) - np.maximum.outer(left, left) + extra
    down = np.minimum.outer(bottom, bottom) - np.maximum.outer(top, top) + extra
    shared = across.clip(0) * down.clip(0)
    whole = np.minimum.outer(areas, areas) if of_smaller else np.add.outer(areas, areas) - shared
    apart = shared <= overlap * whole
    kept = np.ones(len(order), np.bool_)
    for index in range(len(order)):
        if kept[index]:
            kept[index + 1 :] &= apart[index, index + 1 :]
    return order[kept]
