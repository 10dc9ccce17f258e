from collections.abc import Callable, Sequence
from typing import Any

from sqlalchemy import Connection, Select, select, true

from veilface import api
from veilface.errors import Problem
from veilface.ids import is_id, new_id, now
from veilface_auth.engines.service import find_engines
from veilface_auth.gallery import templates
from veilface_auth.keys.principal import Principal
from veilface_auth.people import consents
from veilface_auth.people.service import engines_of, engines_to_change, find_person, photos_of
from veilface_auth.storage import replies
from veilface_auth.storage.tables import erasures, people, photos


def erase_person(connection: Connection, principal: Principal, person_id: str) -> api.Receipt:
    def erase() -> str:
        engine_ids = engines_to_change(connection, principal, person_id)
        erasure_id = _retire(connection, principal, person_id, "person", engine_ids, photos_of(connection, person_id))
        connection.execute(photos.delete().where(photos.c.person_id == person_id))
        consents.revoke(connection, person_id, engine_ids)
        connection.execute(people.delete().where(people.c.id == person_id))
        replies.forget_person(connection, person_id)
        return erasure_id

    return _once(connection, principal, person_id, "person", erase)


def erase_photo(connection: Connection, principal: Principal, person_id: str, photo_id: str) -> api.Receipt:
    target = f"photo {photo_id}"

    def erase() -> str:
        engine_ids = engines_to_change(connection, principal, person_id)
        if photo_id not in photos_of(connection, person_id):
            raise Problem("not_found", "This person has no such photo. GET /v1/people/{id} lists their photos.")
        erasure_id = _retire(connection, principal, person_id, target, engine_ids, [photo_id])
        connection.execute(photos.delete().where(photos.c.id == photo_id))
        return erasure_id

    return _once(connection, principal, person_id, target, erase)


def withdraw(connection: Connection, principal: Principal, person_id: str, engine_id: str) -> api.Receipt:
    principal.require(None, [engine_id])
    target = f"engine {engine_id}"

    def erase() -> str:
        if engine_id not in engines_of(connection, person_id):
            raise Problem("not_found", "This person has not opted in to that engine.")
        erasure_id = _retire(connection, principal, person_id, target, [engine_id], photos_of(connection, person_id))
        consents.revoke(connection, person_id, [engine_id])
        return erasure_id

    return _once(connection, principal, person_id, target, erase)


def read(connection: Connection, principal: Principal, erasure_id: str) -> api.Receipt:
    row = (
        connection.execute(_visible(principal).where(erasures.c.id == erasure_id)).first()
        if is_id(erasure_id)
        else None
    )
    if row is None:
        raise Problem("not_found", "There is no such erasure. Only an admin and the key that asked for one can see it.")
    # An earlier erasure may still hold templates that this one covers too, so wait for those as well.
    earlier = select(erasures.c.purged_at).where(erasures.c.person_id == row.person_id)
    if row.target != "person":
        earlier = earlier.where(erasures.c.requested_at <= row.requested_at)
    moments = connection.scalars(earlier).all()
    purged_at = None if None in moments else max(moments)
    state = "purged" if purged_at else "unsearchable"
    return api.Receipt(id=row.id, state=state, requested_at=row.requested_at, purged_at=purged_at)


def _once(
    connection: Connection, principal: Principal, person_id: str, target: str, erase: Callable[[], str]
) -> api.Receipt:
    """A caller whose first answer was lost still gets the receipt."""
    try:
        find_person(connection, principal, person_id, lock=True)
        return read(connection, principal, erase())
    except Problem as problem:
        if problem.code == "not_found" and is_id(person_id):
            theirs = _visible(principal).where(erasures.c.person_id == person_id).order_by(erasures.c.id.desc())
            for row in connection.execute(theirs).all():
                if row.target == target:
                    return read(connection, principal, row.id)
        raise


def _retire(
    connection: Connection,
    principal: Principal,
    person_id: str,
    target: str,
    engine_ids: Sequence[str],
    photo_ids: Sequence[str],
) -> str:
    find_engines(connection, engine_ids, lock=True)
    erasure_id = new_id()
    row = {"id": erasure_id, "person_id": person_id, "target": target}
    connection.execute(erasures.insert(), row | {"requested_by": principal.key_id, "requested_at": now()})
    retired = sum(templates.retire(connection, engine_id, photo_ids, erasure_id) for engine_id in engine_ids)
    if not retired:
        connection.execute(erasures.update().where(erasures.c.id == erasure_id).values(purged_at=now()))
    return erasure_id


def _visible(principal: Principal) -> Select[*tuple[Any, ...]]:
    return select(erasures).where(true() if principal.is_admin else erasures.c.requested_by == principal.key_id)
