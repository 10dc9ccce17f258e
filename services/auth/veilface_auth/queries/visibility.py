"""Whom a caller may see and change. A key sees those who opted in to one of its engines, and whom it registered."""

from collections.abc import Iterable

from sqlalchemy import ColumnElement, Connection, and_, exists, false, or_, select

from veilface.errors import Problem
from veilface.runtime.ids import is_id
from veilface_auth.consents import grants, lapses
from veilface_auth.engines import directory
from veilface_auth.model.engine import Engine
from veilface_auth.model.principal import Principal
from veilface_auth.model.rows import Person
from veilface_auth.people import erased, photos
from veilface_auth.storage.reading import AnySelect, has_any, ids_of, read_first
from veilface_auth.storage.tables import consents, people


def visible(principal: Principal) -> AnySelect:
    if principal.is_admin:
        return select(people)
    if principal.is_person or principal.is_invited:
        return select(people).where(people.c.id == principal.person_id if principal.person_id else false())
    return select(people).where(or_(opted_in(principal.engines), people.c.registered_by == principal.key_id))


def opted_in(engine_ids: Iterable[str]) -> ColumnElement[bool]:
    return exists().where(consents.c.person_id == people.c.id, consents.c.engine_id.in_(engine_ids), grants.in_force())


def in_care_of(principal: Principal) -> ColumnElement[bool]:
    """The key that registered a person knows their details anyway. It is told them until they leave its engines."""
    withdrew = exists().where(erased.of(people.c.id, *(f"engine {engine_id}" for engine_id in principal.engines)))
    ended = exists().where(consents.c.person_id == people.c.id, consents.c.engine_id.in_(principal.engines))
    return and_(people.c.registered_by == principal.key_id, or_(opted_in(principal.engines), ~withdrew & ~ended))


def find_person(connection: Connection, principal: Principal, given: str, *, lock: bool = False) -> Person:
    """By any id that the caller knows them by. The record has the real one."""
    query = visible(principal).where(people.c.id.in_(principal.meanings(given)))
    if (person := read_first(connection, Person, query.with_for_update() if lock else query)) is None:
        raise Problem("not_found", "There is no such person. GET /v1/people?external_id= finds a person's id.")
    return person


def find_photo(connection: Connection, principal: Principal, person_id: str, given: str) -> str:
    if not (found := set(principal.meanings(given)).intersection(photos.ids(connection, person_id))):
        raise Problem("not_found", "This person has no such photo. GET /v1/people/{id} lists their photos.")
    return found.pop()


def find_member(connection: Connection, engine: Engine, given: str) -> str:
    """The real id of someone whose consent to this engine is in force."""
    meant = consents.c.person_id.in_([given, engine.pseudonyms.reveal(given)] if is_id(given) else [])
    if found := ids_of(connection, consents.c.person_id, meant, consents.c.engine_id == engine.id, grants.in_force()):
        return found[0]
    raise Problem("not_found", f"No person with that `person_id` has opted in to engine {engine.id}.")


def is_open_to(connection: Connection, principal: Principal, person_id: str) -> bool:
    """Whether the caller may still read their photos. Once they leave, the key that registered them can only erase."""
    allowed = or_(opted_in(principal.engines), in_care_of(principal))
    return principal.sees_all or has_any(connection, people.c.id == person_id, allowed)


def engines_to_change(connection: Connection, principal: Principal, person_id: str) -> list[str]:
    """A change to a person's photos or existence reaches all their engines, so the key must too."""
    engine_ids = grants.engines_of(connection, person_id)
    if not all(map(principal.reaches, engine_ids)):
        raise Problem("forbidden", "This person is also in an engine that this key may not use. Ask an admin.")
    return engine_ids


def engines_for_photos(connection: Connection, principal: Principal, person_id: str) -> list[str]:
    """A face that a former engine could add would pass as this person wherever they opt in next."""
    if not is_open_to(connection, principal, person_id):
        raise Problem("forbidden", "This person has left this key's engines, so it can no longer change their photos.")
    return engines_to_change(connection, principal, person_id)


def engine_to_join(
    connection: Connection, principal: Principal, person_id: str, engine_id: str, *, lock: bool = False
) -> Engine:
    if principal.is_person and engine_id not in (*principal.engines, *lapses.renewable(connection, person_id)):
        raise Problem("forbidden", "This token does not offer that engine. An admin can make one that does.")
    return directory.find(connection, engine_id, lock=lock)
