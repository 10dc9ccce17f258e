"""Opt-ins, and each engine's count of them. The caller holds the engines' locks."""

from collections.abc import Sequence

from sqlalchemy import Connection

from veilface.ids import now
from veilface_auth.storage.tables import consents, engines


def grant(connection: Connection, person_ids: Sequence[str], engine_ids: Sequence[str]) -> None:
    moment = now()
    if rows := [{"person_id": p, "engine_id": e, "granted_at": moment} for p in person_ids for e in engine_ids]:
        connection.execute(consents.insert(), rows)
        _count(connection, engine_ids, len(person_ids))


def revoke(connection: Connection, person_id: str, engine_ids: Sequence[str]) -> None:
    """The person has opted in to each of them."""
    connection.execute(consents.delete().where(consents.c.person_id == person_id, consents.c.engine_id.in_(engine_ids)))
    _count(connection, engine_ids, -1)


def _count(connection: Connection, engine_ids: Sequence[str], change: int) -> None:
    connection.execute(engines.update().where(engines.c.id.in_(engine_ids)).values(people=engines.c.people + change))
