"""Which blocks to repack next. Pure arithmetic.

Small blocks merge in tiers, as in a log-structured store. Topping up one large block for every few
enrolments would cost a second each time, and every repack adds noise.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from veilface.he.packing import Shape, best_shape, smallest_shape
from veilface_auth.gallery.blocks import Block
from veilface_auth.gallery.clusters.sorting import next_group
from veilface_auth.gallery.jobs import TAIL_TO_COMPACT

# A block joins a merge unless it has more than this many times the templates of all smaller blocks together.
_TIER_RATIO = 3
_FULL_ENOUGH = 0.75
# One step's ciphertexts, about a second's work, unless two blocks alone have more.
_STEP_BUDGET = 256


@dataclass(frozen=True)
class Plan:
    """The sources' live templates fill the targets, in order of cluster."""

    sources: list[Block]
    targets: list[Shape]
    sorts: bool = False
    rotates: bool = False

    @property
    def urgent(self) -> bool:
        return self.rotates or len(self.sources) >= TAIL_TO_COMPACT or any(block.holds_erased for block in self.sources)


def plan(
    blocks: Sequence[Block],
    dimension: int,
    census: Mapping[str, NDArray[np.int64]] | None = None,
    old_key_id: str | None = None,
) -> Plan | None:
    """With each block's `census` by cluster, a step also sorts a few blocks."""
    if empty := [block for block in blocks if not block.live_count]:
        return Plan(empty[:_STEP_BUDGET], [])  # These go without keyvault.
    shape = best_shape(dimension, sum(block.live_count for block in blocks))
    small = [
        b
        for b in blocks
        if not b.holds_erased and b.key_id != old_key_id and b.live_count < _FULL_ENOUGH * shape.places
    ]
    merging = _tier(sorted(small, key=lambda block: block.live_count), Shape(dimension).places)
    purging = [block for block in blocks if block.holds_erased]
    purging += [block for block in blocks if block.key_id == old_key_id and not block.holds_erased]
    # Each step takes from every list, so that none can starve another.
    sources = _within_budget(merging, 2) + _within_budget(purging, 1)
    taken = {block.id for block in sources}
    group: list[int] = []
    if census and (rest := [block for block in blocks if block.id in census and block.id not in taken]):
        depth = max(block.depth for block in rest)
        group = next_group(np.array([census[block.id] for block in rest]), depth, shape.places)
        sources += [rest[row] for row in group]
    if not sources:
        return None
    whole, left = divmod(sum(block.live_count for block in sources), shape.places)
    targets = [shape] * whole + ([smallest_shape(dimension, left)] if left else [])
    return Plan(sources, targets, sorts=bool(group), rotates=any(block.key_id == old_key_id for block in sources))


def _tier(ascending: list[Block], one_ciphertext: int) -> list[Block]:
    smaller = count = 0
    for index, block in enumerate(ascending):
        if index and block.live_count <= max(_TIER_RATIO * smaller, one_ciphertext):
            count = index + 1
        smaller += block.live_count
    return ascending[:count]


def _within_budget(blocks: list[Block], at_least: int) -> list[Block]:
    spent = 0
    for index, block in enumerate(blocks):
        spent += block.depth
        if spent > _STEP_BUDGET and index >= at_least:
            return blocks[:index]
    return blocks
