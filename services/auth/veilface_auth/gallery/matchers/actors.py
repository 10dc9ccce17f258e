"""Matching on other machines: the same threads, inside Ray actors that read their blocks from PostgreSQL.

An actor keeps nothing that it cannot load again, so Ray may replace one at any time. A search that loses an
actor fails as a whole.
"""

import logging
import os
import threading
import zlib
from collections.abc import Generator, Sequence, Set
from dataclasses import dataclass
from typing import Any

import ray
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

    def score(self, dimension: int, blocks: list[Block], keys: EvaluationKeys, probe: Ciphertexts) -> list[Scores]:
        loaded = self._load(dimension, blocks)
        if (engine_id := blocks[0].engine_id) not in self._held or loaded.keys() - self._held[engine_id].keys():
            # This actor replaced a lost one. The next `hold` drops whatever is out of date.
            self._held[engine_id] = self._held.get(engine_id, {}) | loaded
        # Each call brings a new copy, and a matcher goes with its keys.
        kept = self._keys.get(keys.key_id, lambda: keys)
        return list(ThreadHolding(self._matchers, loaded).scores(kept, probe, list(loaded), Stopwatch()))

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
        # Neighbouring clusters go to different actors, and a block stays where it was loaded.
        before = self._homes.get(engine_id, {})
        homes = self._homes[engine_id] = {
            block.id: before.get(
                block.id, (cluster if cluster >= 0 else zlib.crc32(block.id.encode())) % len(self._actors)
            )
            for block, cluster in zip(blocks, clusters, strict=True)
        }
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
        for results in _results(calls, DEADLINE_SECONDS):
            yield from results


def _results(calls: list[Any], seconds: float) -> list[Any]:
    try:
        return list(ray.get(calls, timeout=seconds))
    except ray.exceptions.RayError as error:
        if isinstance(cause := getattr(error, "cause", None), Gone | Problem):
            raise cause from None
        log.warning("a matcher failed: %s", type(error).__name__)
        raise Problem("unavailable", "A matcher was lost, and is being replaced. Try again shortly.") from None
