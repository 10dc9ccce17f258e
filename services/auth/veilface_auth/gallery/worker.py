"""The background threads that run galleries' jobs, and hold enrolment back when they fall behind."""

import logging
import threading
import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from functools import partial

from prometheus_client import Histogram

from veilface.errors import Problem
from veilface.he.packing import Vectors
from veilface.runtime.metrics import BUCKETS
from veilface_auth.background import repeating, report
from veilface_auth.gallery import compaction, jobs, labelling
from veilface_auth.gallery.memory import give_back_freed_memory
from veilface_auth.gallery.snapshots import Snapshots
from veilface_auth.keyvault import Keyvault
from veilface_auth.records import Records
from veilface_auth.storage.database import Database

log = logging.getLogger(__name__)

_step_seconds = Histogram("veilface_job_step_seconds", "Steps of background jobs", ["kind"], buckets=BUCKETS)

MAX_TAIL = 16
_PATIENCE_SECONDS = 10  # Longer than a step of sorting.
_POLL_SECONDS = 0.25
_TIDY_SECONDS = 2
_HEARTBEAT_SECONDS = 3


class Worker:
    def __init__(
        self,
        database: Database,
        keyvault: Keyvault,
        records: Records,
        snapshots: Snapshots,
        principal_axes: dict[str, Vectors],
    ) -> None:
        parts = database, keyvault, records, snapshots
        self._steps = {
            "repack": partial(compaction.step, *parts),
            "cluster": partial(labelling.step, *parts, principal=principal_axes),
        }
        self._database = database
        self._snapshots = snapshots
        self._woken = threading.Event()
        self._tidied, self._untidy = 0.0, False

    @contextmanager
    def running(self) -> Iterator[None]:
        # Clustering takes long and locks nothing, so it must not hold up compaction.
        with repeating({"compaction": (self._compact, 0), "clustering": (self._cluster, _POLL_SECONDS)}):
            yield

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
        ran = False
        for engine_id in engine_ids:
            if job := jobs.take(self._database, engine_id, kind):
                self._run(job)
                ran = True
        return ran

    def _run(self, job: jobs.Job) -> None:
        heartbeat = {"lease": (partial(self._extend, job), _HEARTBEAT_SECONDS)}
        try:
            with _step_seconds.labels(job.kind).time(), repeating(heartbeat, wait_first=True):
                self._steps[job.kind](job)
            self._snapshots.latest(job.engine_id)  # Warms the new blocks, and drops the purged ones from memory.
        except Exception as error:
            report(f"the {job.kind} job of engine {job.engine_id}", error)
            with self._database.write() as connection:
                jobs.fail(connection, job)

    def _tail(self, engine_id: str) -> int:
        with self._database.read() as connection:
            return jobs.tail_length(connection, engine_id)

    def _extend(self, job: jobs.Job) -> None:
        with self._database.write() as connection:
            job.lease.extend(connection)

    def _compact(self) -> None:
        self._woken.clear()
        if self.run_due_jobs("repack"):
            self._untidy = True
        elif self._untidy and time.monotonic() - self._tidied > _TIDY_SECONDS:
            self._database.shrink()
            give_back_freed_memory()
            self._tidied, self._untidy = time.monotonic(), False
        else:
            self._woken.wait(_POLL_SECONDS)

    def _cluster(self) -> None:
        if not self._snapshots.warm:
            self._snapshots.warm_up()
            self._untidy = True
        self.run_due_jobs("cluster")
