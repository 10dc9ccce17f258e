"""A probe against a gallery: blocks are scored in parallel, and keyvault decrypts their scores."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple
from weakref import WeakKeyDictionary

import numpy as np

from veilface._matching import Stack
from veilface.api import MAX_PHOTOS
from veilface.errors import Problem, key_changed
from veilface.he.ciphertexts import Ciphertexts, Kind
from veilface.he.packing import from_bitmap, smallest_shape, to_bitmap
from veilface.models.thresholds import MARGIN
from veilface.runtime.timing import Stopwatch
from veilface_auth.gallery import layout
from veilface_auth.gallery.clusters.store import Clustering
from veilface_auth.gallery.matchers.matcher import matcher_for, stacked
from veilface_auth.gallery.snapshots import HeldBlock, Snapshot, Snapshots
from veilface_auth.keyvault import Keyvault
from veilface_auth.model.engine import Hosted
from veilface_rpc.v1.keyvault_pb2 import NearestRequest, RouteRequest

# One more than a person can have, or their own photos could hide the runner-up.
_CANDIDATES = MAX_PHOTOS + 1


class Probe(NamedTuple):
    """One face, encrypted for one engine. `ciphertext` also serves as a template."""

    ciphertext: bytes
    # Empty unless the engine is being rotated.
    under_previous_key: bytes = b""


@dataclass(frozen=True)
class Candidate:
    serial: int
    distance: float
    within_threshold: bool
    within_margin: bool


class Searcher:
    def __init__(self, keyvault: Keyvault, snapshots: Snapshots) -> None:
        self._keyvault = keyvault
        self._snapshots = snapshots
        self._axes: WeakKeyDictionary[Clustering, Stack] = WeakKeyDictionary()

    def search(
        self,
        engine: Hosted,
        sent: Probe,
        threshold: float,
        only: Sequence[int] | None,
        stopwatch: Stopwatch,
        *,
        margin: float = MARGIN,
        count: int = _CANDIDATES,
        lapsed_too: bool = False,
        but_for: Sequence[int] = (),
    ) -> list[Candidate]:
        """The nearest templates first, among all `but_for` these serials, or `only` these.

        There are at most `count`, within `threshold` plus `margin`.
        """
        probes = {
            key_id: Ciphertexts.parse(data, key_id, Kind.TEMPLATES, count=1)
            for data in sent
            if (key_id := Ciphertexts.key_of(data)) in (engine.key_id, engine.previous_key_id)
        }
        if engine.key_id not in probes:
            raise key_changed()
        with stopwatch.stage("load"):
            keys = {key_id: self._keyvault.evaluation_keys(key_id) for key_id in probes}
            snapshot = self._snapshots.at_least(engine.id, engine.gallery_version)
        if any(held.block.key_id not in probes for held in snapshot.blocks):
            raise key_changed()
        if only is None:
            visited = self._visited(engine, snapshot, probes[engine.key_id], stopwatch)
            blocks = [(held, held.block.live if lapsed_too else held.searchable) for held in visited]
        else:
            blocks = list(_narrow(snapshot.blocks, only))
        if but_for:
            left_out = layout.marks(max(snapshot.next_serial, max(but_for) + 1), but_for)
            blocks = [
                (held, layout.without(replace(held.block, live=live), held.serials, left_out).live)
                for held, live in blocks
            ]
        query = NearestRequest.Query(
            key_id=engine.key_id,
            threshold=round(threshold * 1000),
            margin=round(margin * 1000),
            count=count,
            blocks=len(blocks),
        )

        by_id, sent_order = {held.block.id: (held, live) for held, live in blocks}, list[HeldBlock]()

        def results() -> Iterator[NearestRequest]:
            for key_id, probe in probes.items():
                under_key = [held.block.id for held, _ in blocks if held.block.key_id == key_id]
                for block_ids, scores in snapshot.holding.scores(keys[key_id], probe, under_key, stopwatch):
                    scored, lives = zip(*map(by_id.__getitem__, block_ids), strict=True)
                    sent_order.extend(scored)
                    request = NearestRequest(result=NearestRequest.Result(live=lives))
                    request.result.ciphertexts = scores  # In place, which spares a copy.
                    yield request

        rotated = stopwatch.seconds.get("rotate", 0)
        with stopwatch.stage("match"):
            nearest = self._keyvault.nearest(query, results())
        stopwatch.add("match", rotated - stopwatch.seconds.get("rotate", 0))  # Rotation is a stage of its own.
        return [
            Candidate(int(sent_order[c.block].serials[c.place]), c.distance, c.within_threshold, c.within_margin)
            for c in nearest
        ]

    def route(self, engine: Hosted, clustering: Clustering, probe: Ciphertexts, count: int) -> Sequence[int]:
        """The clusters nearest to the probe."""
        shape = smallest_shape(engine.dimension, len(clustering.axes))
        if (axes := self._axes.get(clustering)) is None:
            block = self._keyvault.encryptor(engine.key_id).block(clustering.axes, shape)
            axes = self._axes[clustering] = stacked(block)
        matcher = matcher_for(self._keyvault.evaluation_keys(engine.key_id))
        scores = matcher.score(axes, shape, probe).to_bytes()
        return self._keyvault.route(
            RouteRequest(key_id=engine.key_id, sealed_model=clustering.sealed_model, ciphertexts=scores, count=count)
        )

    def _visited(self, engine: Hosted, snapshot: Snapshot, probe: Ciphertexts, stopwatch: Stopwatch) -> list[HeldBlock]:
        clustering = snapshot.clustering
        if clustering is None or not engine.probe_clusters or engine.probe_clusters >= clustering.count:
            return snapshot.blocks
        with stopwatch.stage("route"):
            try:
                wanted = [*self.route(engine, clustering, probe, engine.probe_clusters), clustering.count]
            except Problem:  # As when the clustering was sealed under a wrapping key that is gone.
                return snapshot.blocks
            return [held for held in snapshot.blocks if held.census[wanted].any()]


def _narrow(blocks: Sequence[HeldBlock], serials: Sequence[int]) -> Iterator[tuple[HeldBlock, bytes]]:
    for held in blocks:
        if (wanted := np.isin(held.serials, serials)).any():
            yield held, to_bitmap(wanted & from_bitmap(held.block.live)[: len(wanted)])
