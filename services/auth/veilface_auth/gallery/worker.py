"""The background threads that run galleries' jobs, and hold enrolment back when they fall behind."""

import logging
import threading
import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import get_args

from veilface.ckks.packing import Vectors
from veilface.errors import Problem
from veilface_auth.clusters import labelling
from veilface_auth.gallery import compaction, jobs
from veilface_auth.gallery.snapshots import Snapshots
from veilface_auth.keyvault import Keyvault
from veilface_auth.memory import give_back_freed_memory
from veilface_auth.storage import replies
from veilface_auth.storage.database import Database

log = logging.getLogger(__name__)

MAX_TAIL = 16
_PATIENCE_SECONDS = 10  # Longer than a step of sorting.
_POLL_SECONDS = 0.25
_TIDY_SECONDS = 2
_SWEEP_SECONDS = 600


class Worker:
    def __init__(
        self, database: Database, keyvault: Keyvault, snapshots: Snapshots, principal_axes: dict[str, Vectors]
    ) -> None:
        self._principal_axes = principal_axes
        self._database = database
        self._keyvault = keyvault
        self._snapshots = snapshots
        self._woken = threading.Event()
        self._stopping = False

    @contextmanager
    def running(self) -> Iterator[None]:
        with self._database.write() as connection:
            jobs.release_all(connection)
        # Clustering takes long and locks nothing, so it must not hold up compaction.
        threads = [
            threading.Thread(target=self._run, args=[kind], name=kind, daemon=True) for kind in get_args(jobs.Kind)
        ]
        for thread in threads:
            thread.start()
        try:
            yield
        finally:
            self._stopping = True
            self._woken.set()
            for thread in threads:
                thread.join(1)  # A step that is cut off commits nothing, and is taken again.

    def wait_for_room(self, engine_ids: Iterable[str]) -> None:
        deadline = time.monotonic() + _PATIENCE_SECONDS
        for engine_id in engine_ids:
            while (tail := self._tail(engine_id)) >= MAX_TAIL:
                if time.monotonic() > deadline:
                    raise Problem("unavailable", f"Engine {engine_id} is behind on compaction. Try again shortly.")
                self._woken.set()
                time.sleep(0.02)
            if tail >= jobs.TAIL_TO_COMPACT:
                self._woken.set()

    def run_due_jobs(self, kind: jobs.Kind) -> bool:
        """One step for each engine that has one due. Returns whether there was any."""
        with self._database.read() as connection:
            engine_ids = jobs.due(connection, kind)
        for engine_id in engine_ids:
            with self._database.write() as connection:
                claim = jobs.claim(connection, engine_id, kind)
            if claim is None:
                continue
            try:
                if kind == "repack":
                    compaction.step(self._database, self._keyvault, self._snapshots, claim)
                else:
                    labelling.step(self._database, self._keyvault, self._snapshots, claim, self._principal_axes)
                # Warms the new blocks, and drops the purged ones from memory.
                self._snapshots.latest(engine_id)
            except Exception as error:
                _report(f"the {kind} job of engine {engine_id}", error)
                with self._database.write() as connection:
                    jobs.fail(connection, claim)
        return bool(engine_ids)

    def _tail(self, engine_id: str) -> int:
        with self._database.read() as connection:
            return jobs.tail_length(connection, engine_id)

    def _tidy(self) -> None:
        with self._database.write() as connection:
            replies.forget_expired(connection)
        self._database.shrink()
        give_back_freed_memory()

    def _run(self, kind: jobs.Kind) -> None:
        tidied, untidy = 0.0, True
        while not self._stopping:
            try:
                if kind == "cluster" and not self._snapshots.warm:
                    self._snapshots.warm_up()
                if kind == "repack":
                    self._woken.clear()
                if self.run_due_jobs(kind):
                    untidy = True
                    continue
                if time.monotonic() - tidied > (_TIDY_SECONDS if untidy else _SWEEP_SECONDS):
                    self._tidy()
                    tidied, untidy = time.monotonic(), False
                self._woken.wait(_POLL_SECONDS) if kind == "repack" else time.sleep(_POLL_SECONDS)
            except Exception as error:
                _report("looking for jobs", error)
                time.sleep(1)


def _report(what: str, error: Exception) -> None:
    if isinstance(error, Problem):
        log.warning("%s failed, and will be tried again: %s", what, error.detail)
    else:
        log.error("%s failed, and will be tried again", what, exc_info=error)
