"""Every face in a frame, however it lies and is lit. To hide faces, a false find costs little and a miss costs much."""

import cmath

import cv2
import numpy as np
from PIL import Image

from veilface.faces.boxes import overlap
from veilface.faces.detection import SMALLEST, Detection, Detector
from veilface.faces.finding import with_a_border
from veilface.faces.geometry import points, square
from veilface.faces.network import Floats

# A square root, which gives the shadows most of the range.
_LIFTED = np.sqrt(255 * np.arange(256)).round().astype(np.uint8)
# In widths of the smallest face: the blur that keeps grain from being stretched too, and a patch that is lit as one.
_GRAIN, _PATCH = 1 / 25, 5
_MOST_STRETCH = 8
_SAME_FACE = 0.7
# The side of a closer look, of which the face fills half, and its angles in radians.
_LOOK, _TILTS = 96, (0, -0.6, 0.6)
# Bounds the time that a crowd takes. The rest are hidden unexamined.
_MOST_LOOKS = 32


def every_face(detector: Detector, image: Image.Image, smallest: float) -> list[Floats]:
    """Boxes, of which one face may have several.

    Nothing is inferred from other frames or from the frame as a whole: one face can lie down, or be in shadow, beside
    another that does not.
    """
    boxes, lit = [face.box for face in _candidates(detector, image, smallest)], _evenly_lit(image, smallest)
    for _ in range(4):
        new = [face for face in _candidates(detector, lit, smallest) if not _is_among(face, boxes)]
        boxes += [face.box for rank, face in enumerate(new) if rank >= _MOST_LOOKS or _holds(detector, lit, face)]
        # The boxes turn with the picture, and so come full circle.
        boxes, lit = [_turned(box, lit.width) for box in boxes], lit.transpose(Image.Transpose.ROTATE_90)
    return boxes


def _candidates(detector: Detector, image: Image.Image, smallest: float) -> list[Detection]:
    return detector.detect(np.asarray(image), smallest, eager=True) + with_a_border(detector, image)


def _is_among(face: Detection, boxes: list[Floats]) -> bool:
    return any(overlap(face.box.tolist(), box.tolist()) > _SAME_FACE for box in boxes)


def _holds(detector: Detector, image: Image.Image, face: Detection) -> bool:
    """At a closer look, a doubtful face grows clearer as it is levelled, and a fold in a sleeve does not."""
    if face.score >= detector.sure:
        return True
    centre = complex(points(face.centre.clip(0, image.size)))
    for tilt in _TILTS:
        step = cmath.rect(2 * float(max(face.sides)) / _LOOK, tilt)
        patch = square(image, centre - step * complex(_LOOK, _LOOK) / 2, step, _LOOK)
        if any(np.abs(seen.centre - _LOOK / 2).max() < _LOOK / 5 for seen in detector.detect(patch, _LOOK / 4)):
            return True
    return False


def _turned(box: Floats, width: int) -> Floats:
    left, top, right, bottom = box
    return np.array([top, width - right, bottom, width - left], np.float32)


def _evenly_lit(image: Image.Image, smallest: float) -> Image.Image:
    """Each patch has its own contrast stretched, since a lamp or a window would defeat one gain for the whole frame."""
    smooth = cv2.GaussianBlur(np.asarray(image), (0, 0), _GRAIN * min(smallest, 2 * SMALLEST))
    luma, *chroma = cv2.split(cv2.cvtColor(cv2.LUT(smooth, _LIFTED), cv2.COLOR_RGB2YCrCb))
    down, across = (max(1, int(side / (_PATCH * smallest))) for side in luma.shape)
    luma = cv2.createCLAHE(_MOST_STRETCH, (across, down)).apply(luma)
    return Image.fromarray(cv2.cvtColor(cv2.merge([luma, *chroma]), cv2.COLOR_YCrCb2RGB))
