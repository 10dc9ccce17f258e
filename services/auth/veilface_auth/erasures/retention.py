"""Erasures that no one asks for: of consents that have expired or gone unused, and of people in no engine."""

import time
from datetime import timedelta

from sqlalchemy import ColumnElement, and_, exists, func, select

from veilface.ids import now
from veilface_auth.audit import log as audit
from veilface_auth.consents import store
from veilface_auth.engines.service import find_engines, policy_of
from veilface_auth.erasures.service import Erasure, carry_out
from veilface_auth.keys.principal import VEILFACE
from veilface_auth.people.service import engines_of
from veilface_auth.storage.database import Database
from veilface_auth.storage.tables import consents, engines, erasures, people

_BATCH = 100
_MAX_PAUSE = timedelta(hours=1)


def end_expired(database: Database) -> None:
    _end(database, consents.c.expires_at <= now(), "expiry")


class Retention:
    def __init__(self, database: Database, unused_days: float | None) -> None:
        self._database = database
        self._unused_days = unused_days
        self._swept: dict[str, float] = {}

    def sweep(self) -> None:
        while _end(self._database, consents.c.expires_at <= now(), "expiry"):
            pass
        with self._database.read() as connection:
            periods = {
                row.id: policy_of(row).inactivity_days
                for row in connection.execute(select(engines.c.id, engines.c.policy))
            }
            restored_at = audit.last_restore(connection)

        def is_due(name: str, days: float) -> bool:
            # A restore forgets who was active since the backup, so it starts every period afresh.
            return not (restored_at and now() - restored_at < timedelta(days=days)) and self._is_due(name, days)

        for engine_id, days in periods.items():
            if days and is_due(engine_id, days):
                cutoff = now() - timedelta(days=days)
                idle = and_(
                    consents.c.granted_at < cutoff,
                    func.coalesce(consents.c.last_used_at, consents.c.granted_at) < cutoff,
                )
                while _end(self._database, and_(consents.c.engine_id == engine_id, idle), "inactivity"):
                    pass
        if self._unused_days and is_due("", self._unused_days):
            self._erase_unused(self._unused_days)

    def _is_due(self, name: str, days: float) -> bool:
        """These searches have no index, which would cost more than they do."""
        pause = min(timedelta(days=days) / 20, _MAX_PAUSE).total_seconds()
        if name in self._swept and time.monotonic() - self._swept[name] < pause:
            return False
        self._swept[name] = time.monotonic()
        return True

    def _erase_unused(self, days: float) -> None:
        cutoff = now() - timedelta(days=days)
        unused = select(people.c.id).where(
            people.c.created_at < cutoff,
            ~exists().where(consents.c.person_id == people.c.id),
            ~exists().where(erasures.c.person_id == people.c.id, erasures.c.requested_at >= cutoff),
        )
        with self._database.read() as connection:
            person_ids = connection.scalars(unused).all()
        for person_id in person_ids:
            with self._database.write() as connection:
                connection.execute(select(people.c.id).where(people.c.id == person_id).with_for_update())
                if connection.scalar(unused.where(people.c.id == person_id)):
                    carry_out(connection, Erasure(person_id, "person", person_id), cause="unused")


def _end(database: Database, lapsed: ColumnElement[bool], cause: str) -> bool:
    """Whether there were any. When a person's last consent lapses, nothing is left to keep them for."""
    with database.read() as connection:
        found = connection.execute(select(consents.c.person_id, consents.c.engine_id).where(lapsed).limit(_BATCH)).all()
    for person_id, engine_id in found:
        with database.write() as connection:
            connection.execute(select(people.c.id).where(people.c.id == person_id).with_for_update())
            find_engines(connection, [engine_id], lock=True)
            if row := connection.execute(select(consents).where(store.this(person_id, engine_id), lapsed)).first():
                target = "person" if engines_of(connection, person_id) == [engine_id] else f"engine {engine_id}"
                grounds = {"lapsed_engine": engine_id, "last_active": store.last_active(row).isoformat()}
                carry_out(connection, Erasure(person_id, target, person_id), VEILFACE, cause, **grounds)
    return bool(found)
