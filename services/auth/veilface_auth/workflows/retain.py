"""What no one asks for: consents lapse when they expire or go unused, and people in no engine are erased."""

from datetime import datetime, timedelta

from sqlalchemy import ColumnElement, and_, exists, func

from veilface.runtime.ids import now
from veilface_auth.acts import Act
from veilface_auth.audit import chain
from veilface_auth.consents import grants, lapses
from veilface_auth.engines import directory
from veilface_auth.gallery import state, templates
from veilface_auth.model import Record
from veilface_auth.model.entries import Erasure, Lapsed
from veilface_auth.model.rows import Consent
from veilface_auth.people import photos, roster
from veilface_auth.storage import tables
from veilface_auth.storage.reading import ids_of, read_all, read_first
from veilface_auth.storage.tables import consents, departures, erasures, holds, people
from veilface_auth.workflows import erase
from veilface_auth.workflows.parts import Parts

_BATCH = 100
_MAX_PAUSE = timedelta(hours=1)


def lapse(act: Act, consent: Consent, cause: str) -> None:
    """The caller holds the person's lock. Templates stay, in no search, only if no kept photo could make them again."""
    connection, person_id = act.connection, consent.person_id
    engine = state.find(connection, consent.engine_id, lock=True)
    line = Lapsed(person_id=person_id, lapsed_engine=engine.id, last_active=consent.last_active)
    enrolled = set(templates.of_person(connection, engine.id, person_id).values())
    if not enrolled or enrolled.intersection(photos.kept(connection, person_id)):
        grounds = line.model_dump(exclude={"kind"})
        erase.carry_out(act, Erasure(**grounds, target=f"engine {engine.id}", subject=person_id), cause)
    else:
        ended = min(consent.expires_at or now(), now())
        grants.change(connection, person_id, engine.id, lapsed_at=now(), expires_at=ended)
        state.record_change(connection, engine.id)
        act.add_to_ledger(line)
        act.audit("consent.withdrawn", engine=engine.id, person_id=person_id, cause=cause)
    lapses.note(connection, consent)


def counts_from(before: float | None, since: datetime | None, days: float | None) -> datetime | None:
    """A period that is new, or shorter, starts now: no one is removed by a rule that they never lived under."""
    return now() if days and (not before or days < before) else since


class _Setting(Record):
    days: float | None = None
    since: datetime | None = None


class Retention:
    def __init__(self, parts: Parts, unused_days: float | None) -> None:
        self._parts = parts
        self._unused_days = unused_days
        self._unused_since: datetime | None = None
        self._swept: dict[str, datetime] = {}

    def sweep(self) -> None:
        while _end(self._parts, consents.c.expires_at <= now(), "expiry"):
            pass
        self._unused_since = self._unused_since or self._note_setting()
        with self._parts.database.read() as connection:
            engines, restore = directory.listed(connection), chain.latest(connection, chain.RESTORE)

        def cutoff(period: timedelta, since: datetime | None = None) -> datetime | None:
            # A restore forgets who was active since the backup, so it starts every period afresh.
            starts, moment = (since, restore and datetime.fromisoformat(restore.at)), now() - period
            return None if not period or any(start > moment for start in starts if start) else moment

        for engine in engines:
            period = timedelta(days=engine.policy.inactivity_days or 0)
            if (moment := cutoff(period, engine.inactivity_since)) and self._is_due(engine.id, period):
                last_used = func.coalesce(consents.c.last_used_at, consents.c.granted_at)
                idle = and_(consents.c.engine_id == engine.id, consents.c.granted_at < moment, last_used < moment)
                while _end(self._parts, idle, "inactivity"):
                    pass
        while (moment := cutoff(lapses.GRACE)) and _erase_lapsed(self._parts, moment):
            pass
        period = timedelta(days=self._unused_days or 0)
        if (moment := cutoff(period, self._unused_since)) and self._is_due("", period):
            _erase_unused(self._parts, moment)

    def _note_setting(self) -> datetime:
        """Since when VEILFACE_UNUSED_DAYS has held. The audit log remembers it."""
        with self._parts.acting() as act:
            entry = chain.latest(act.connection, chain.UNUSED_DAYS)
            last = _Setting.model_validate(entry.detail if entry else {})
            since = counts_from(last.days, last.since, self._unused_days) or now()
            if last.days != self._unused_days:
                act.audit(
                    "retention.changed", reference=chain.UNUSED_DAYS, days=self._unused_days, since=since.isoformat()
                )
        return since

    def _is_due(self, name: str, period: timedelta) -> bool:
        """These searches have no index, which would cost more than they do."""
        if name in self._swept and abs(now() - self._swept[name]) < min(period / 20, _MAX_PAUSE):
            return False
        self._swept[name] = now()
        return True


def _end(parts: Parts, over: ColumnElement[bool], cause: str) -> bool:
    """Whether there were any."""
    due = grants.WITH_TERMS.where(over, consents.c.lapsed_at.is_(None))
    with parts.database.read() as connection:
        found = read_all(connection, Consent, due.limit(_BATCH))
    for seen in found:
        with parts.acting() as act:
            roster.find(act.connection, seen.person_id, lock=True)
            state.look(act.connection, seen.engine_id, lock=True)
            # With the row's lock too, or a match at this very moment could be missed.
            this = due.where(grants.this(seen.person_id, seen.engine_id)).with_for_update(of=consents)
            if consent := read_first(act.connection, Consent, this):
                lapse(act, consent, cause)
    return bool(found)


def _erase_lapsed(parts: Parts, cutoff: datetime) -> bool:
    """When the last consent was not renewed, nothing is left to keep the person for."""
    with parts.database.read() as connection:
        found = lapses.older_than(connection, cutoff, _BATCH)
    for person_id, engine_id in found:
        with parts.acting() as act:
            roster.find(act.connection, person_id, lock=True)
            is_last = lapses.expire(act.connection, person_id, engine_id, cutoff)
            if is_last or (is_last is not None and grants.find(act.connection, person_id, engine_id)):
                target = "person" if is_last else f"engine {engine_id}"
                erase.carry_out(act, Erasure(person_id=person_id, target=target, subject=person_id), "lapse")
    return bool(found)


def _erase_unused(parts: Parts, cutoff: datetime) -> None:
    unused = (
        people.c.created_at < cutoff,
        ~exists().where(consents.c.person_id == people.c.id),
        ~exists().where(holds.c.person_id == people.c.id, holds.c.state == "waiting"),
        ~exists().where(tables.lapses.c.person_id == people.c.id),
        ~exists().where(erasures.c.person_id == people.c.id, erasures.c.requested_at >= cutoff),
        ~exists().where(
            departures.c.person_id == people.c.id,
            departures.c.erasure_id == erasures.c.id,
            erasures.c.requested_at >= cutoff,
        ),
    )
    with parts.database.read() as connection:
        person_ids = ids_of(connection, people.c.id, *unused)
    for person_id in person_ids:
        with parts.acting() as act:
            roster.find(act.connection, person_id, lock=True)
            if ids_of(act.connection, people.c.id, people.c.id == person_id, *unused):
                erase.carry_out(act, Erasure(person_id=person_id, target="person", subject=person_id), "unused")
