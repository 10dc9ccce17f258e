"""Auth's half of Repack, the only way that a block changes.

Auth adds a mask to every place. Keyvault decrypts, moves the masked templates and encrypts them again.
Auth subtracts the masks, moved the same way. Neither sees a template.
"""

import os
from collections.abc import Iterator, Sequence

import numpy as np

from veilface.he.arithmetic import add_slots
from veilface.he.ciphertexts import Ciphertexts, Kind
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

    requests = [RepackRequest(start=RepackRequest.Start(source_key_id=key_id, target_key_id=key_id))]
    for block, content, live, positions in zip(plan.sources, contents, lives, destinations, strict=True):
        shape = Shape(dimension, block.depth)
        # Dead places too: they hold erased people, and a lone enrolment's copies.
        masks = _fresh_masks(shape)
        moved_masks[positions] = masks[live]
        source = RepackRequest.Source(
            depth=block.depth, moves=_moves(live, positions, starts, plan.targets), key_id=block.key_id
        )
        masked = _plus(content.ciphertexts, masks, shape)
        requests += [RepackRequest(source=source), *(RepackRequest(ciphertexts=p) for p in masked.messages())]
    requests += [RepackRequest(close=target) for target in range(len(plan.targets))]
    replies = keyvault.repack(iter(requests))

    fresh = []
    for target, shape in enumerate(plan.targets):
        pieces = [Ciphertexts.parse(r.ciphertexts, key_id, Kind.TEMPLATES) for r in replies if r.target == target]
        held = slice(starts[target], starts[target + 1])
        unmasked = _plus(Ciphertexts.join(pieces), -moved_masks[held], shape)
        fresh.append(Content(unmasked, serials[order[held]]))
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


def _plus(block: Ciphertexts, masks: Vectors, shape: Shape) -> Ciphertexts:
    return Ciphertexts(block.key_id, Kind.TEMPLATES, add_slots(block.words.copy(), pack(masks, shape)))
