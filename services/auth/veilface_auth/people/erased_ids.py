"""The external ids of those who were erased, as keyed hashes, so that no import brings them back."""

import hashlib
from collections.abc import Iterable
from unicodedata import normalize
from uuid import UUID

from sqlalchemy import Connection, select

from veilface.errors import Problem
from veilface_auth.acts import Act
from veilface_auth.model.entries import ErasedId
from veilface_auth.records import Records
from veilface_auth.storage.database import insert_new
from veilface_auth.storage.tables import dropped_ids, erased_ids

_BATCH = 10_000


def add(act: Act, tag: str) -> None:
    """From what the index of people holds, so that an erasure needs no key."""
    if insert_new(act.connection, erased_ids, id=_of(tag)):
        act.add_to_ledger(ErasedId(id=_of(tag)))


def drop(act: Act, tag: str, kept_id: str) -> None:
    """In a merge."""
    add(act, tag)
    insert_new(act.connection, dropped_ids, person_id=kept_id, id=_of(tag))


def hand_over(connection: Connection, former_id: str, kept_id: str) -> None:
    for hashed in connection.scalars(select(dropped_ids.c.id).filter_by(person_id=former_id)).all():
        insert_new(connection, dropped_ids, person_id=kept_id, id=hashed)


def heirs(connection: Connection, records: Records, external_ids: Iterable[str]) -> dict[str, str]:
    """For each that a merge dropped, the record that was kept, unless that has been erased since."""
    given = {_of(tag): external_id for external_id in external_ids for tag in records.every_tag(external_id)}
    found = connection.execute(select(dropped_ids).where(dropped_ids.c.id.in_(given)))
    return {given[row.id]: row.person_id for row in found}


def among(connection: Connection, records: Records, external_ids: Iterable[str | None]) -> set[str]:
    """In either Unicode spelling."""
    if connection.scalar(select(erased_ids.c.id).limit(1)) is None:
        return set()
    given = [
        (_of(tag), external_id)
        for external_id in filter(None, external_ids)
        for spelling in {external_id, normalize("NFC", external_id), normalize("NFD", external_id)}
        for tag in records.every_tag(spelling)
    ]
    found: set[str] = set()
    for start in range(0, len(given), _BATCH):
        these = erased_ids.c.id.in_([hashed for hashed, _ in given[start : start + _BATCH]])
        found.update(connection.scalars(select(erased_ids.c.id).where(these)))
    return {external_id for hashed, external_id in given if hashed in found}


def require_known(connection: Connection, records: Records) -> None:
    if not records.has_every_id_key(connection):
        raise Problem("unavailable", "The key that tells who was erased does not open. Run `veilface doctor`.")


def _of(tag: str) -> str:
    return str(UUID(bytes=hashlib.sha256(tag.encode()).digest()[:16]))
