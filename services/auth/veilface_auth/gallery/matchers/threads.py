"""Matching in this process, on every core."""

import itertools
import threading
from collections.abc import Generator, Iterator, Mapping, Sequence, Set
from concurrent.futures import Future, ThreadPoolExecutor, as_completed
from dataclasses import dataclass
from weakref import WeakValueDictionary

from sqlalchemy import Connection

from veilface._matching import Stack
from veilface.he.arithmetic import backend
from veilface.he.ciphertexts import Ciphertexts
from veilface.he.packing import Shape
from veilface.runtime.cores import cores
from veilface.runtime.timing import Stopwatch
from veilface_auth.gallery.blocks import Block, read_ciphertexts
from veilface_auth.gallery.matchers import Scores
from veilface_auth.gallery.matchers.matcher import Matcher, matcher_for, stacked
from veilface_auth.keyvault import EvaluationKeys

# A run of blocks shares one pass over the probe's rotations, which are as large as a block, and one message.
_MAX_RUN = 16


@dataclass(frozen=True, eq=False)
class Loaded:
    id: str
    shape: Shape
    stack: Stack


# All of one shape.
Run = tuple[Loaded, ...]


class ThreadMatchers:
    def __init__(self, threads: int | None = None) -> None:
        backend()  # A wrong setting is refused now, and not by the first search.
        self.threads = threads or cores()
        self._pool = ThreadPoolExecutor(self.threads, "matcher")
        # A block leaves memory with the last version of its gallery that a search still uses.
        self._loaded: WeakValueDictionary[str, Loaded] = WeakValueDictionary()
        self._lock = threading.Lock()
        self._waiting: dict[Run, list[tuple[Stack, Future[Scores]]]] = {}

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
            stack = stacked(read_ciphertexts(connection, block))
            loaded = self._loaded[block.id] = Loaded(block.id, Shape(dimension, block.depth), stack)
        return loaded

    def submit(self, matcher: Matcher, run: Run, rotations: Stack) -> Future[Scores]:
        """A probe joins any others that still wait for the same run, so all share one pass over its memory."""
        future: Future[Scores] = Future()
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
            scores = matcher.score_all([block.stack for block in run], run[0].shape, [probe for probe, _ in waiting])
            results = [Scores([block.id for block in run], each.to_bytes()) for each in scores]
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
    ) -> Generator[Scores, None, None]:
        chosen = sorted(map(self.blocks.__getitem__, block_ids), key=lambda block: -block.shape.depth)
        if not chosen:
            return
        matcher, threads = matcher_for(keys), self.matchers.threads
        with stopwatch.stage("rotate"):
            rotations = matcher.rotations(probe, chosen[0].shape, threads)
        pending = {self.matchers.submit(matcher, run, rotations) for run in _runs(chosen, threads)}
        try:
            for future in as_completed(pending):
                pending.remove(future)  # Or every result would be held to the end.
                yield future.result()
        finally:
            for future in pending:
                future.cancel()


def _runs(deepest_first: Sequence[Loaded], threads: int) -> Iterator[Run]:
    length = min(_MAX_RUN, -(-len(deepest_first) // threads))
    for _, alike in itertools.groupby(deepest_first, lambda block: block.shape):
        while run := tuple(itertools.islice(alike, length)):
            yield run
