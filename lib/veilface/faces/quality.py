"""Whether a photo is good enough to enrol. A poor template fails its owner at every door, and resembles strangers.

The limits were set on Labeled Faces in the Wild, of which they refuse few photos.
"""

import cv2
import numpy as np
from PIL import Image

from veilface.errors import Problem
from veilface.faces import likeness
from veilface.faces.detection import Detection
from veilface.faces.finding import Sighting, prominence, visible_area
from veilface.faces.geometry import points

MIN_ENROLLED_PIXELS = 48

# A second face may be the one that is meant from this share of the first one's area: if it is about as near to the
# centre; if it is off to the side; and if the frame cuts it.
_BESIDE, _ASIDE, _CUT = 0.6, 0.9, 1.5
_MIN_HIGHLIGHT = 64
_MIN_SHARPNESS = 0.15
_MAX_TURN = 0.6
_SIDE = 64


def check(sighting: Sighting) -> None:
    if any(_is_rival(other, sighting.face, sighting.picture.image.size) for other in sighting.others):
        raise Problem("multiple_faces", "There is a second large face. Take the photo alone, or crop it.")
    if min(sighting.face.sides) < MIN_ENROLLED_PIXELS:
        raise Problem("face_too_small", f"To enrol, a face must be {MIN_ENROLLED_PIXELS} pixels wide. Move closer.")
    patch = sighting.cut_out().resize((_SIDE, _SIDE), Image.Resampling.BILINEAR)
    # The brightest channel's 98th percentile. Unlike a mean, it follows the light more than the skin.
    if np.percentile(np.asarray(patch).max(axis=2), 98) < _MIN_HIGHLIGHT:
        raise Problem("poor_quality", "The photo is too dark. Face a window or a lamp.", "dark")
    if _sharpness(patch) < _MIN_SHARPNESS:
        raise Problem("poor_quality", "The face is blurred. Hold still, and let the camera focus.", "blurred")
    if _turn(sighting.face) > _MAX_TURN:
        raise Problem("poor_quality", "The face is turned away. Look straight at the camera.", "turned_away")
    likeness.check(sighting)


def _sharpness(patch: Image.Image) -> float:
    """Fine detail over contrast, so that it does not follow the light."""
    grey = np.asarray(patch.convert("F"))
    return float(cv2.Laplacian(grey, cv2.CV_32F)[1:-1, 1:-1].std() / max(grey.std(), 1))


def _turn(face: Detection) -> float:
    """The nose's offset from the middle of the face, in distances between the eyes."""
    marks = points(face.landmarks)
    middle, down = marks[[0, 1, 3, 4]].mean(), marks[3:].mean() - marks[:2].mean()
    across = -1j * down / max(abs(down), 1)
    return float(abs(((marks[2] - middle) * across.conjugate()).real) / max(abs(marks[1] - marks[0]), 1))


def _is_rival(other: Detection, face: Detection, size: tuple[int, int]) -> bool:
    area, standing = (weigh(other, size) / weigh(face, size) for weigh in (visible_area, prominence))
    # YuNet ends a box at the frame, and MTCNN goes on past it.
    room = min(*other.box[:2], *(size - other.box[2:]))
    return area >= (_CUT if room < other.sides[0] / 25 else _BESIDE if standing >= area / 3 else _ASIDE)
