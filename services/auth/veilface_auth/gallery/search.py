"""A probe against a gallery: blocks are scored in parallel, and stream to keyvault as they are done."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from weakref import WeakKeyDictionary

import numpy as np

from veilface._matching import Stack
from veilface.api import MAX_PHOTOS
from veilface.ckks.ciphertexts import Ciphertexts
from veilface.ckks.packing import from_bitmap, smallest_shape, to_bitmap
from veilface.models.thresholds import MARGIN
from veilface.timing import Stopwatch
from veilface_auth.clusters.store import Clustering
from veilface_auth.gallery.snapshots import HeldBlock, Snapshot, Snapshots
from veilface_auth.keyvault import Keyvault
from veilface_auth.matchers.matcher import matcher_for
from veilface_auth.storage.paging import AnyRow
from veilface_rpc.v1.keyvault_pb2 import NearestRequest, RouteRequest

# One more than a person can have, or their own photos could hide the runner-up.
_CANDIDATES = MAX_PHOTOS + 1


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
        self, engine: AnyRow, probe: Ciphertexts, threshold: float, only: Sequence[int] | None, stopwatch: Stopwatch
    ) -> list[Candidate]:
        """The nearest templates first, among all or `only` these serials."""
        with stopwatch.stage("load"):
            keys = self._keyvault.evaluation_keys(engine.key_id)
            snapshot = self._snapshots.at_least(engine.id, engine.gallery_version)
        if only is None:
            blocks = [(held, held.block.live) for held in self._visited(engine, snapshot, probe, stopwatch)]
        else:
            blocks = list(_narrow(snapshot.blocks, only))
        query = NearestRequest.Query(
            key_id=engine.key_id,
            threshold=round(threshold * 1000),
            margin=round(MARGIN * 1000),
            count=_CANDIDATES,
            blocks=len(blocks),
        )

        def requests() -> Iterator[NearestRequest]:
            yield NearestRequest(query=query)
            scores = snapshot.holding.scores(keys, probe, [held.block.id for held, _ in blocks], stopwatch)
            for (_, live), result in zip(blocks, scores, strict=True):
                yield NearestRequest(result=NearestRequest.Result(ciphertexts=result, live=live))

        rotated = stopwatch.seconds.get("rotate", 0)
        with stopwatch.stage("match"):
            nearest = self._keyvault.nearest(requests())
        stopwatch.add("match", rotated - stopwatch.seconds.get("rotate", 0))  # Rotation is a stage of its own.
        return [
            Candidate(int(blocks[c.block][0].serials[c.place]), c.distance, c.within_threshold, c.within_margin)
            for c in nearest
        ]

    def route(self, engine: AnyRow, clustering: Clustering, probe: Ciphertexts, count: int) -> Sequence[int]:
        """The clusters nearest to the probe."""
        shape = smallest_shape(engine.dimension, len(clustering.axes))
        if (axes := self._axes.get(clustering)) is None:
            block = self._keyvault.encryptor(engine.key_id).block(clustering.axes, shape)
            axes = self._axes[clustering] = Stack(block.words)
        matcher = matcher_for(self._keyvault.evaluation_keys(engine.key_id))
        scores = matcher.score(axes, shape, matcher.rotations(probe, shape)).to_bytes()
        return self._keyvault.route(
            RouteRequest(key_id=engine.key_id, sealed_model=clustering.sealed_model, ciphertexts=scores, count=count)
        )

    def _visited(self, engine: AnyRow, snapshot: Snapshot, probe: Ciphertexts, stopwatch: Stopwatch) -> list[HeldBlock]:
        clustering = snapshot.clustering
        if clustering is None or (engine.probe_clusters or clustering.count) >= clustering.count:
            return snapshot.blocks
        with stopwatch.stage("route"):
            wanted = [*self.route(engine, clustering, probe, engine.probe_clusters), clustering.count]
            return [held for held in snapshot.blocks if held.census[wanted].any()]


def _narrow(blocks: Sequence[HeldBlock], serials: Sequence[int]) -> Iterator[tuple[HeldBlock, bytes]]:
    for held in blocks:
        if (wanted := np.isin(held.serials, serials)).any():
            yield held, to_bitmap(wanted & from_bitmap(held.block.live)[: len(wanted)])
