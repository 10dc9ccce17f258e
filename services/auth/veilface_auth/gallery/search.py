"""A probe against a gallery: blocks are scored in parallel, and stream to keyvault as they are done."""

import os
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from veilface.api import MAX_PHOTOS
from veilface.ckks.ciphertexts import Ciphertexts
from veilface.ckks.packing import Shape, from_bitmap, to_bitmap
from veilface.timing import Stopwatch
from veilface_auth.engines.thresholds import MARGIN
from veilface_auth.gallery.matcher import Matcher
from veilface_auth.gallery.snapshots import HeldBlock, Snapshots
from veilface_auth.keyvault import Keyvault
from veilface_auth.storage.paging import AnyRow
from veilface_rpc.v1.keyvault_pb2 import NearestRequest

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
        self._matcher = lru_cache(maxsize=256)(self._fetch_matcher)
        self._pool = ThreadPoolExecutor(os.cpu_count(), "matcher")

    def search(
        self, engine: AnyRow, probe: Ciphertexts, threshold: float, only: Sequence[int] | None, stopwatch: Stopwatch
    ) -> list[Candidate]:
        """The nearest templates first, among all or `only` these serials."""
        with stopwatch.stage("load"):
            matcher = self._matcher(engine.key_id)
            blocks = self._snapshots.at_least(engine.id, engine.gallery_version).blocks
            if only is not None:
                blocks = list(_narrow(blocks, only))
        with stopwatch.stage("rotate"):
            depth = max((held.shape.depth for held, _ in blocks), default=1)
            rotations = matcher.rotations(probe, Shape(engine.dimension, depth))
        query = NearestRequest.Query(
            key_id=engine.key_id,
            threshold=round(threshold * 1000),
            margin=round(MARGIN * 1000),
            count=_CANDIDATES,
            blocks=len(blocks),
        )

        def score(held: HeldBlock, live: bytes) -> NearestRequest:
            scores = matcher.score(held.stack, held.shape, rotations)
            return NearestRequest(result=NearestRequest.Result(ciphertexts=scores.to_bytes(), live=live))

        with stopwatch.stage("match"):
            pending = [self._pool.submit(score, *block) for block in blocks]

            def requests() -> Iterator[NearestRequest]:
                yield NearestRequest(query=query)
                yield from (future.result() for future in pending)

            try:
                nearest = self._keyvault.nearest(requests())
            finally:
                for future in pending:
                    future.cancel()
        return [
            Candidate(int(blocks[c.block][0].serials[c.place]), c.distance, c.within_threshold, c.within_margin)
            for c in nearest
        ]

    def _fetch_matcher(self, key_id: str) -> Matcher:
        keys = self._keyvault.evaluation_keys(key_id)
        return Matcher(key_id, keys.relinearisation_keys, keys.rotation_keys)


def _narrow(blocks: Sequence[tuple[HeldBlock, bytes]], serials: Sequence[int]) -> Iterator[tuple[HeldBlock, bytes]]:
    for held, live in blocks:
        wanted = np.isin(held.serials, serials) & from_bitmap(live)[: len(held.serials)]
        if wanted.any():
            yield held, to_bitmap(wanted)
