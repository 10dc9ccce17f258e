"""Whether a gallery's own people come nearer to each other than its calibration predicts.

Each newcomer is a stranger to those who are enrolled. Among n of them, the number within a distance of pair rate r is
about Poisson with mean n * r, which predicts how near the third nearest person comes. It is the third that counts,
because a twin, or an earlier record of the same person, is only the first or the second.

One person who is enrolled many times has more near neighbours than that, so a newcomer who matches someone is left
out. Where most newcomers do, either most are duplicates or strangers match. The twelfth nearest tells which.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

from veilface.models.tables import Calibration
from veilface.models.thresholds import distance_at

_RANK, _DEEP_RANK = 3, 12
# For each share of newcomers, the mean at which that share has three or more. The lesser shares notice a minority.
_MEANS = {0.5: 2.674, 0.25: 1.727, 0.1: 1.102}
# And at which half have twelve or more.
_DEEP_MEAN = 11.668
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
    twelfth: float | None

    @classmethod
    def among(cls, tries: float, distances: Sequence[float]) -> "Neighbours":
        """From the distance to each other person, the nearest first."""
        padded = [*distances, *[None] * _DEEP_RANK]
        return cls(tries, padded[0], padded[_RANK - 1], padded[_DEEP_RANK - 1])


def reach(calibration: Calibration, tries: float) -> float:
    """Anyone further is no nearer than predicted."""
    return distance_at(calibration, _DEEP_MEAN / tries)


def needed(calibration: Calibration, searches: Sequence[Neighbours], threshold: float) -> float:
    """By how much, at the least, every distance in the table is too long. `threshold` is the table's own."""
    unmatched, not_copies = (_further_than(searches, limit) for limit in (threshold, _COPY * threshold))
    shortfalls = [
        _shortfall([distance_at(calibration, mean / s.tries) - s.third for s in unmatched if s.third], share, unmatched)
        for share, mean in _MEANS.items()
    ]
    if 2 * len(unmatched) < len(searches):
        leads = [distance_at(calibration, _DEEP_MEAN / s.tries) - s.twelfth for s in not_copies if s.twelfth]
        shortfalls.append(_shortfall(leads, 0.5, [s for s in searches if s.tries >= _DEEP_RANK]))
    return round(max(shortfalls), 3)


def _shortfall(leads: Sequence[float], share: float, searches: Sequence[Neighbours]) -> float:
    """`share` of the searches should have a lead over zero. This is the lead that clearly more than that have."""
    expected = share * len(searches)
    witnesses = max(_LEAST_WITNESSES, math.ceil(expected + _SURE * math.sqrt(expected * (1 - share))))
    return max(0, sorted(leads)[-witnesses]) if witnesses <= len(leads) else 0


def _further_than(searches: Sequence[Neighbours], distance: float) -> list[Neighbours]:
    return [search for search in searches if search.nearest is None or search.nearest > distance]
