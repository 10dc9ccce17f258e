"""Error rates over every pair of photos."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from veilface.errors import Explained
from veilface.models.tables import Calibration, Point
from veilface.models.thresholds import distance_at
from veilface_tools.calibration.faces import Faces

STEPS = 1000  # To a unit of distance.
# A rate that rests on fewer errors is off by more than a third.
MIN_ERRORS = 10
MIN_PAIRS = 1000

_CELLS_AT_ONCE = 1 << 22
_SUSPECTS = 5


def distances(rows: NDArray[np.float32], columns: NDArray[np.float32]) -> NDArray[np.float32]:
    found: NDArray[np.float32] = np.sqrt((2 - 2 * rows @ columns.T).clip(0, 4))
    return found


def slices(rows: int, columns: int) -> list[slice]:
    step = max(1, _CELLS_AT_ONCE // max(1, columns))
    return [slice(first, first + step) for first in range(0, rows, step)]


@dataclass(frozen=True, repr=False)
class Pairs:
    """How many pairs lie within each step of distance."""

    different: NDArray[np.int64]
    same: NDArray[np.int64]
    # The nearest pairs of different people: a distance and two rows.
    nearest: list[tuple[float, int, int]]

    @classmethod
    def of(cls, faces: Faces) -> "Pairs":
        counts = np.zeros((2, 2 * STEPS + 1), np.int64)
        nearest: list[tuple[float, int, int]] = []
        owners, rows = faces.owners, np.arange(len(faces.vectors))
        for part in slices(len(rows), len(rows)):
            apart = distances(faces.vectors[part], faces.vectors)
            once, same = rows[part, None] < rows, owners[part, None] == owners
            for kind, chosen in enumerate((once & ~same, once & same)):
                counts[kind] += np.bincount(np.ceil(apart[chosen] * STEPS).astype(np.int64), minlength=counts.shape[1])
            apart[~once | same] = np.inf
            nearest += zip(apart.min(axis=1).tolist(), rows[part].tolist(), apart.argmin(axis=1).tolist(), strict=True)
        different, alike = counts.cumsum(axis=1)
        return cls(different, alike, [pair for pair in sorted(nearest)[:_SUSPECTS] if np.isfinite(pair[0])])

    def false_matches(self, distance: float) -> tuple[int, int]:
        """So many, of so many."""
        return int(self.different[round(distance * STEPS)]), int(self.different[-1])

    def false_non_matches(self, distance: float) -> tuple[int, int]:
        return int(self.same[-1] - self.same[round(distance * STEPS)]), int(self.same[-1])

    def calibration(self, source: str) -> Calibration:
        """A point for each power of ten, down to the least rate that the data can show."""
        total = int(self.different[-1])
        if total < MIN_PAIRS:
            raise Explained(
                f"These photos make {total:,} pairs of different people, and a calibration needs {MIN_PAIRS:,}: "
                "about 50 people. A thousand show the rates that a gallery of a few hundred needs."
            )
        least = MIN_ERRORS / total
        # The last slope is carried on beyond the data, so it must not be that of a short step.
        rates = [rate for power in range(1, 12) if (rate := 10.0**-power) > 3 * least] + [float(f"{least:.2g}")]
        steps = [int(np.searchsorted(self.different, rate * total, side="right")) - 1 for rate in rates]
        if steps[-1] < STEPS // 10 or len(set(steps)) < len(steps):
            raise Explained(
                "Photos of different people are all but identical. Look for one photo under several names, "
                "and check the model's kind and normalisation."
            )
        points = (self._point(rate, step / STEPS) for rate, step in zip(rates, steps, strict=True))
        return Calibration(source=source, points=tuple(points))

    def no_looser_than(self, present: Calibration, measured: Calibration) -> Calibration:
        """`present`, shortened wherever these pairs came nearer, and by at least as much at every rarer rate."""
        rates = [point.pair_rate for point in present.points]
        rates += [point.pair_rate for point in measured.points if point.pair_rate < rates[-1] / 2]
        leads = {point.pair_rate: distance_at(present, point.pair_rate) - point.distance for point in measured.points}
        if max(leads.values()) < 1 / STEPS:
            return present
        points = []
        for rate, next_rate in zip(rates, [*rates[1:], 0], strict=True):
            lead = max([0, *(lead for at, lead in leads.items() if at > next_rate)])
            if (distance := round(distance_at(present, rate) - lead, 3)) > 0:
                points.append(self._point(rate, distance))
        return Calibration(source=f"{measured.source}, and no looser than the table before", points=tuple(points))

    def _point(self, rate: float, distance: float) -> Point:
        missed, pairs = self.false_non_matches(distance)
        measured = round(missed / pairs, 4) if missed >= MIN_ERRORS else None
        return Point(pair_rate=rate, distance=distance, miss_rate=measured)
