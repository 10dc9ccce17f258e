"""Which face in a photo is meant: the most prominent, and never another."""

from dataclasses import dataclass

import numpy as np
from PIL import Image, ImageOps

from veilface.api import Face
from veilface.errors import Problem
from veilface.faces.decoding import WORKING_SIDE, Picture, decode
from veilface.faces.detection import SMALLEST, Detection, Detector
from veilface.runtime.timing import Stopwatch

# Below this, faces blur into embeddings that resemble each other.
MIN_FACE_PIXELS = 32

# The smallest face that each pass finds, as a share of the photo's longer side. The second costs eight times as much.
_COARSE, _FINE = 1 / 14, 1 / 40
# A face this far from the centre, as a share of the way to a corner, counts for 1/e of its area.
_FALLOFF = 0.35
# Or someone far behind would be taken over the person who stands at the camera, a little to one side.
_LEAST_WEIGHT = 0.2
# A face that fills this share of the photo lacks the surroundings that the detector looks for.
_TIGHT = 0.45
_BORDER, _TIGHT_SIDE = 0.35, 400
# A face smaller than this in a shrunken photo is read again, with more pixels.
_ENOUGH_PIXELS = 90
# Logarithms of the odds that a patch is an upright face. Nine upright photos in ten are clear on both counts.
_LEAST_ODDS, _CLEAR_ODDS, _CLEAR_LEAD = 1, 5.25, 1.5


@dataclass(frozen=True, repr=False)
class Sighting:
    picture: Picture
    face: Detection
    # The other faces that the detector is sure of, the most prominent first.
    others: list[Detection]

    def cut_out(self) -> Image.Image:
        """What the picture has of the face's box."""
        left, top, right, bottom = (int(edge) for edge in self.face.box.clip(0, self.picture.image.size * 2))
        return self.picture.image.crop((left, top, right, bottom))

    def describe(self) -> Face:
        box = self.face.box.clip(0, self.picture.image.size * 2)
        left, top, right, bottom = (round(float(edge) * self.picture.zoom) for edge in box)
        return Face(box=(left, top, right, bottom))


def find(detector: Detector, photo: bytes, stopwatch: Stopwatch) -> Sighting:
    with stopwatch.stage("decode"):
        picture = decode(photo)
    with stopwatch.stage("detect"):
        found = _detect(detector, picture.image)
        _require_upright(detector, picture.image, found[0] if found else None)
    if (width := float(min(found[0].sides))) < _ENOUGH_PIXELS and picture.zoom >= 2:
        with stopwatch.stage("decode"):
            finer = decode(photo, WORKING_SIDE * (2 if 2 * width >= _ENOUGH_PIXELS else 3))
        picture, found = finer, [face.moved(picture.zoom / finer.zoom) for face in found]
    if min(found[0].sides) < MIN_FACE_PIXELS:
        raise Problem("face_too_small", f"The face is under {MIN_FACE_PIXELS} pixels wide. Move closer.")
    with stopwatch.stage("detect"):
        face = detector.refined(picture.image, found[0])
    return Sighting(picture, face, [other for other in found[1:] if other.score >= detector.sure])


def with_a_border(detector: Detector, image: Image.Image) -> list[Detection]:
    """The faces that fill much of the image."""
    small = image.reduce(factor := max(1, max(image.size) // _TIGHT_SIDE))
    border = round(_BORDER * min(small.size))
    found = detector.detect(np.asarray(ImageOps.expand(small, border, "grey")), max(SMALLEST, max(small.size) / 3))
    return [face.moved(factor, -border * factor) for face in found]


def visible_area(face: Detection, size: tuple[int, int]) -> float:
    left, top, right, bottom = face.box.clip(0, size * 2)
    return float((right - left) * (bottom - top))


def prominence(face: Detection, size: tuple[int, int]) -> float:
    """Area, discounted by distance from the centre."""
    centre, box = np.array(size) / 2, face.box.clip(0, size * 2)
    offset = np.linalg.norm((box[:2] + box[2:]) / 2 - centre) / np.linalg.norm(centre)
    return visible_area(face, size) * max(float(np.exp(-((offset / _FALLOFF) ** 2))), _LEAST_WEIGHT)


def _detect(detector: Detector, image: Image.Image, finest: float = _FINE) -> list[Detection]:
    """The most prominent first."""
    pixels, size = np.asarray(image), image.size
    coarse, fine = (max(SMALLEST, share * max(size)) for share in (_COARSE, finest))
    found = _ranked(detector, detector.detect(pixels, coarse), size)
    # Only then could a face that was too small for the first pass be the most prominent, or its equal.
    if fine < coarse and (not found or prominence(found[0], size) < 2 * coarse**2):
        found = _ranked(detector, detector.detect(pixels, fine), size)
    if not found or visible_area(found[0], size) > _TIGHT * image.width * image.height:
        found = _ranked(detector, with_a_border(detector, image), size) or found
    return found


def _ranked(detector: Detector, found: list[Detection], size: tuple[int, int]) -> list[Detection]:
    """Among specks, a detector sees faces that are not there."""
    real = [face for face in found if min(face.sides) >= MIN_FACE_PIXELS or face.score >= detector.sure]
    return sorted(real, key=lambda face: -prominence(face, size))


def _require_upright(detector: Detector, image: Image.Image, face: Detection | None) -> None:
    """Detectors find half of the faces that lie on their side, and their embeddings are of nobody."""
    if face and face.score >= detector.surely_upright:
        return
    upright, *turned = detector.odds(image, face, turns=4) if face else (_LEAST_ODDS,) * 4
    if upright >= max(_CLEAR_ODDS, max(turned) + _CLEAR_LEAD):
        return
    # The box may fit the real face badly, or be a speck in it, so look afresh.
    least = 0.6 * max(face.sides) if face and upright > _LEAST_ODDS else 0
    for angle in (90, 180, 270):
        other = image.rotate(angle, expand=True)
        for rival in _detect(detector, other, _COARSE)[:1]:
            odds = detector.odds(other, rival, turns=1)[0] if max(rival.sides) >= least else _LEAST_ODDS
            if odds > max(upright, _LEAST_ODDS + _CLEAR_LEAD) + _CLEAR_LEAD:
                raise Problem("poor_quality", "The photo is on its side or upside down. Turn it upright.", "sideways")
    if face is None or (upright < _LEAST_ODDS and face.score < detector.sure):
        raise Problem("no_face", "No face was found. Send an upright, well-lit photo of one person's face.")
