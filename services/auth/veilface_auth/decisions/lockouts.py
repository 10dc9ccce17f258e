"""Each person's failed verifications, counted in the transaction of the decision: once, and through any restart."""

import math
from datetime import timedelta

from sqlalchemy import ColumnElement, Connection, select

from veilface.errors import Problem
from veilface.runtime.ids import now
from veilface_auth.engines.service import policy_of
from veilface_auth.storage.database import insert_new
from veilface_auth.storage.paging import AnyRow
from veilface_auth.storage.tables import lockouts


def require_none(connection: Connection, engine: AnyRow, person_id: str) -> None:
    """Only to spare a search. `count` decides."""
    _failures(engine, connection.execute(select(lockouts).where(_this(engine.id, person_id))).first())


def count(connection: Connection, engine: AnyRow, person_id: str, *, matched: bool) -> bool:
    """Whether this attempt locks the person out. A match too needs a place in the count before it may be told."""
    policy, this = policy_of(engine), _this(engine.id, person_id)
    if not policy.lockout_attempts:
        return False
    while (row := connection.execute(select(lockouts).where(this).with_for_update()).first()) is None:
        insert_new(connection, lockouts, engine_id=engine.id, person_id=person_id, failures=0, until=now())
    failures = _failures(engine, row) + 1
    if matched:
        end(connection, engine.id, person_id)
        return False
    locks = failures == policy.lockout_attempts
    # The count lasts from the first failure, and the lock-out from the last.
    until = now() + timedelta(seconds=policy.lockout_seconds) if locks or failures == 1 else row.until
    connection.execute(lockouts.update().where(this).values(failures=failures, until=until))
    return locks


def end(connection: Connection, engine_id: str, person_id: str) -> None:
    connection.execute(lockouts.delete().where(_this(engine_id, person_id)))


def forget_old(connection: Connection) -> None:
    connection.execute(lockouts.delete().where(lockouts.c.until < now()))


def _failures(engine: AnyRow, row: AnyRow | None) -> int:
    if row is None or (wait := math.ceil((row.until - now()).total_seconds())) <= 0:
        return 0
    if 0 < policy_of(engine).lockout_attempts <= row.failures:
        detail = f"Too many verifications of this person have failed. Try again in {wait} s."
        raise Problem("rate_limited", detail, "locked_out", wait)
    return int(row.failures)


def _this(engine_id: str, person_id: str) -> ColumnElement[bool]:
    return (lockouts.c.engine_id == engine_id) & (lockouts.c.person_id == person_id)
