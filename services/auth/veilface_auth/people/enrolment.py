"""Registering people and adding their templates. Consent is written before the template, in one transaction."""

from collections.abc import Mapping, Sequence

from sqlalchemy import Connection, select
from sqlalchemy.exc import IntegrityError

from veilface import api
from veilface.ckks.ciphertexts import Ciphertexts, Kind
from veilface.ckks.packing import Shape
from veilface.errors import Problem
from veilface_auth.engines.service import find_engine, find_engines
from veilface_auth.gallery import templates
from veilface_auth.keys.principal import Principal
from veilface_auth.people.service import describe, engines_to_change, find_person, photos_of
from veilface_auth.storage.ids import new_id, now
from veilface_auth.storage.paging import AnyRow
from veilface_auth.storage.tables import consents, people, photos


def register(
    connection: Connection, principal: Principal, details: api.PersonDetails, encrypted: Mapping[str, bytes]
) -> api.Person:
    """`encrypted` has the template for each engine that the person opts in to."""
    engines = find_engines(connection, encrypted, lock=True)
    ((person_id, photo_id),) = _insert_people(connection, principal, [details], list(engines))
    _add_templates(connection, engines, encrypted, photo_id)
    return describe(connection, principal, [find_person(connection, principal, person_id)])[0]


def add_photo(
    connection: Connection, principal: Principal, person_id: str, encrypted: Mapping[str, bytes]
) -> api.Photo:
    find_person(connection, principal, person_id, lock=True)
    if set(engines_to_change(connection, principal, person_id)) != set(encrypted):
        raise Problem("conflict", "The person's opt-ins changed during this request. Send it again.")
    if len(photos_of(connection, person_id)) >= api.MAX_PHOTOS:
        raise Problem("conflict", f"A person can have {api.MAX_PHOTOS} photos. Remove one first.")
    engines = find_engines(connection, encrypted, lock=True)
    photo = api.Photo(id=new_id(), created_at=now())
    connection.execute(photos.insert(), photo.model_dump() | {"person_id": person_id})
    _add_templates(connection, engines, encrypted, photo.id)
    return photo


def import_people(
    connection: Connection,
    principal: Principal,
    engine_id: str,
    details: Sequence[api.PersonDetails],
    depth: int,
    pieces: Sequence[bytes],
) -> api.ImportResult:
    """`pieces` are the ciphertexts of blocks of this depth, which hold the people in order."""
    engine = find_engine(connection, engine_id, lock=True)
    places = Shape(engine.dimension, depth).places
    packed = Ciphertexts.join([Ciphertexts.parse(piece, engine.key_id, Kind.TEMPLATES) for piece in pieces])
    if len(packed) != depth * -(-len(details) // places):
        raise Problem("invalid_request", "The blocks do not fit the list of people.")
    new = _not_yet_registered(connection, details)
    created = dict(
        zip(new, _insert_people(connection, principal, [details[row] for row in new], [engine_id]), strict=True)
    )
    photo_ids = [created[row][1] if row in created else None for row in range(len(details))]
    for index, first in enumerate(range(0, len(details), places)):
        block = Ciphertexts(engine.key_id, Kind.TEMPLATES, packed.words[index * depth : (index + 1) * depth])
        templates.add(connection, engine_id, block, photo_ids[first : first + places])
    return api.ImportResult(
        items=[
            api.Imported(id=created[row][0], status="created")
            if row in created
            else api.Imported(id=None, status="exists")
            for row in range(len(details))
        ]
    )


def _not_yet_registered(connection: Connection, details: Sequence[api.PersonDetails]) -> list[int]:
    wanted = [person.external_id for person in details if person.external_id is not None]
    taken = set(connection.scalars(select(people.c.external_id).where(people.c.external_id.in_(wanted))))
    rows = []
    for row, person in enumerate(details):
        if person.external_id is None or person.external_id not in taken:
            taken.add(person.external_id)
            rows.append(row)
    return rows


def _insert_people(
    connection: Connection, principal: Principal, details: Sequence[api.PersonDetails], engine_ids: Sequence[str]
) -> list[tuple[str, str]]:
    """Each person's id, and their first photo's."""
    if not details:
        return []
    moment = now()
    ids = list(zip(sorted(new_id() for _ in details), sorted(new_id() for _ in details), strict=True))
    rows = [
        person.model_dump() | {"id": person_id, "registered_by": principal.key_id, "created_at": moment}
        for person, (person_id, _) in zip(details, ids, strict=True)
    ]
    try:
        connection.execute(people.insert(), rows)
    except IntegrityError:
        raise Problem(
            "conflict", "That `external_id` is already registered. Add a photo to that person instead."
        ) from None
    if opt_ins := [{"person_id": p, "engine_id": e, "granted_at": moment} for p, _ in ids for e in engine_ids]:
        connection.execute(consents.insert(), opt_ins)
    connection.execute(photos.insert(), [{"id": photo, "person_id": p, "created_at": moment} for p, photo in ids])
    return ids


def _add_templates(
    connection: Connection, engines: Mapping[str, AnyRow], encrypted: Mapping[str, bytes], photo_id: str
) -> None:
    for engine in engines.values():
        block = Ciphertexts.parse(encrypted[engine.id], engine.key_id, Kind.TEMPLATES, count=1)
        templates.add(connection, engine.id, block, [photo_id])
