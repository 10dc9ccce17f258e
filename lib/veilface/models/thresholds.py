"""The distance under which two faces count as one person.

A stranger gets a try against every template, so a fixed threshold admits more of them as a gallery grows.
"""

import itertools
import math
from dataclasses import dataclass

import numpy as np

from veilface.api import MAX_THRESHOLD, MIN_THRESHOLD
from veilface.models.tables import Calibration

DEFAULT_FALSE_MATCH_RATE = 0.001
# However small the gallery, a pair is never judged more loosely than this.
MAX_PAIR_RATE = 1e-4
# Two people whose distances differ by less are too close to call.
MARGIN = 0.05
_SAME_FACE_RATE = 1e-3
# A further photo helps most when it is unlike the others, so it is judged far more loosely than a door would:
# where this share of strangers would pass or, if that is further, where this share of honest photos is refused.
_SAME_PERSON_RATE, _SAME_PERSON_MISSES = 1e-2, 0.05
_SAME_PERSON_UNCALIBRATED = 0.15


@dataclass(frozen=True)
class Threshold:
    distance: float
    calibrated: bool


def chances(people: int, templates: int) -> float:
    """A stranger's tries. One who is far from a person's first photo is mostly far from the next, so it counts half."""
    return (min(people, templates) + templates) / 2


def derive(calibration: Calibration, false_match_rate: float, templates: float, tightened_by: float = 0) -> Threshold:
    pair_rate = min(MAX_PAIR_RATE, false_match_rate / max(templates, 1))
    covered = pair_rate >= calibration.points[-1].pair_rate * (1 - 1e-9)
    return Threshold(_bounded(distance_at(calibration, pair_rate) - tightened_by), covered)


def same_face(calibration: Calibration | None, verify_threshold: float, tightened_by: float = 0) -> float:
    """How far apart two frames may be, and still count as one person's."""
    if calibration is None:
        return verify_threshold
    return _bounded(distance_at(calibration, _SAME_FACE_RATE) - tightened_by)


def same_person(calibration: Calibration | None, verify_threshold: float) -> float:
    """How far a new photo may be from the nearest that its person has."""
    if calibration is None:
        return _bounded(verify_threshold + _SAME_PERSON_UNCALIBRATED)
    measured = sorted((point.miss_rate, point.distance) for point in calibration.points if point.miss_rate is not None)
    misses, distances = np.transpose(measured or [(0, 0)])
    usual = np.interp(_SAME_PERSON_MISSES, misses, distances, right=0)
    return _bounded(max(verify_threshold, distance_at(calibration, _SAME_PERSON_RATE), float(usual)))


def same_head(calibration: Calibration | None, verify_threshold: float = 0.9, tightened_by: float = 0) -> float:
    """How far a turned head may be from its front view: further than two frames, and nearer than two photos."""
    return (same_face(calibration, verify_threshold, tightened_by) + same_person(calibration, verify_threshold)) / 2


def expected_errors(
    calibration: Calibration, distance: float, tries: float, tightened_by: float = 0
) -> tuple[float | None, float | None]:
    """The shares of strangers who pass, and of enrolled people who fail. None where the table does not tell."""
    passing = failing = None
    for loose, strict in itertools.pairwise(calibration.points):
        span = loose.distance - strict.distance
        if 0 <= (along := (loose.distance - round(distance + tightened_by, 3)) / span) <= 1:
            passing = 1 - (1 - loose.pair_rate * (strict.pair_rate / loose.pair_rate) ** along) ** tries
        along = (loose.distance - distance) / span
        if 0 <= along <= 1 and loose.miss_rate is not None and strict.miss_rate is not None:
            failing = loose.miss_rate + along * (strict.miss_rate - loose.miss_rate)
    return passing, failing


def distance_at(calibration: Calibration, pair_rate: float) -> float:
    """Linear in the logarithm of the pair rate.

    Past the strictest point the last segment carries on: stopping there would quietly break the promised rate.
    """
    points = calibration.points
    rate = min(points[0].pair_rate, pair_rate)
    segments = list(itertools.pairwise(points))
    loose, strict = next((pair for pair in segments if rate >= pair[1].pair_rate), segments[-1])
    along = math.log(rate / loose.pair_rate) / math.log(strict.pair_rate / loose.pair_rate)
    return loose.distance + along * (strict.distance - loose.distance)


def _bounded(distance: float) -> float:
    return round(min(max(distance, MIN_THRESHOLD), MAX_THRESHOLD), 3)
