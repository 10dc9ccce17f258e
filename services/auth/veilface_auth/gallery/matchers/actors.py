"""Matching on other machines: the same threads, inside Ray actors that read their blocks from PostgreSQL.

An actor keeps nothing that it cannot load again, so Ray may replace one at any time. A search that loses an
actor fails as a whole.
"""

import logging
import os
import threading
import time
import zlib
from collections.abc import Generator, Sequence, Set
from dataclasses import dataclass
from typing import Any

import numpy as np
import ray
from numpy.typing import NDArray
from sqlalchemy import Connection

from veilface.errors import Explained, Problem
from veilface.he.ciphertexts import Ciphertexts
from veilface.runtime.key_cache import KeyCache
from veilface.runtime.timing import Stopwatch
from veilface_auth.gallery.blocks import Block, Gone
from veilface_auth.gallery.matchers import Scores
from veilface_auth.gallery.matchers.threads import Loaded, ThreadHolding, ThreadMatchers
from veilface_auth.keyvault import DEADLINE_SECONDS, EvaluationKeys
from veilface_auth.storage.database import Database

log = logging.getLogger(__name__)

# Scores, as an array, which Ray does not copy into a pickle and out again.
_Sent = tuple[list[str], NDArray[np.uint8]]

_LOAD_SECONDS = 900
# A search that began on the version before still needs the blocks that have just been replaced.
_GRACE_SECONDS = DEADLINE_SECONDS


class Actor:
    def __init__(self, database_url: str) -> None:
        self._database = Database(database_url)
        self._matchers = ThreadMatchers()
        self._held: dict[str, dict[str, Loaded]] = {}
        self._keys = KeyCache[EvaluationKeys]()
        self._loading = threading.Lock()

    def hold(self, engine_id: str, dimension: int, blocks: list[Block]) -> None:
        before, now = self._held.get(engine_id, {}), self._load(dimension, blocks)
        self._held[engine_id] = now
        if replaced := [before[block_id] for block_id in before.keys() - now.keys()]:
            timer = threading.Timer(_GRACE_SECONDS, replaced.clear)
            timer.daemon = True
            timer.start()

    def score(self, dimension: int, blocks: list[Block], keys: EvaluationKeys, probe: Ciphertexts) -> list[_Sent]:
        loaded = self._load(dimension, blocks)
        if (engine_id := blocks[0].engine_id) not in self._held or loaded.keys() - self._held[engine_id].keys():
            # This actor replaced a lost one. The next `hold` drops whatever is out of date.
            self._held[engine_id] = self._held.get(engine_id, {}) | loaded
        # Each call brings a new copy, and a matcher goes with its keys.
        kept = self._keys.get(keys.key_id, lambda: keys)
        scores = ThreadHolding(self._matchers, loaded).scores(kept, probe, list(loaded), Stopwatch())
        # All at once, since Ray takes longer over a stream than is gained by starting to decrypt sooner.
        return [(block_ids, np.frombuffer(ciphertexts, np.uint8)) for block_ids, ciphertexts in scores]

    def forget_keys_but(self, key_ids: Set[str]) -> None:
        self._keys.keep_only(key_ids)

    def _load(self, dimension: int, blocks: list[Block]) -> dict[str, Loaded]:
        found = {block.id: self._matchers.find(block.id) for block in blocks}
        if None not in found.values():
            return {block_id: loaded for block_id, loaded in found.items() if loaded}
        with self._loading, self._database.read() as connection:
            return {block.id: self._matchers.load(connection, dimension, block) for block in blocks}


class RayMatchers:
    def __init__(self, address: str, count: int, database_url: str) -> None:
        os.environ.setdefault("RAY_USAGE_STATS_ENABLED", "0")
        try:
            ray.init(address, log_to_driver=False, configure_logging=False)
        except (ConnectionError, ValueError):
            raise Explained(f"Cannot join the Ray cluster at {address}. Check its address and its token.") from None
        options = {"num_cpus": 1, "max_restarts": -1, "max_concurrency": 32, "scheduling_strategy": "SPREAD"}
        self._actors = [ray.remote(Actor).options(**options).remote(database_url) for _ in range(count)]
        self._homes: dict[str, dict[str, int]] = {}
        self._shared_keys = KeyCache[Any]()

    def hold(
        self, connection: Connection, engine_id: str, dimension: int, blocks: Sequence[Block], clusters: Sequence[int]
    ) -> "RayHolding":
        before = self._homes.get(engine_id, {})
        homes = self._homes[engine_id] = share_out(blocks, clusters, before, len(self._actors))
        calls = [
            actor.hold.remote(engine_id, dimension, [block for block in blocks if homes[block.id] == index])
            for index, actor in enumerate(self._actors)
        ]
        _results(calls, _LOAD_SECONDS if not before else DEADLINE_SECONDS)
        return RayHolding(self, dimension, {block.id: (block, self._actors[homes[block.id]]) for block in blocks})

    def shared(self, keys: EvaluationKeys) -> Any:
        """The keys cross to each machine once, not with every search."""
        return self._shared_keys.get(keys.key_id, lambda: ray.put(keys))

    def forget_keys_but(self, key_ids: Set[str]) -> None:
        self._shared_keys.keep_only(key_ids)  # Ray frees an object with its last reference.
        _results([actor.forget_keys_but.remote(key_ids) for actor in self._actors], DEADLINE_SECONDS)


@dataclass(frozen=True)
class RayHolding:
    matchers: RayMatchers
    dimension: int
    homes: dict[str, tuple[Block, Any]]

    def scores(
        self, keys: EvaluationKeys, probe: Ciphertexts, block_ids: Sequence[str], stopwatch: Stopwatch
    ) -> Generator[Scores, None, None]:
        shares: dict[Any, list[Block]] = {}
        for block, actor in map(self.homes.__getitem__, block_ids):
            shares.setdefault(actor, []).append(block)
        shared = self.matchers.shared(keys)
        calls = [actor.score.remote(self.dimension, share, shared, probe) for actor, share in shares.items()]
        deadline = time.monotonic() + DEADLINE_SECONDS
        for call in calls:  # One's results are decrypted while the next one's arrive.
            (sent,) = _results([call], max(0, deadline - time.monotonic()))
            yield from (Scores(block_ids, ciphertexts.tobytes()) for block_ids, ciphertexts in sent)


def share_out(blocks: Sequence[Block], clusters: Sequence[int], before: dict[str, int], actors: int) -> dict[str, int]:
    """Each block's actor. One stays where it was loaded, and a new one goes to whoever has least.

    They go in order of cluster, so that a pruned search is shared too. Each engine starts at an actor of its own.
    """
    homes, loads = {block.id: before[block.id] for block in blocks if block.id in before}, [0] * actors
    for _, block in sorted(zip(clusters, blocks, strict=True), key=lambda pair: (pair[1].id not in homes, pair[0])):
        first = zlib.crc32(block.engine_id.encode())
        emptiest = min(((first + turn) % actors for turn in range(actors)), key=loads.__getitem__)
        loads[homes.setdefault(block.id, emptiest)] += block.depth
    return homes


def _results(calls: list[Any], seconds: float) -> list[Any]:
    try:
        return list(ray.get(calls, timeout=seconds))
    except ray.exceptions.RayError as error:
        if isinstance(cause := getattr(error, "cause", None), Gone | Problem):
            raise cause from None
        log.warning("a matcher failed: %s", type(error).__name__)
        raise Problem("unavailable", "A matcher was lost, and is being replaced. Try again shortly.") from None
