"""The durable record that an engine's gallery has work to do: one row, so one job, of each kind."""

from dataclasses import dataclass
from datetime import timedelta
from typing import Literal

from prometheus_client import Counter
from sqlalchemy import ColumnElement, Connection, and_, bindparam, select

from veilface.runtime.ids import now
from veilface_auth.storage import leases
from veilface_auth.storage.database import Database, insert_new
from veilface_auth.storage.leases import Lease
from veilface_auth.storage.reading import count_of
from veilface_auth.storage.tables import blocks, engines, jobs

# Each lone enrolment costs every search as much as a full block. A job waits a moment for others to
# share its work, unless there are this many.
TAIL_TO_COMPACT = 4
_GATHER = timedelta(seconds=0.5)
# Clustering in the middle of an import would be done again and again. The more it costs, the longer it waits.
_LULL, _LULL_PER_TEMPLATE = timedelta(seconds=3), timedelta(microseconds=5)
_PATIENCE = timedelta(minutes=20)
_MAX_BACKOFF_SECONDS = 2
_DUE = (
    select(jobs.c.engine_id)
    .where(jobs.c.kind == bindparam("kind"), jobs.c.due_at <= bindparam("now"))
    .order_by(jobs.c.due_at)
)

_steps = Counter("veilface_job_steps", "Steps that were done, and whether they counted", ["result"])

Kind = Literal["repack", "cluster"]


@dataclass(frozen=True)
class Job:
    """One that this process has taken."""

    engine_id: str
    kind: Kind
    lease: Lease


def tail_length(connection: Connection, engine_id: str) -> int:
    return count_of(connection, blocks.c.engine_id == engine_id, blocks.c.filled == 1)


def schedule(connection: Connection, engine_id: str, *, urgent: bool) -> None:
    """In the transaction that made the work, so that no crash can part the two."""
    insert_new(connection, jobs, engine_id=engine_id, kind="repack", due_at=now() + _GATHER, failures=0)
    if urgent or tail_length(connection, engine_id) >= TAIL_TO_COMPACT:
        waiting = and_(_row(engine_id, "repack"), jobs.c.due_at > now(), jobs.c.failures == 0)
        connection.execute(jobs.update().where(waiting).values(due_at=now()))


def schedule_clustering(connection: Connection, engine_id: str, templates: int, *, at_once: bool) -> None:
    if at_once:  # A run that is under way is fenced off: it began before whatever prompted this request.
        leases.end(connection, f"cluster {engine_id}")
    due_at = now() + _LULL + templates * _LULL_PER_TEMPLATE
    row = {"engine_id": engine_id, "kind": "cluster", "failures": 0}
    insert_new(connection, jobs, **row, due_at=due_at, latest_start=now() + _PATIENCE)
    this = jobs.update().where(_row(engine_id, "cluster"))
    if at_once:
        connection.execute(this.values(due_at=now(), latest_start=now()))
    else:
        connection.execute(this.where(jobs.c.latest_start > now()).values(due_at=due_at))


def due(connection: Connection, kind: Kind) -> list[str]:
    return list(connection.scalars(_DUE, {"kind": kind, "now": now()}))


def take(database: Database, engine_id: str, kind: Kind) -> Job | None:
    if (lease := leases.take(database, f"{kind} {engine_id}")) is None:
        return None
    with database.write() as connection:
        # Whoever cancels the job holds this lock, and may have looked for its lease just before there was one.
        connection.execute(select(engines.c.id).filter_by(id=engine_id).with_for_update(key_share=True))
        if engine_id in due(connection, kind):
            return Job(engine_id, kind, lease)
        lease.release(connection)
    return None


def cancel(connection: Connection, engine_id: str, kind: Kind) -> None:
    leases.end(connection, f"{kind} {engine_id}")
    connection.execute(jobs.delete().where(_row(engine_id, kind)))


def finish(connection: Connection, job: Job) -> bool:
    """False when another worker has taken the job over. The caller must then commit nothing."""
    if still_held := job.lease.release(connection):
        connection.execute(jobs.delete().where(_row(job.engine_id, job.kind)))
    _steps.labels("committed" if still_held else "fenced_off").inc()
    return still_held


def fail(connection: Connection, job: Job) -> None:
    if job.lease.release(connection):
        this = _row(job.engine_id, job.kind)
        failures = connection.scalar(select(jobs.c.failures).where(this)) or 0
        due_at = now() + timedelta(seconds=min(0.25 * 2 ** min(failures, 10), _MAX_BACKOFF_SECONDS))
        connection.execute(jobs.update().where(this).values(failures=failures + 1, due_at=due_at))


def _row(engine_id: str, kind: Kind) -> ColumnElement[bool]:
    return and_(jobs.c.engine_id == engine_id, jobs.c.kind == kind)
