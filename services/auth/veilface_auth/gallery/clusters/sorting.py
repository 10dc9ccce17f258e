"""Which blocks to repack so that each cluster gathers in a few of them. Pure arithmetic.

This is a sort in bounded steps: take a few blocks with like labels, and write them back in order of label. Each
step is an ordinary repack, so it survives a crash, and enrolments are compacted between steps. A block may end
one cluster and start the next, so no place is wasted, and an exact search costs what it did before.
"""

import numpy as np
from numpy.typing import NDArray

_STEP_CIPHERTEXTS = 2048
_MAX_GROUP = 16
# A step must cut its blocks' (block, cluster) pairs to this share. That is also why sorting ends.
_WORTH_IT = 0.7


def next_group(census: NDArray[np.int64], depth: int, places: int) -> list[int]:
    """`census` counts each block's templates by label. Gives the rows to repack together, or none when done."""
    size = min(_MAX_GROUP, max(2, _STEP_CIPHERTEXTS // depth))
    present = census > 0
    spread = present.sum(axis=1)
    for seed in np.argsort(-spread, kind="stable"):
        if spread[seed] < 2:
            break
        shared = present[:, present[seed]].sum(axis=1)
        likeness = shared / (spread + spread[seed] - shared)
        group = np.argsort(-likeness, kind="stable")[: min(size, np.count_nonzero(shared))]
        if _spread_once_sorted(census[group].sum(axis=0), places) <= _WORTH_IT * spread[group].sum():
            return [int(row) for row in group]
    return []


def _spread_once_sorted(counts: NDArray[np.int64], places: int) -> int:
    sizes = counts[counts > 0]
    ends = np.cumsum(sizes)
    return int(((ends - 1) // places - (ends - sizes) // places + 1).sum())
