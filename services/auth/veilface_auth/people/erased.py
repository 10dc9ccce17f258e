"""The record of each erasure, from its request to its purge."""

from sqlalchemy import ColumnElement, Connection, exists, select

from veilface.runtime.ids import now
from veilface_auth.model.entries import Erasure
from veilface_auth.storage.reading import has_any
from veilface_auth.storage.tables import erasures, ledger_outbox

_BATCH = 5000


def add(connection: Connection, erasure: Erasure, key_ids: list[str]) -> None:
    connection.execute(erasures.insert(), erasure.model_dump(include=set(erasures.c.keys())) | {"key_ids": key_ids})


def change(connection: Connection, erasure_id: str, **columns: object) -> None:
    connection.execute(erasures.update().where(erasures.c.id == erasure_id).values(columns))


def of(person_id: str | ColumnElement[str], *targets: str) -> ColumnElement[bool]:
    return (erasures.c.person_id == person_id) & erasures.c.target.in_(targets)


def lost_a_photo(connection: Connection, person_id: str) -> bool:
    return has_any(connection, erasures.c.person_id == person_id, erasures.c.target.startswith("photo "))


def nearly_purged(connection: Connection, only: str | None) -> list[str]:
    """Out of every block, and in keyvault's ledger."""
    unledgered = exists().where(ledger_outbox.c.id == erasures.c.id)
    ready = select(erasures.c.id).where(erasures.c.purged_at.is_(None), erasures.c.cleared_at.is_not(None), ~unledgered)
    return list(connection.scalars(ready.where(erasures.c.id == only) if only else ready.limit(_BATCH)))


def mark_purged(connection: Connection, erasure_ids: list[str]) -> None:
    these = erasures.update().where(erasures.c.id.in_(erasure_ids), erasures.c.purged_at.is_(None))
    connection.execute(these.values(purged_at=now()))
