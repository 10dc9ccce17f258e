"""Whether a face is a living head or a picture of one: by how it looks, and by how it turns."""

from collections.abc import Iterable

import cv2
import numpy as np
from numpy.typing import NDArray

from veilface.api import Step
from veilface.errors import Problem
from veilface.faces.detection import Detection
from veilface.faces.finding import Sighting
from veilface.faces.geometry import points
from veilface.faces.network import Floats, Network
from veilface.models.manifest import LIVENESS, ModelFolder

SIDE = 80
# How much of the surroundings each network was trained to see, in sides of the face.
_REACHES = (2.7, 4.0)
# With less than this, in the same measure, a picture's edges would lie outside the frame.
_LEAST_ROOM = 1.5
# In distances from the eyes to the mouth. Under YuNet, a head that turns by 30 degrees gives 0.15 or more, and a flat
# picture that turns by 60 gives up to 0.085. MTCNN gives a head less.
_LEAST_PARALLAX = 0.1
_NOSE, _AROUND_IT = 2, [0, 1, 3, 4]


class Passive:
    """Minivision's two MiniFASNets, which know paper and screens by their texture and their edges."""

    def __init__(self, folder: ModelFolder) -> None:
        self._network = Network(folder.read(LIVENESS), parallel=False)

    @classmethod
    def among(cls, folders: Iterable[ModelFolder]) -> "Passive | None":
        """Every face model's folder that has the networks has the same ones."""
        return next((cls(folder) for folder in folders if folder.manifest.liveness), None)

    def score(self, sighting: Sighting) -> float:
        """From 0 for a picture to 1 for a living face."""
        planes = np.concatenate([_surroundings(sighting, reach) for reach in _REACHES])
        return float(self._network(planes[None].astype(np.float32))[0][0])


def is_too_close(sighting: Sighting) -> bool:
    return min(sighting.picture.image.size) < _LEAST_ROOM * _side(sighting.face)


def require_room(sighting: Sighting) -> None:
    if is_too_close(sighting):
        raise Problem(
            "poor_quality",
            "The face fills the frame, which leaves too little around it to tell a person from a picture. Step back. "
            "An engine that searches files needs `liveness` set to `off`.",
            "too_close",
        )


def parallax(front: Floats, turned: Floats) -> float:
    """How far the nose has moved towards the picture's right, beyond where a flat picture would have carried it.

    Given two sets of landmarks. The eyes and the mouth's corners lie nearly in one plane, and the nose stands out.
    It is measured in the turned picture, since to widen a steeply turned one again would widen the detector's errors.
    """
    marks, after = np.column_stack([front, np.ones(len(front))]), points(turned)
    carrying = np.linalg.lstsq(marks[_AROUND_IT], after[_AROUND_IT])[0]
    eyes, height = after[1] - after[0], abs(after[3:].mean() - after[:2].mean())
    return float(((after[_NOSE] - marks[_NOSE] @ carrying) * eyes.conjugate()).real / max(abs(eyes) * height, 1))


def turn(front: Floats, turned: Floats) -> Step | None:
    """To the person's own left or right. A nod moves the nose too little against the rest to be asked for."""
    moved = parallax(front, turned)
    return "left" if moved >= _LEAST_PARALLAX else "right" if moved <= -_LEAST_PARALLAX else None


def _side(face: Detection) -> float:
    return float(np.sqrt(face.sides.prod()))


def _surroundings(sighting: Sighting, reach: float) -> NDArray[np.uint8]:
    """Planes of blue, green and red. The square is shrunk and moved to lie inside the picture."""
    image = sighting.picture.image
    side = int(min(reach * _side(sighting.face), *image.size))
    left, top = (int(edge) for edge in (sighting.face.centre - side / 2).clip(0, np.array(image.size) - side))
    # Sampled and not averaged, as in training. With averaging, three times as many live faces are refused.
    small = cv2.resize(np.asarray(image.crop((left, top, left + side, top + side))), (SIDE, SIDE))
    return np.asarray(small, np.uint8).transpose(2, 0, 1)[::-1]
