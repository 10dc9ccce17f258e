"""The distance under which two faces count as one person.

A stranger gets a try against every template, so a fixed threshold admits more of them as a gallery grows.
"""

import itertools
import math
from dataclasses import dataclass

from veilface.api import MIN_THRESHOLD
from veilface.models.manifest import Calibration

DEFAULT_FALSE_MATCH_RATE = 0.01
# However small the gallery, a pair is never judged more loosely than this.
MAX_PAIR_RATE = 1e-4
# Two people whose distances differ by less are too close to call.
MARGIN = 0.05


@dataclass(frozen=True)
class Threshold:
    distance: float
    calibrated: bool


def derive(calibration: Calibration, false_match_rate: float, templates: int) -> Threshold:
    """Linear in the logarithm of the pair rate.

    Past the strictest point the last segment carries on: stopping there would quietly break the promised rate.
    """
    points = calibration.points
    rate = min(MAX_PAIR_RATE, points[0].pair_rate, false_match_rate / max(templates, 1))
    segments = list(itertools.pairwise(points))
    loose, strict = next((pair for pair in segments if rate >= pair[1].pair_rate), segments[-1])
    along = math.log(rate / loose.pair_rate) / math.log(strict.pair_rate / loose.pair_rate)
    distance = loose.distance + along * (strict.distance - loose.distance)
    return Threshold(round(max(distance, MIN_THRESHOLD), 3), calibrated=along <= 1 + 1e-9)
