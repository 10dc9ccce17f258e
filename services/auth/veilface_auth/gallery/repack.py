"""Auth's half of Repack, the only way that a block changes.

Auth adds a mask to every place. Keyvault decrypts, moves the masked templates and encrypts them again.
Auth subtracts the masks, moved the same way. Neither sees a template.
"""

import itertools
import os
from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from veilface.he.arithmetic import add_slots
from veilface.he.ciphertexts import Ciphertexts, Corrupt, Kind
from veilface.he.packing import Shape, Vectors, from_bitmap, pack
from veilface_auth.gallery.blocks import Content
from veilface_auth.gallery.clusters.store import Clustering
from veilface_auth.gallery.planner import Plan
from veilface_auth.keyvault import Keyvault
from veilface_rpc.v1.keyvault_pb2 import RepackRequest

# At scale 2^24 this is half the modulus, the most that cannot wrap.
MASK_BOUND = 2.0**26


def repack(
    keyvault: Keyvault,
    key_id: str,
    dimension: int,
    plan: Plan,
    contents: Sequence[Content],
    clustering: Clustering | None,
) -> list[Content]:
    lives = [np.flatnonzero(from_bitmap(block.live)) for block in plan.sources]
    serials = np.concatenate([content.serials[live] for content, live in zip(contents, lives, strict=True)])
    order = np.argsort(clustering.labels_of(serials), kind="stable") if clustering else np.arange(len(serials))
    # Where each source's live templates go, counted through all the targets.
    destinations = np.split(np.argsort(order), np.cumsum([len(live) for live in lives])[:-1])
    starts = np.cumsum([0] + [shape.places for shape in plan.targets])
    moved_masks = np.empty((len(serials), Shape(dimension).width))

    def requests() -> Iterator[RepackRequest]:
        yield RepackRequest(start=RepackRequest.Start(source_key_id=key_id, target_key_id=key_id))
        for block, content, live, positions in zip(plan.sources, contents, lives, destinations, strict=True):
            shape = Shape(dimension, block.depth)
            # Dead places too: they hold erased people, and a lone enrolment's copies.
            masks = _fresh_masks(shape)
            moved_masks[positions] = masks[live]
            moves = _moves(live, positions, starts, plan.targets)
            yield RepackRequest(source=RepackRequest.Source(depth=block.depth, moves=moves, key_id=block.key_id))
            words = add_slots(content.ciphertexts.words.copy(), pack(masks, shape))
            yield from (RepackRequest(ciphertexts=p) for p in replace(content.ciphertexts, words=words).messages())
        yield from (RepackRequest(close=target) for target in range(len(plan.targets)))

    # Both ways, one side works on a block while the other is at the next.
    replies = keyvault.repack(requests(), sum(block.depth for block in plan.sources))
    fresh: list[Content] = []
    for target, pieces in itertools.groupby(replies, lambda reply: reply.target):
        block = Ciphertexts.join([Ciphertexts.parse(piece.ciphertexts, key_id, Kind.TEMPLATES) for piece in pieces])
        held = slice(starts[target], starts[target + 1])
        add_slots(block.words, pack(-moved_masks[held], plan.targets[target]))
        fresh.append(Content(block, serials[order[held]]))
    if len(fresh) != len(plan.targets):
        raise Corrupt("Keyvault did not send back every block.")
    return fresh


def _fresh_masks(shape: Shape) -> Vectors:
    """From the operating system, and new on each try: two maskings of one template would leak their difference."""
    words = np.frombuffer(os.urandom(8 * shape.places * shape.width), "<i8")
    masks: Vectors = words.reshape(shape.places, shape.width) * (MASK_BOUND / 2.0**63)
    return masks


def _moves(
    live: np.ndarray, positions: np.ndarray, starts: np.ndarray, targets: Sequence[Shape]
) -> Iterator[RepackRequest.Moves]:
    for target, shape in enumerate(targets):
        here = (starts[target] <= positions) & (positions < starts[target + 1])
        if here.any():
            yield RepackRequest.Moves(
                target=target,
                target_depth=shape.depth,
                from_places=live[here].tolist(),
                to_places=(positions[here] - starts[target]).tolist(),
            )
