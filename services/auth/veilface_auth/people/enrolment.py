"""Registering people and adding their templates. Consent is written before the template, in one transaction."""

from collections.abc import Mapping, Sequence

from sqlalchemy import Connection, exists, select
from sqlalchemy.exc import IntegrityError

from veilface import api
from veilface.ckks.ciphertexts import Ciphertexts, Kind
from veilface.ckks.packing import Shape
from veilface.errors import Problem
from veilface.ids import new_id, now
from veilface_auth.engines.service import find_engine, find_engines
from veilface_auth.gallery import templates
from veilface_auth.keys.principal import Principal
from veilface_auth.people.consents import grant
from veilface_auth.people.photos import Sample, keep
from veilface_auth.people.service import describe, engines_to_change, find_person, photos_of
from veilface_auth.storage.paging import AnyRow
from veilface_auth.storage.tables import consents, people, photos


def register(
    connection: Connection,
    principal: Principal,
    details: api.PersonDetails,
    sample: Sample,
    notices: Sequence[api.Notice] = (),
) -> api.NewPerson:
    """The person opts in to each engine that the sample has a template for."""
    engines = find_engines(connection, sample.templates, lock=True)
    _insert_people(connection, principal, [details], [(sample.person_id, sample.photo_id)], list(engines))
    _add_sample(connection, engines, sample)
    (person,) = describe(connection, principal, [find_person(connection, principal, sample.person_id)])
    return api.NewPerson(**dict(person), notices=[*notices, api.ONLY_ONE_PHOTO])


def add_photo(
    connection: Connection, principal: Principal, sample: Sample, notices: Sequence[api.Notice] = ()
) -> api.NewPhoto:
    find_person(connection, principal, sample.person_id, lock=True)
    if set(engines_to_change(connection, principal, sample.person_id)) != set(sample.templates):
        raise Problem("conflict", "The person's opt-ins changed during this request. Send it again.")
    if (count := len(photos_of(connection, sample.person_id))) >= api.MAX_PHOTOS:
        raise Problem("conflict", f"A person can have {api.MAX_PHOTOS} photos. Remove one first.")
    engines = find_engines(connection, sample.templates, lock=True)
    photo = api.Photo(id=sample.photo_id, stored=bool(sample.sealed_photo), created_at=now())
    connection.execute(photos.insert(), photo.model_dump(exclude={"stored"}) | {"person_id": sample.person_id})
    _add_sample(connection, engines, sample)
    if count + 1 == api.MAX_PHOTOS:
        notices = [notice for notice in notices if notice.code != api.ONLY_ONE_PHOTO.code]
    return api.NewPhoto(**dict(photo), notices=[*notices, *([] if count else [api.ONLY_ONE_PHOTO])])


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
    statuses = _statuses(connection, engine_id, details)
    new = [row for row, status in enumerate(statuses) if status == "created"]
    ids = list(zip(sorted(new_id() for _ in new), sorted(new_id() for _ in new), strict=True))
    _insert_people(connection, principal, [details[row] for row in new], ids, [engine_id])
    created = dict(zip(new, ids, strict=True))
    photo_ids = [created[row][1] if row in created else None for row in range(len(details))]
    for index, first in enumerate(range(0, len(details), places)):
        block = Ciphertexts(engine.key_id, Kind.TEMPLATES, packed.words[index * depth : (index + 1) * depth])
        templates.add(connection, engine_id, block, photo_ids[first : first + places])
    return api.ImportResult(
        items=[api.Imported(id=created[row][0] if row in created else None, status=s) for row, s in enumerate(statuses)]
    )


def _statuses(connection: Connection, engine_id: str, details: Sequence[api.PersonDetails]) -> list[str]:
    wanted = [person.external_id for person in details if person.external_id is not None]
    opted_in = exists().where(consents.c.person_id == people.c.id, consents.c.engine_id == engine_id)
    registered = connection.execute(select(people.c.external_id, opted_in).where(people.c.external_id.in_(wanted)))
    known = {external_id: "exists" if here else "elsewhere" for external_id, here in registered}
    statuses = []
    for person in details:
        statuses.append(known.get(person.external_id, "created"))
        if person.external_id is not None:
            known.setdefault(person.external_id, "exists")
    return statuses


def _insert_people(
    connection: Connection,
    principal: Principal,
    details: Sequence[api.PersonDetails],
    ids: Sequence[tuple[str, str]],
    engine_ids: Sequence[str],
) -> None:
    """`ids` has each person's, and their first photo's."""
    if not details:
        return
    moment = now()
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
    grant(connection, [person_id for person_id, _ in ids], engine_ids)
    connection.execute(photos.insert(), [{"id": photo, "person_id": p, "created_at": moment} for p, photo in ids])


def _add_sample(connection: Connection, engines: Mapping[str, AnyRow], sample: Sample) -> None:
    keep(connection, sample)
    for engine in engines.values():
        block = Ciphertexts.parse(sample.templates[engine.id], engine.key_id, Kind.TEMPLATES, count=1)
        templates.add(connection, engine.id, block, [sample.photo_id])
