"""Each person's failed verifications, counted in the transaction of the decision: once, and through any restart."""

import math
from datetime import datetime, timedelta

from sqlalchemy import ColumnElement, Connection, select

from veilface.errors import Problem
from veilface.runtime.ids import now
from veilface_auth.acts import Act
from veilface_auth.model import Record
from veilface_auth.model.engine import Hosted
from veilface_auth.storage.database import insert_new
from veilface_auth.storage.reading import read_first
from veilface_auth.storage.tables import lockouts


class _Count(Record):
    failures: int
    until: datetime


def require_none(connection: Connection, engine: Hosted, person_id: str) -> None:
    """Only to spare a search. `count` decides."""
    if found := read_first(connection, _Count, select(lockouts).where(_this(engine.id, person_id))):
        _failures(engine, found)


def count(act: Act, engine: Hosted, person_id: str, *, matched: bool) -> None:
    """A match too needs a place in the count before it may be told."""
    connection, policy, this = act.connection, engine.policy, _this(engine.id, person_id)
    if not policy.lockout_attempts:
        return
    while (found := read_first(connection, _Count, select(lockouts).where(this).with_for_update())) is None:
        insert_new(connection, lockouts, engine_id=engine.id, person_id=person_id, failures=0, until=now())
    failures = _failures(engine, found) + 1
    if matched:
        end(connection, engine.id, person_id)
        return
    if locks := failures == policy.lockout_attempts:
        act.audit("person.locked_out", engine=engine.id, person_id=person_id)
    # The count lasts from the first failure, and the lock-out from the last.
    until = now() + timedelta(seconds=policy.lockout_seconds) if locks or failures == 1 else found.until
    connection.execute(lockouts.update().where(this).values(failures=failures, until=until))


def end(connection: Connection, engine_id: str, person_id: str) -> None:
    connection.execute(lockouts.delete().where(_this(engine_id, person_id)))


def forget_old(connection: Connection) -> None:
    connection.execute(lockouts.delete().where(lockouts.c.until < now()))


def _failures(engine: Hosted, found: _Count) -> int:
    if (wait := math.ceil((found.until - now()).total_seconds())) <= 0:
        return 0
    if 0 < engine.policy.lockout_attempts <= found.failures:
        detail = f"Too many verifications of this person have failed. Try again in {wait} s."
        raise Problem("rate_limited", detail, "locked_out", wait)
    return found.failures


def _this(engine_id: str, person_id: str) -> ColumnElement[bool]:
    return (lockouts.c.engine_id == engine_id) & (lockouts.c.person_id == person_id)
