"""Whether a gallery's own people come nearer to each other than its calibration predicts.

Each newcomer is a stranger to those who are enrolled. Among n of them, the number within a distance of pair rate r is
about Poisson with mean n * r, which predicts how near the third nearest person comes. It is the third that counts,
because a twin, or an earlier record of the same person, is only the first or the second.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

from veilface.models.tables import Calibration
from veilface.models.thresholds import distance_at

RANK = 3
# For each share of newcomers, the mean at which that share has three or more. The lesser shares notice a minority.
_MEANS = {0.5: 2.674, 0.25: 1.727, 0.1: 1.102}
# Standard deviations by which a count must pass its expectation: it is tested again at every enrolment.
_SURE = 3
_LEAST_WITNESSES = 10
# Nearer to someone than this share of the threshold, a face is a copy of theirs.
_COPY = 0.6


class Neighbours(NamedTuple):
    """What one newcomer's search found. A distance is None beyond `reach`."""

    tries: float
    nearest: float | None
    third: float | None


def reach(calibration: Calibration, tries: float) -> float:
    """Anyone further is no nearer than predicted."""
    return distance_at(calibration, max(_MEANS.values()) / tries)


def needed(calibration: Calibration, searches: Sequence[Neighbours], threshold: float) -> float:
    """By how much, at the least, every distance in the table is too long. `threshold` is the table's own."""
    # One person who is enrolled many times has many near neighbours. So those who match someone are left out, unless
    # they are the majority: then it is strangers who match.
    counted = _further_than(searches, threshold)
    if 2 * len(counted) < len(searches):
        counted = _further_than(searches, _COPY * threshold)
    shortfall = 0.0
    for share, mean in _MEANS.items():
        leads = sorted(distance_at(calibration, mean / s.tries) - s.third for s in counted if s.third is not None)
        expected = share * len(counted)
        witnesses = max(_LEAST_WITNESSES, math.ceil(expected + _SURE * math.sqrt(expected * (1 - share))))
        if witnesses <= len(leads):
            shortfall = max(shortfall, leads[-witnesses])
    return round(shortfall, 3)


def _further_than(searches: Sequence[Neighbours], distance: float) -> list[Neighbours]:
    return [search for search in searches if search.nearest is None or search.nearest > distance]
