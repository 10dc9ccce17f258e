"""The distance under which two faces count as one person.

A stranger gets a try against every template, so a fixed threshold admits more of them as a gallery grows.
"""

import itertools
import math
from dataclasses import dataclass

from veilface.api import MAX_THRESHOLD, MIN_THRESHOLD
from veilface.models.manifest import Calibration

DEFAULT_FALSE_MATCH_RATE = 0.01
# However small the gallery, a pair is never judged more loosely than this.
MAX_PAIR_RATE = 1e-4
# Two people whose distances differ by less are too close to call.
MARGIN = 0.05
# A further photo helps most when it is unlike the others, so it is judged far more loosely than a door would.
_SAME_PERSON_RATE = 1e-2
_SAME_PERSON_UNCALIBRATED = 0.15


@dataclass(frozen=True)
class Threshold:
    distance: float
    calibrated: bool


def chances(people: int, templates: int) -> float:
    """A stranger's tries. One who is far from a person's first photo is mostly far from the next, so it counts half."""
    return (min(people, templates) + templates) / 2


def derive(calibration: Calibration, false_match_rate: float, templates: float) -> Threshold:
    return _at_rate(calibration, min(MAX_PAIR_RATE, false_match_rate / max(templates, 1)))


def same_person(calibration: Calibration | None, verify_threshold: float) -> float:
    """How far a new photo may be from the nearest that its person has."""
    if calibration is None:
        return min(verify_threshold + _SAME_PERSON_UNCALIBRATED, MAX_THRESHOLD)
    return min(max(verify_threshold, _at_rate(calibration, _SAME_PERSON_RATE).distance), MAX_THRESHOLD)


def expected_errors(calibration: Calibration, distance: float, tries: float) -> tuple[float | None, float | None]:
    """The shares of strangers who pass, and of enrolled people who fail. None where nothing was measured."""
    for loose, strict in itertools.pairwise(calibration.points):
        if strict.distance <= distance <= loose.distance:
            along = (loose.distance - distance) / (loose.distance - strict.distance)
            passing = 1 - (1 - loose.pair_rate * (strict.pair_rate / loose.pair_rate) ** along) ** tries
            if loose.miss_rate is None or strict.miss_rate is None:
                return passing, None
            return passing, loose.miss_rate + along * (strict.miss_rate - loose.miss_rate)
    return None, None


def _at_rate(calibration: Calibration, pair_rate: float) -> Threshold:
    """Linear in the logarithm of the pair rate.

    Past the strictest point the last segment carries on: stopping there would quietly break the promised rate.
    """
    points = calibration.points
    rate = min(points[0].pair_rate, pair_rate)
    segments = list(itertools.pairwise(points))
    loose, strict = next((pair for pair in segments if rate >= pair[1].pair_rate), segments[-1])
    along = math.log(rate / loose.pair_rate) / math.log(strict.pair_rate / loose.pair_rate)
    distance = loose.distance + along * (strict.distance - loose.distance)
    return Threshold(round(min(max(distance, MIN_THRESHOLD), MAX_THRESHOLD), 3), calibrated=along <= 1 + 1e-9)
