"""What no one asks for: consents lapse when they expire or go unused, and people in no engine are erased."""

import time
from datetime import datetime, timedelta
from typing import Any

from sqlalchemy import ColumnElement, Connection, and_, exists, func, select

from veilface.runtime.ids import new_id, now
from veilface_auth.audit import log as audit
from veilface_auth.audit.witness import add_to_ledger
from veilface_auth.consents import lapses, store
from veilface_auth.engines.service import find_engine, is_linked, policy_of
from veilface_auth.erasures.service import Erasure, carry_out
from veilface_auth.gallery.templates import of_person, record_change
from veilface_auth.keys.principal import VEILFACE
from veilface_auth.people.service import kept_photos_of
from veilface_auth.storage import tables
from veilface_auth.storage.database import Database
from veilface_auth.storage.paging import AnyRow
from veilface_auth.storage.tables import consents, engines, erasures, people

_BATCH = 100
_MAX_PAUSE = timedelta(hours=1)
_UNUSED_DAYS = "unused_days"


def end_expired(database: Database) -> bool:
    return _end(database, consents.c.expires_at <= now(), "expiry")


def lapse(connection: Connection, consent: AnyRow, cause: str) -> None:
    """The caller holds the person's lock. Templates stay, in no search, only if no kept photo could make them again."""
    person_id, engine = consent.person_id, find_engine(connection, consent.engine_id, lock=True)
    grounds = {"lapsed_engine": engine.id, "last_active": store.last_active(consent).isoformat()}
    enrolled = set(of_person(connection, engine.id, person_id).values())
    if is_linked(engine) or not enrolled or enrolled.intersection(kept_photos_of(connection, person_id)):
        carry_out(connection, Erasure(person_id, f"engine {engine.id}", person_id), VEILFACE, cause, **grounds)
    else:
        ended = {"lapsed_at": now(), "expires_at": min(consent.expires_at or now(), now())}
        connection.execute(consents.update().where(store.this(person_id, engine.id)).values(ended))
        record_change(connection, engine.id)
        add_to_ledger(connection, new_id(), "lapse", person_id=person_id, **grounds)
        about = {"engine": engine.id, "person_id": person_id}
        audit.record(connection, "consent.withdrawn", VEILFACE.key_id, **about, cause=cause)
    lapses.note(connection, consent)


def counts_from(before: float | None, since: datetime | None, days: float | None) -> datetime | None:
    """A period that is new, or shorter, starts now: no one is removed by a rule that they never lived under."""
    return now() if days and (not before or days < before) else since


class Retention:
    def __init__(self, database: Database, unused_days: float | None) -> None:
        self._database = database
        self._unused_days = unused_days
        self._unused_since: datetime | None = None
        self._swept: dict[str, float] = {}

    def sweep(self) -> None:
        while end_expired(self._database):
            pass
        self._unused_since = self._unused_since or self._note_setting()
        with self._database.read() as connection:
            rows = connection.execute(select(engines.c.id, engines.c.policy, engines.c.inactivity_since)).all()
            restored_at = audit.last_restore(connection)

        def cutoff(period: timedelta, since: datetime | None = None) -> datetime | None:
            # A restore forgets who was active since the backup, so it starts every period afresh.
            moment = now() - period
            return None if any(start > moment for start in (since, restored_at) if start) else moment

        for engine in rows:
            period = timedelta(days=policy_of(engine).inactivity_days or 0)
            if period and (moment := cutoff(period, engine.inactivity_since)) and self._is_due(engine.id, period):
                idle = and_(
                    consents.c.granted_at < moment,
                    func.coalesce(consents.c.last_used_at, consents.c.granted_at) < moment,
                )
                while _end(self._database, and_(consents.c.engine_id == engine.id, idle), "inactivity"):
                    pass
        while (moment := cutoff(lapses.GRACE)) and self._erase_lapsed(moment):
            pass
        period = timedelta(days=self._unused_days or 0)
        if period and (moment := cutoff(period, self._unused_since)) and self._is_due("", period):
            self._erase_unused(moment)

    def _note_setting(self) -> datetime:
        """Since when VEILFACE_UNUSED_DAYS has held. The audit log remembers it."""
        with self._database.write() as connection:
            last = audit.latest(connection, _UNUSED_DAYS)
            before, since = (last["days"], datetime.fromisoformat(last["since"])) if last else (None, None)
            since = counts_from(before, since, self._unused_days) or now()
            if before != self._unused_days:
                detail: dict[str, Any] = {"days": self._unused_days, "since": since.isoformat()}
                audit.record(connection, "retention.changed", VEILFACE.key_id, reference=_UNUSED_DAYS, **detail)
        return since

    def _is_due(self, name: str, period: timedelta) -> bool:
        """These searches have no index, which would cost more than they do."""
        pause = min(period / 20, _MAX_PAUSE).total_seconds()
        if name in self._swept and time.monotonic() - self._swept[name] < pause:
            return False
        self._swept[name] = time.monotonic()
        return True

    def _erase_lapsed(self, cutoff: datetime) -> bool:
        """When the last consent was not renewed, nothing is left to keep the person for."""
        overdue = select(tables.lapses).where(tables.lapses.c.lapsed_at < cutoff)
        with self._database.read() as connection:
            found = connection.execute(overdue.limit(_BATCH)).all()
        for person_id, engine_id, *_ in found:
            with self._database.write() as connection:
                _lock(connection, person_id)
                if row := connection.execute(overdue.where(lapses.this(person_id, engine_id))).first():
                    connection.execute(tables.lapses.delete().where(lapses.this(person_id, engine_id)))
                    if row.is_last or store.find(connection, person_id, engine_id):
                        erasure = Erasure(person_id, "person" if row.is_last else f"engine {engine_id}", person_id)
                        carry_out(connection, erasure, VEILFACE, "lapse")
        return bool(found)

    def _erase_unused(self, cutoff: datetime) -> None:
        unused = select(people.c.id).where(
            people.c.created_at < cutoff,
            ~exists().where(consents.c.person_id == people.c.id),
            ~exists().where(tables.lapses.c.person_id == people.c.id),
            ~exists().where(erasures.c.person_id == people.c.id, erasures.c.requested_at >= cutoff),
        )
        with self._database.read() as connection:
            person_ids = connection.scalars(unused).all()
        for person_id in person_ids:
            with self._database.write() as connection:
                _lock(connection, person_id)
                if connection.scalar(unused.where(people.c.id == person_id)):
                    carry_out(connection, Erasure(person_id, "person", person_id), cause="unused")


def _end(database: Database, over: ColumnElement[bool], cause: str) -> bool:
    """Whether there were any."""
    due = store.with_any_terms().where(over, consents.c.lapsed_at.is_(None))
    with database.read() as connection:
        found = connection.execute(due.limit(_BATCH)).all()
    for person_id, engine_id, *_ in found:
        with database.write() as connection:
            _lock(connection, person_id)
            find_engine(connection, engine_id, lock=True)
            # With the row's lock too, or a match at this very moment could be missed.
            this = due.where(store.this(person_id, engine_id)).with_for_update(of=consents)
            if consent := connection.execute(this).first():
                lapse(connection, consent, cause)
    return bool(found)


def _lock(connection: Connection, person_id: str) -> None:
    connection.execute(select(people.c.id).where(people.c.id == person_id).with_for_update())
