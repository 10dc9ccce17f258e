"""The record of each erasure, from its request to its purge."""

from collections.abc import Collection, Iterable

from sqlalchemy import ColumnElement, Connection, exists, select

from veilface.runtime.ids import now
from veilface_auth.model.entries import Erasure
from veilface_auth.storage import former_ids
from veilface_auth.storage.database import insert_new
from veilface_auth.storage.reading import has_any
from veilface_auth.storage.tables import departures, erasures, ledger_outbox

_BATCH = 5000
_UNLEDGERED = exists().where(ledger_outbox.c.id == erasures.c.id)
_NEARLY_PURGED = (
    select(erasures.c.id)
    .where(erasures.c.purged_at.is_(None), erasures.c.cleared_at.is_not(None), ~_UNLEDGERED)
    .limit(_BATCH)
)


def add(connection: Connection, erasure: Erasure, key_ids: list[str]) -> None:
    add_all(connection, [erasure], key_ids)


def add_all(connection: Connection, asked: Iterable[Erasure], key_ids: list[str]) -> None:
    columns = set(erasures.c.keys())
    connection.execute(erasures.insert(), [each.model_dump(include=columns) | {"key_ids": key_ids} for each in asked])


def change(connection: Connection, erasure_id: str, **columns: object) -> None:
    connection.execute(erasures.update().where(erasures.c.id == erasure_id).values(columns))


def of(person_id: str | ColumnElement[str], *targets: str) -> ColumnElement[bool]:
    return (erasures.c.person_id == person_id) & erasures.c.target.in_(targets)


def lost_a_photo(connection: Connection, person_id: str) -> bool:
    theirs = erasures.c.person_id.in_(former_ids.with_former(connection, [person_id]))
    return has_any(connection, theirs, erasures.c.target.startswith("photo "))


def has_left(person_id: str | ColumnElement[str], engine_ids: Collection[str]) -> ColumnElement[bool]:
    """Any of these engines, ever."""
    withdrew = exists().where(of(person_id, *(f"engine {engine_id}" for engine_id in engine_ids)))
    return withdrew | exists().where(departures.c.person_id == person_id, departures.c.engine_id.in_(engine_ids))


def hand_over(connection: Connection, former_id: str, person_id: str) -> None:
    """That a record had left an engine stays true of the one that it is merged into."""
    withdrawals = select(erasures.c.id, erasures.c.target).filter_by(person_id=former_id)
    left = [
        (row.id, row.target.partition(" ")[2])
        for row in connection.execute(withdrawals)
        if row.target.startswith("engine ")
    ]
    departed = connection.execute(select(departures).filter_by(person_id=former_id))
    left += [(row.erasure_id, row.engine_id) for row in departed]
    for erasure_id, engine_id in left:
        insert_new(connection, departures, person_id=person_id, erasure_id=erasure_id, engine_id=engine_id)


def nearly_purged(connection: Connection, only: str | None) -> list[str]:
    """Out of every block, and in keyvault's ledger."""
    return list(connection.scalars(_NEARLY_PURGED.where(erasures.c.id == only) if only else _NEARLY_PURGED))


def mark_purged(connection: Connection, erasure_ids: list[str]) -> None:
    these = erasures.update().where(erasures.c.id.in_(erasure_ids), erasures.c.purged_at.is_(None))
    connection.execute(these.values(purged_at=now()))
