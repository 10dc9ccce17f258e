"""Consents that ended by themselves. For a while, a renewal needs no new photo."""

from collections.abc import Sequence
from datetime import datetime, timedelta

from sqlalchemy import ColumnElement, Connection, select

from veilface.runtime.ids import now
from veilface_auth.consents import grants, holds
from veilface_auth.model.rows import Consent
from veilface_auth.storage.reading import has_any, ids_of
from veilface_auth.storage.tables import consents, engines, lapses

GRACE = timedelta(days=30)


def note(connection: Connection, consent: Consent) -> None:
    """Once it is out of force."""
    person_id, engine_id = consent.person_id, consent.engine_id
    forget(connection, person_id, engine_id)
    elsewhere = has_any(connection, consents.c.person_id == person_id, grants.in_force())
    row = {"person_id": person_id, "engine_id": engine_id, "lapsed_at": now(), "is_last": not elsewhere}
    connection.execute(lapses.insert(), row | {"release": consent.agreed.release})


def forget(connection: Connection, person_id: str, engine_id: str) -> list[str] | None:
    """For a new consent, after which no lapse is the person's last. Gives what the lapsed one released."""
    connection.execute(lapses.update().where(lapses.c.person_id == person_id).values(is_last=False))
    release: list[str] | None = connection.scalar(
        lapses.delete().where(this(person_id, engine_id)).returning(lapses.c.release)
    )
    return release


def renewable(connection: Connection, person_id: str) -> list[str]:
    """The engines that they are in, are held at, or have lapsed from."""
    held = [hold.engine_id for hold in holds.of_people(connection, [person_id]) if hold.state == "waiting"]
    present = lapses.c.engine_id == engines.c.id, engines.c.deleted_at.is_(None)
    lapsed = ids_of(connection, lapses.c.engine_id, lapses.c.person_id == person_id, *present)
    return sorted({*grants.engines_of(connection, person_id), *held, *lapsed})


def older_than(connection: Connection, cutoff: datetime, limit: int) -> Sequence[tuple[str, str]]:
    query = select(lapses.c.person_id, lapses.c.engine_id).where(lapses.c.lapsed_at < cutoff)
    return connection.execute(query.limit(limit)).all()


def expire(connection: Connection, person_id: str, engine_id: str, cutoff: datetime) -> bool | None:
    """Whether it was the person's last. None if it has been renewed."""
    overdue = lapses.delete().where(this(person_id, engine_id), lapses.c.lapsed_at < cutoff)
    return connection.execute(overdue.returning(lapses.c.is_last)).scalar_one_or_none()


def erasure_dates(connection: Connection, person_ids: Sequence[str]) -> dict[str, datetime]:
    """The soonest: a restore puts them off."""
    rows = connection.execute(select(lapses).where(lapses.c.person_id.in_(person_ids), lapses.c.is_last))
    return {row.person_id: row.lapsed_at + GRACE for row in rows}


def this(person_id: str, engine_id: str) -> ColumnElement[bool]:
    return (lapses.c.person_id == person_id) & (lapses.c.engine_id == engine_id)
