"""Whether a photo is good enough to enrol. A poor template fails its owner at every door, and resembles strangers.

The limits were set on Labeled Faces in the Wild, of which they refuse few photos.
"""

from dataclasses import dataclass

import cv2
import numpy as np
from PIL import Image

from veilface.errors import Problem
from veilface.faces.finding import Sighting, visible_area

MIN_ENROLLED_PIXELS = 48

_SIMILAR_AREA = 0.6
# A face that the frame cuts is a bystander's, unless it is much the larger.
_WHOLE, _LARGER_AREA = 0.88, 1.5
_SURE = 0.98
_MIN_HIGHLIGHT = 64
_MIN_SHARPNESS = 0.15
_MAX_TURN = 0.6
_SIDE = 64


@dataclass(frozen=True)
class Measures:
    # The brightest channel's 98th percentile. Unlike a mean, it follows the light more than the skin.
    highlight: float
    # Fine detail over contrast, so that it does not follow the light.
    sharpness: float
    # The nose's offset from the middle of the face, in distances between the eyes.
    turn: float


def measure(sighting: Sighting) -> Measures:
    image, face = sighting.picture.image, sighting.face
    left, top, right, bottom = (int(edge) for edge in face.box.clip(0, image.size * 2))
    patch = image.crop((left, top, right, bottom)).resize((_SIDE, _SIDE), Image.Resampling.BILINEAR)
    grey = np.asarray(patch.convert("F"))
    marks = face.landmarks @ np.array([1, 1j])
    middle, down = marks[[0, 1, 3, 4]].mean(), marks[3:].mean() - marks[:2].mean()
    across = -1j * down / max(abs(down), 1)
    return Measures(
        highlight=float(np.percentile(np.asarray(patch).max(axis=2), 98)),
        sharpness=float(cv2.Laplacian(grey, cv2.CV_32F)[1:-1, 1:-1].std() / max(grey.std(), 1)),
        turn=float(abs(((marks[2] - middle) * across.conjugate()).real) / max(abs(marks[1] - marks[0]), 1)),
    )


def check(sighting: Sighting) -> None:
    size = sighting.picture.image.size
    for other in sighting.others:
        area = visible_area(other, size)
        limit = _SIMILAR_AREA if area >= _WHOLE * other.sides.prod() else _LARGER_AREA
        if other.score >= _SURE and area >= limit * visible_area(sighting.face, size):
            raise Problem("multiple_faces", "There is a second large face. Take the photo alone, or crop it.")
    if min(sighting.face.sides) < MIN_ENROLLED_PIXELS:
        raise Problem("face_too_small", f"To enrol, a face must be {MIN_ENROLLED_PIXELS} pixels wide. Move closer.")
    measures = measure(sighting)
    if measures.highlight < _MIN_HIGHLIGHT:
        raise Problem("poor_quality", "The photo is too dark. Face a window or a lamp.", "dark")
    if measures.sharpness < _MIN_SHARPNESS:
        raise Problem("poor_quality", "The face is blurred. Hold still, and let the camera focus.", "blurred")
    if measures.turn > _MAX_TURN:
        raise Problem("poor_quality", "The face is turned away. Look straight at the camera.", "turned_away")
