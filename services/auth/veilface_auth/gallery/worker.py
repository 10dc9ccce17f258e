"""The background thread that runs galleries' jobs, and holds enrolment back when it falls behind."""

import logging
import threading
import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager

from veilface.errors import Problem
from veilface_auth.gallery import compaction, jobs
from veilface_auth.gallery.snapshots import Snapshots
from veilface_auth.keyvault import Keyvault
from veilface_auth.storage import replies
from veilface_auth.storage.database import Database

log = logging.getLogger(__name__)

MAX_TAIL = 16
_PATIENCE_SECONDS = 5
_POLL_SECONDS = 0.25
_SWEEP_SECONDS = 600


class Worker:
    def __init__(self, database: Database, keyvault: Keyvault, snapshots: Snapshots) -> None:
        self._database = database
        self._keyvault = keyvault
        self._snapshots = snapshots
        self._woken = threading.Event()
        self._stopping = False

    @contextmanager
    def running(self) -> Iterator[None]:
        with self._database.write() as connection:
            jobs.release_all(connection)
        thread = threading.Thread(target=self._run, name="jobs", daemon=True)
        thread.start()
        try:
            yield
        finally:
            self._stopping = True
            self._woken.set()
            thread.join(2)  # A step that is cut off commits nothing, and is taken again.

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

    def run_due_jobs(self) -> bool:
        """One step for each engine that has one due. Returns whether there was any."""
        with self._database.read() as connection:
            engine_ids = jobs.due(connection)
        for engine_id in engine_ids:
            with self._database.write() as connection:
                claim = jobs.claim(connection, engine_id)
            if claim is None:
                continue
            try:
                compaction.step(self._database, self._keyvault, claim)
                # Warms the new blocks, and drops the purged ones from memory.
                self._snapshots.refresh_if_held(engine_id)
            except Exception as error:
                _report(f"the job of engine {engine_id}", error)
                with self._database.write() as connection:
                    jobs.fail(connection, claim)
        return bool(engine_ids)

    def _tail(self, engine_id: str) -> int:
        with self._database.read() as connection:
            return jobs.tail_length(connection, engine_id)

    def _run(self) -> None:
        next_sweep = 0.0
        while not self._stopping:
            self._woken.clear()
            try:
                if time.monotonic() >= next_sweep:
                    with self._database.write() as connection:
                        replies.forget_expired(connection)
                    next_sweep = time.monotonic() + _SWEEP_SECONDS
                if not self.run_due_jobs():
                    self._woken.wait(_POLL_SECONDS)
            except Exception as error:
                _report("looking for jobs", error)
                time.sleep(1)


def _report(what: str, error: Exception) -> None:
    if isinstance(error, Problem):
        log.warning("%s failed, and will be tried again: %s", what, error.detail)
    else:
        log.error("%s failed, and will be tried again", what, exc_info=error)
