"""Consents that ended by themselves. For a while, a renewal needs no new photo."""

from collections.abc import Sequence
from datetime import datetime, timedelta

from sqlalchemy import ColumnElement, Connection, exists, select

from veilface.runtime.ids import now
from veilface_auth.consents import store
from veilface_auth.storage.paging import AnyRow
from veilface_auth.storage.tables import consents, lapses

GRACE = timedelta(days=30)


def note(connection: Connection, consent: AnyRow) -> None:
    """Once it is out of force. `consent` has its terms."""
    person_id, engine_id = consent.person_id, consent.engine_id
    forget(connection, person_id, engine_id)
    elsewhere = connection.scalar(select(exists().where(consents.c.person_id == person_id, store.in_force())))
    row = {"person_id": person_id, "engine_id": engine_id, "lapsed_at": now(), "is_last": not elsewhere}
    row |= {"release": store.terms_of(consent)["release"]}
    connection.execute(lapses.insert(), row)


def forget(connection: Connection, person_id: str, engine_id: str) -> list[str] | None:
    """For a new consent, after which no lapse is the person's last. Gives what the lapsed one released."""
    connection.execute(lapses.update().where(lapses.c.person_id == person_id).values(is_last=False))
    release: list[str] | None = connection.scalar(
        lapses.delete().where(this(person_id, engine_id)).returning(lapses.c.release)
    )
    return release


def renewable(connection: Connection, person_id: str) -> list[str]:
    return list(connection.scalars(select(lapses.c.engine_id).where(lapses.c.person_id == person_id)))


def erasure_dates(connection: Connection, person_ids: Sequence[str]) -> dict[str, datetime]:
    """The soonest: a restore puts them off."""
    rows = connection.execute(select(lapses).where(lapses.c.person_id.in_(person_ids), lapses.c.is_last))
    return {row.person_id: row.lapsed_at + GRACE for row in rows}


def this(person_id: str, engine_id: str) -> ColumnElement[bool]:
    return (lapses.c.person_id == person_id) & (lapses.c.engine_id == engine_id)
