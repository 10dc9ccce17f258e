"""A level look at a face in a recording, where no one holds their head straight for the camera."""

import cmath

import numpy as np
from PIL import Image

from veilface.faces.decoding import Picture
from veilface.faces.detection import Detector
from veilface.faces.finding import Sighting
from veilface.faces.geometry import points, square
from veilface.faces.network import Floats

# The side of a look, of which the face fills half, and its angles in radians.
_LOOK, _TILTS = 192, (0, -0.45, 0.45, -0.9, 0.9)


def levelled(detector: Detector, image: Image.Image, box: Floats) -> tuple[Sighting, Floats] | None:
    """The face in this box, and a box that fits it better. Whom it resembles has no part in the choice of angle.

    A detector places a tilted face's landmarks so badly that its embedding is of nobody.
    """
    centre, looks = complex(points(((box[:2] + box[2:]) / 2).clip(0, image.size))), []
    for tilt in _TILTS:
        step = cmath.rect(2 * float(max(box[2:] - box[:2])) / _LOOK, tilt)
        patch = square(image, origin := centre - step * complex(_LOOK, _LOOK) / 2, step, _LOOK)
        for seen in detector.detect(patch, _LOOK / 4):
            if np.abs(seen.centre - _LOOK / 2).max() < _LOOK / 8:
                looks.append((seen, patch, origin + step * complex(points(seen.centre)), abs(step)))
    if not looks:
        return None
    seen, patch, middle, scale = max(looks, key=lambda look: look[0].score)
    picture, half = Picture(Image.fromarray(patch), 1), scale * seen.sides / 2
    fitted = np.array([middle.real, middle.imag] * 2, np.float32) + np.concatenate([-half, half])
    return Sighting(picture, detector.refined(picture.image, seen), []), fitted
