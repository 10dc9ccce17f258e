"""The durable record that an engine's gallery has work to do: one row, so one job, of each kind."""

from dataclasses import dataclass
from datetime import timedelta
from typing import Literal

from prometheus_client import Counter
from sqlalchemy import ColumnElement, Connection, and_, func, or_, select

from veilface.runtime.ids import new_id, now
from veilface_auth.storage.database import insert_new
from veilface_auth.storage.tables import blocks, jobs
from veilface_auth.storage.turns import LEASE

# Each lone enrolment costs every search as much as a full block. A job waits a moment for others to
# share its work, unless there are this many.
TAIL_TO_COMPACT = 4
_GATHER = timedelta(seconds=0.5)
# Clustering in the middle of an import would be done again and again. The more it costs, the longer it waits.
_LULL, _LULL_PER_TEMPLATE = timedelta(seconds=3), timedelta(microseconds=20)
_PATIENCE = timedelta(minutes=20)
_MAX_BACKOFF_SECONDS = 2

_steps = Counter("veilface_job_steps", "Steps that were done, and whether they counted", ["result"])

Kind = Literal["repack", "cluster"]


@dataclass(frozen=True)
class Claim:
    engine_id: str
    fence: str

    @property
    def row(self) -> ColumnElement[bool]:
        return and_(jobs.c.engine_id == self.engine_id, jobs.c.fence == self.fence)


def tail_length(connection: Connection, engine_id: str) -> int:
    query = select(func.count()).where(blocks.c.engine_id == engine_id, blocks.c.filled == 1)
    return connection.execute(query).scalar_one()


def schedule(connection: Connection, engine_id: str, *, urgent: bool) -> None:
    """In the transaction that made the work, so that no crash can part the two."""
    insert_new(connection, jobs, engine_id=engine_id, kind="repack", due_at=now() + _GATHER, failures=0)
    if urgent or tail_length(connection, engine_id) >= TAIL_TO_COMPACT:
        waiting = and_(_row(engine_id, "repack"), jobs.c.due_at > now(), jobs.c.failures == 0)
        connection.execute(jobs.update().where(waiting).values(due_at=now()))


def schedule_clustering(connection: Connection, engine_id: str, templates: int, *, at_once: bool) -> None:
    times = {"due_at": now() + _LULL + templates * _LULL_PER_TEMPLATE, "latest_start": now() + _PATIENCE}
    insert_new(connection, jobs, engine_id=engine_id, kind="cluster", failures=0, **times)
    this = jobs.update().where(_row(engine_id, "cluster"))
    if at_once:
        # A run that is under way is fenced off: it began before whatever prompted this request.
        connection.execute(this.values(due_at=now(), latest_start=now(), fence=None, leased_until=None))
    else:
        connection.execute(this.where(jobs.c.latest_start > now()).values(due_at=times["due_at"]))


def due(connection: Connection, kind: Kind) -> list[str]:
    query = select(jobs.c.engine_id).where(jobs.c.kind == kind, _claimable())
    return list(connection.scalars(query.order_by(jobs.c.due_at)))


def claim(connection: Connection, engine_id: str, kind: Kind = "repack") -> Claim | None:
    fence = new_id()
    taking = jobs.update().where(_row(engine_id, kind), _claimable())
    taken = connection.execute(taking.values(fence=fence, leased_until=now() + LEASE)).rowcount
    return Claim(engine_id, fence) if taken else None


def extend(connection: Connection, held: Claim) -> None:
    connection.execute(jobs.update().where(held.row).values(leased_until=now() + LEASE))


def cancel(connection: Connection, engine_id: str, kind: Kind) -> None:
    connection.execute(jobs.delete().where(_row(engine_id, kind)))


def finish(connection: Connection, held: Claim) -> bool:
    """False when another worker has taken the job over. The caller must then commit nothing."""
    still_held = connection.execute(jobs.delete().where(held.row)).rowcount == 1
    _steps.labels("committed" if still_held else "fenced_off").inc()
    return still_held


def fail(connection: Connection, held: Claim) -> None:
    failures = connection.scalar(select(jobs.c.failures).where(held.row)) or 0
    due_at = now() + timedelta(seconds=min(0.25 * 2 ** min(failures, 10), _MAX_BACKOFF_SECONDS))
    released = jobs.update().where(held.row)
    connection.execute(released.values(fence=None, leased_until=None, failures=failures + 1, due_at=due_at))


def release_all(connection: Connection) -> None:
    """For a process that has the database to itself, so as not to wait out its predecessor's leases."""
    connection.execute(jobs.update().values(fence=None, leased_until=None))


def _claimable() -> ColumnElement[bool]:
    return and_(jobs.c.due_at <= now(), or_(jobs.c.leased_until.is_(None), jobs.c.leased_until < now()))


def _row(engine_id: str, kind: Kind) -> ColumnElement[bool]:
    return and_(jobs.c.engine_id == engine_id, jobs.c.kind == kind)
