"""Reading people. A key sees those who opted in to one of its engines, and those whom it registered."""

from collections import defaultdict
from collections.abc import Sequence
from typing import Any
from unicodedata import normalize

from sqlalchemy import Connection, Select, exists, or_, select

from veilface import api
from veilface.errors import Problem
from veilface.ids import is_id
from veilface_auth.keys.principal import Principal
from veilface_auth.storage.paging import AnyRow, Window
from veilface_auth.storage.tables import consents, people, photos, sealed_photos


def find_person(connection: Connection, principal: Principal, person_id: str, *, lock: bool = False) -> AnyRow:
    query = _visible(principal).where(people.c.id == person_id)
    row = connection.execute(query.with_for_update() if lock else query).first() if is_id(person_id) else None
    if row is None:
        raise Problem("not_found", "There is no such person. GET /v1/people?external_id= finds a person's id.")
    return row


def engines_to_change(connection: Connection, principal: Principal, person_id: str) -> list[str]:
    """A change to a person's photos or existence reaches all their engines, so the key must too."""
    engine_ids = engines_of(connection, person_id)
    if not all(map(principal.reaches, engine_ids)):
        raise Problem("forbidden", "This person is also in an engine that this key may not use. Ask an admin.")
    return engine_ids


def engines_of(connection: Connection, person_id: str) -> list[str]:
    return sorted(connection.scalars(select(consents.c.engine_id).where(consents.c.person_id == person_id)))


def photos_of(connection: Connection, person_id: str) -> list[str]:
    return list(connection.scalars(select(photos.c.id).where(photos.c.person_id == person_id)))


def page(connection: Connection, principal: Principal, external_id: str | None, window: Window) -> api.Page[api.Person]:
    query = _visible(principal)
    if external_id is not None:
        # An accent has two spellings, which look alike. The one that was sent comes first.
        spellings = dict.fromkeys([external_id, normalize("NFC", external_id), normalize("NFD", external_id)])
        queries = [query.where(people.c.external_id == spelling) for spelling in spellings]
        query = next((query for query in queries[:-1] if connection.execute(query).first()), queries[-1])
    rows, cursor = window.fetch(connection, query, people.c.id)
    return api.Page[api.Person](items=describe(connection, principal, rows), next_cursor=cursor)


def describe(connection: Connection, principal: Principal, rows: Sequence[AnyRow]) -> list[api.Person]:
    ids = [row.id for row in rows]
    engines: dict[str, list[str]] = defaultdict(list)
    for consent in connection.execute(select(consents).where(consents.c.person_id.in_(ids))):
        if principal.reaches(consent.engine_id):
            engines[consent.person_id].append(consent.engine_id)
    records: dict[str, list[api.Photo]] = defaultdict(list)
    stored = exists().where(sealed_photos.c.photo_id == photos.c.id).label("stored")
    for photo in connection.execute(select(photos, stored).where(photos.c.person_id.in_(ids)).order_by(photos.c.id)):
        records[photo.person_id].append(api.Photo.model_validate(photo, from_attributes=True))
    return [
        api.Person.model_validate(row._asdict() | {"engines": sorted(engines[row.id]), "photos": records[row.id]})
        for row in rows
    ]


def _visible(principal: Principal) -> Select[*tuple[Any, ...]]:
    if principal.is_admin:
        return select(people)
    opted_in = exists().where(consents.c.person_id == people.c.id, consents.c.engine_id.in_(principal.engines))
    return select(people).where(or_(opted_in, people.c.registered_by == principal.key_id))
