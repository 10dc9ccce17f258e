"""The durable record that an engine's gallery has repacking to do: one row, so one job at a time."""

from dataclasses import dataclass
from datetime import timedelta

from sqlalchemy import ColumnElement, Connection, and_, func, or_, select

from veilface.ids import new_id, now
from veilface_auth.keyvault import DEADLINE_SECONDS
from veilface_auth.storage.database import insert_new
from veilface_auth.storage.tables import blocks, jobs

# Each lone enrolment costs every search as much as a full block. A job waits a moment for others to
# share its work, unless there are this many.
TAIL_TO_COMPACT = 4
_GATHER = timedelta(seconds=0.5)
_LEASE = timedelta(seconds=DEADLINE_SECONDS + 5)
_MAX_BACKOFF_SECONDS = 2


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
    insert_new(connection, jobs, engine_id=engine_id, due_at=now() + _GATHER, failures=0)
    if urgent or tail_length(connection, engine_id) >= TAIL_TO_COMPACT:
        waiting = and_(jobs.c.engine_id == engine_id, jobs.c.due_at > now(), jobs.c.failures == 0)
        connection.execute(jobs.update().where(waiting).values(due_at=now()))


def due(connection: Connection) -> list[str]:
    return list(connection.scalars(select(jobs.c.engine_id).where(_claimable()).order_by(jobs.c.due_at)))


def claim(connection: Connection, engine_id: str) -> Claim | None:
    fence = new_id()
    taking = jobs.update().where(jobs.c.engine_id == engine_id, _claimable())
    taken = connection.execute(taking.values(fence=fence, leased_until=now() + _LEASE)).rowcount
    return Claim(engine_id, fence) if taken else None


def finish(connection: Connection, held: Claim) -> bool:
    """False when another worker has taken the job over. The caller must then commit nothing."""
    return connection.execute(jobs.delete().where(held.row)).rowcount == 1


def fail(connection: Connection, held: Claim) -> None:
    failures = connection.scalar(select(jobs.c.failures).where(held.row)) or 0
    due_at = now() + timedelta(seconds=min(0.25 * 2 ** min(failures, 10), _MAX_BACKOFF_SECONDS))
    released = jobs.update().where(held.row)
    connection.execute(released.values(fence=None, leased_until=None, failures=failures + 1, due_at=due_at))


def release_all(connection: Connection) -> None:
    """At start, so as not to wait out a dead process's lease. A live holder is fenced off, and loses one step."""
    connection.execute(jobs.update().values(fence=None, leased_until=None))


def _claimable() -> ColumnElement[bool]:
    return and_(jobs.c.due_at <= now(), or_(jobs.c.leased_until.is_(None), jobs.c.leased_until < now()))
