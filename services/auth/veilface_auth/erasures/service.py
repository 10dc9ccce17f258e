from collections.abc import Sequence

from sqlalchemy import ColumnElement, Connection, select

from veilface import api
from veilface.errors import Problem
from veilface_auth.engines.service import find_engines
from veilface_auth.gallery import templates
from veilface_auth.keys.principal import Principal
from veilface_auth.people.service import engines_of, engines_to_change, find_person, photos_of
from veilface_auth.storage import replies
from veilface_auth.storage.ids import is_id, new_id, now
from veilface_auth.storage.tables import consents, erasures, people, photos


def erase_person(connection: Connection, principal: Principal, person_id: str) -> api.Receipt:
    try:
        find_person(connection, principal, person_id, lock=True)
    except Problem:
        # A caller whose first answer was lost still gets the receipt.
        if is_id(person_id) and (earlier := _find(connection, principal, erasures.c.person_id == person_id)):
            return earlier
        raise
    engine_ids = engines_to_change(connection, principal, person_id)
    receipt = _retire(connection, principal, engine_ids, photos_of(connection, person_id), person_id)
    connection.execute(photos.delete().where(photos.c.person_id == person_id))
    connection.execute(consents.delete().where(consents.c.person_id == person_id))
    connection.execute(people.delete().where(people.c.id == person_id))
    replies.forget_person(connection, person_id)
    return receipt


def erase_photo(connection: Connection, principal: Principal, person_id: str, photo_id: str) -> api.Receipt:
    find_person(connection, principal, person_id, lock=True)
    engine_ids = engines_to_change(connection, principal, person_id)
    if photo_id not in photos_of(connection, person_id):
        raise Problem("not_found", "This person has no such photo. GET /v1/people/{id} lists their photos.")
    receipt = _retire(connection, principal, engine_ids, [photo_id])
    connection.execute(photos.delete().where(photos.c.id == photo_id))
    return receipt


def withdraw(connection: Connection, principal: Principal, person_id: str, engine_id: str) -> api.Receipt:
    principal.require(None, [engine_id])
    find_person(connection, principal, person_id, lock=True)
    if engine_id not in engines_of(connection, person_id):
        raise Problem("not_found", "This person has not opted in to that engine.")
    receipt = _retire(connection, principal, [engine_id], photos_of(connection, person_id))
    connection.execute(consents.delete().where(consents.c.person_id == person_id, consents.c.engine_id == engine_id))
    return receipt


def read(connection: Connection, principal: Principal, erasure_id: str) -> api.Receipt:
    if is_id(erasure_id) and (receipt := _find(connection, principal, erasures.c.id == erasure_id)):
        return receipt
    raise Problem("not_found", "There is no such erasure. Only an admin and the key that asked for one can see it.")


def _retire(
    connection: Connection,
    principal: Principal,
    engine_ids: Sequence[str],
    photo_ids: Sequence[str],
    whole_person: str | None = None,
) -> api.Receipt:
    find_engines(connection, engine_ids, lock=True)
    erasure_id = new_id()
    row = {"id": erasure_id, "person_id": whole_person, "requested_by": principal.key_id, "requested_at": now()}
    connection.execute(erasures.insert(), row)
    retired = sum(templates.retire(connection, engine_id, photo_ids, erasure_id) for engine_id in engine_ids)
    if not retired:
        connection.execute(erasures.update().where(erasures.c.id == erasure_id).values(purged_at=now()))
    return read(connection, principal, erasure_id)


def _find(connection: Connection, principal: Principal, which: ColumnElement[bool]) -> api.Receipt | None:
    row = connection.execute(select(erasures).where(which)).first()
    if row is None or not (principal.is_admin or row.requested_by == principal.key_id):
        return None
    state = "unsearchable" if row.purged_at is None else "purged"
    return api.Receipt(id=row.id, state=state, requested_at=row.requested_at, purged_at=row.purged_at)
