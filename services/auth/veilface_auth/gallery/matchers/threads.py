"""Matching in this process, on every core."""

import threading
from collections.abc import Generator, Mapping, Sequence, Set
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass
from weakref import WeakValueDictionary

from sqlalchemy import Connection

from veilface._matching import Stack
from veilface.he.ciphertexts import Ciphertexts
from veilface.he.packing import Shape
from veilface.runtime.cores import cores
from veilface.runtime.timing import Stopwatch
from veilface_auth.gallery.blocks import Block, read_ciphertexts
from veilface_auth.gallery.matchers.matcher import Matcher, matcher_for
from veilface_auth.keyvault import EvaluationKeys

# A run of blocks shares one pass over the probe's rotations, which are as large as a block.
_MAX_RUN = 8


@dataclass(frozen=True, eq=False)
class Loaded:
    shape: Shape
    stack: Stack


Run = tuple[Loaded, ...]


class ThreadMatchers:
    def __init__(self, threads: int | None = None) -> None:
        self.threads = threads or cores()
        self._pool = ThreadPoolExecutor(self.threads, "matcher")
        # A block leaves memory with the last version of its gallery that a search still uses.
        self._loaded: WeakValueDictionary[str, Loaded] = WeakValueDictionary()
        self._lock = threading.Lock()
        self._waiting: dict[Run, list[tuple[Stack, Future[list[bytes]]]]] = {}

    def hold(
        self, connection: Connection, engine_id: str, dimension: int, blocks: Sequence[Block], clusters: Sequence[int]
    ) -> "ThreadHolding":
        return ThreadHolding(self, {block.id: self.load(connection, dimension, block) for block in blocks})

    def forget_keys_but(self, key_ids: Set[str]) -> None:
        """Threads have no copy: they use their caller's."""

    def find(self, block_id: str) -> Loaded | None:
        return self._loaded.get(block_id)

    def load(self, connection: Connection, dimension: int, block: Block) -> Loaded:
        if (loaded := self._loaded.get(block.id)) is None:
            words = read_ciphertexts(connection, block).words
            loaded = self._loaded[block.id] = Loaded(Shape(dimension, block.depth), Stack(words))
        return loaded

    def submit(self, matcher: Matcher, run: Run, rotations: Stack) -> Future[list[bytes]]:
        """A probe joins any others that still wait for the same run, so all share one pass over its memory."""
        future: Future[list[bytes]] = Future()
        with self._lock:
            if run not in self._waiting:
                self._waiting[run] = []
                self._pool.submit(self._score, matcher, run)
            self._waiting[run].append((rotations, future))
        return future

    def _score(self, matcher: Matcher, run: Run) -> None:
        with self._lock:
            waiting = [entry for entry in self._waiting.pop(run) if entry[1].set_running_or_notify_cancel()]
        try:
            scores = matcher.score_all([(block.stack, block.shape) for block in run], [probe for probe, _ in waiting])
            results = [[block.to_bytes() for block in row] for row in scores]
        except Exception as error:
            for _, future in waiting:
                future.set_exception(error)
        else:
            for (_, future), result in zip(waiting, results, strict=True):
                future.set_result(result)


@dataclass(frozen=True)
class ThreadHolding:
    matchers: ThreadMatchers
    blocks: Mapping[str, Loaded]

    def scores(
        self, keys: EvaluationKeys, probe: Ciphertexts, block_ids: Sequence[str], stopwatch: Stopwatch
    ) -> Generator[bytes, None, None]:
        chosen, matcher = [self.blocks[block_id] for block_id in block_ids], matcher_for(keys)
        if not chosen:
            return
        with stopwatch.stage("rotate"):
            rotations = matcher.rotations(probe, max((block.shape for block in chosen), key=lambda shape: shape.depth))
        length = max(1, min(_MAX_RUN, len(chosen) // (4 * self.matchers.threads)))
        runs = [tuple(chosen[first : first + length]) for first in range(0, len(chosen), length)]
        pending = [self.matchers.submit(matcher, run, rotations) for run in runs][::-1]
        try:
            while pending:
                yield from pending.pop().result()
        finally:
            for future in pending:
                future.cancel()
