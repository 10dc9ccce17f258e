from collections.abc import Iterable, Mapping
from unicodedata import normalize

from sqlalchemy import Connection, bindparam, select
from sqlalchemy.exc import IntegrityError

from veilface import api
from veilface.errors import Problem
from veilface.runtime.ids import now
from veilface_auth.acts import Act
from veilface_auth.model.rows import Person
from veilface_auth.people import details, erased_ids
from veilface_auth.records import Records
from veilface_auth.storage import replies
from veilface_auth.storage.reading import read_first
from veilface_auth.storage.tables import people
from veilface_auth.storage.writing import insert_many

_BY_ID = select(people).where(people.c.id == bindparam("id"))
_TAKEN = "That `external_id` is already registered. Add a photo to that person instead."


def find(connection: Connection, person_id: str, *, lock: bool = False) -> Person | None:
    """By their real id."""
    return read_first(connection, Person, _BY_ID.with_for_update() if lock else _BY_ID, id=person_id)


def with_external_ids(connection: Connection, records: Records, external_ids: Iterable[str | None]) -> dict[str, str]:
    """The id of each that is registered."""
    forms = {tag: external_id for external_id, tag in records.tags(external_ids).items()}
    found = connection.execute(select(people.c.external_id, people.c.id).where(people.c.external_id.in_(forms)))
    return {forms[stored]: person_id for stored, person_id in found}


def with_spellings(connection: Connection, records: Records, external_id: str) -> list[str]:
    """An accent has two spellings, which look alike. Whoever has the one that was sent comes first."""
    spellings = dict.fromkeys([external_id, *(normalize(form, external_id) for form in ("NFC", "NFD"))])
    found = with_external_ids(connection, records, spellings)
    return [found[spelling] for spelling in spellings if spelling in found]


def require_unregistered(connection: Connection, records: Records, external_id: str | None) -> None:
    if with_external_ids(connection, records, [external_id]):
        raise Problem("conflict", _TAKEN)


def add(act: Act, newcomers: Mapping[str, api.PersonDetails]) -> None:
    key, common = act.records.writing_key(act.connection), {"registered_by": act.principal.key_id, "created_at": now()}
    columns = details.columns(act.records, key, newcomers)
    try:
        insert_many(act.connection, people, common | details.UNSEALED, id=list(newcomers), **columns)
    except IntegrityError:
        raise Problem("conflict", _TAKEN) from None


def rewrite(connection: Connection, records: Records, told: Mapping[str, api.PersonDetails]) -> None:
    """Under the present keys."""
    if told:
        key = records.writing_key(connection)
        columns = details.columns(records, key, told) | {"which": list[object](told)}
        rows = [details.UNSEALED | dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)]
        try:
            connection.execute(people.update().where(people.c.id == bindparam("which")), rows)
        except IntegrityError:
            raise Problem("conflict", _TAKEN) from None


def remove(act: Act, person_id: str) -> None:
    if tag := act.connection.scalar(people.delete().where(people.c.id == person_id).returning(people.c.external_id)):
        erased_ids.add(act, tag)
    replies.forget_person(act.connection, person_id)
