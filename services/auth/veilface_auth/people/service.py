"""Reading people. An engine's key sees those who opted in to one of its engines, and those whom it registered."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from datetime import datetime
from typing import Any
from unicodedata import normalize

from sqlalchemy import ColumnElement, Connection, Select, and_, exists, false, or_, select

from veilface import api
from veilface.errors import Problem
from veilface.runtime.ids import is_id
from veilface_auth.consents import lapses, store
from veilface_auth.encryption.records import Records
from veilface_auth.engines.service import find_engines, policy_of
from veilface_auth.keys.principal import Principal
from veilface_auth.keys.pseudonyms import Mask
from veilface_auth.people import details
from veilface_auth.storage.paging import AnyRow, Window
from veilface_auth.storage.tables import consents, erasures, people, photos, sealed_photos


class PeopleWindow(Window):
    external_id: api.Text | None = None
    engine: api.EngineId | None = None


def find_person(connection: Connection, principal: Principal, person_id: str, *, lock: bool = False) -> AnyRow:
    """By any id that the caller knows them by. The row has the real one."""
    query = _visible(principal).where(people.c.id.in_(principal.meanings(person_id)))
    row = connection.execute(query.with_for_update() if lock else query).first()
    if row is None:
        raise Problem("not_found", "There is no such person. GET /v1/people?external_id= finds a person's id.")
    return row


def find_photo(connection: Connection, principal: Principal, person_id: str, photo_id: str) -> str:
    if not (found := set(principal.meanings(photo_id)) & set(photos_of(connection, person_id))):
        raise Problem("not_found", "This person has no such photo. GET /v1/people/{id} lists their photos.")
    return found.pop()


def engines_to_change(connection: Connection, principal: Principal, person_id: str) -> list[str]:
    """A change to a person's photos or existence reaches all their engines, so the key must too."""
    engine_ids = engines_of(connection, person_id)
    if not all(map(principal.reaches, engine_ids)):
        raise Problem("forbidden", "This person is also in an engine that this key may not use. Ask an admin.")
    return engine_ids


def engines_for_photos(connection: Connection, principal: Principal, person_id: str) -> list[str]:
    """A face that a former engine could add would pass as this person wherever they opt in next."""
    if not is_open_to(connection, principal, person_id):
        raise Problem("forbidden", "This person has left this key's engines, so it can no longer change their photos.")
    return engines_to_change(connection, principal, person_id)


def engines_of(connection: Connection, person_id: str) -> list[str]:
    """With any whose consent has ended, but which still has their templates."""
    return sorted(connection.scalars(select(consents.c.engine_id).where(consents.c.person_id == person_id)))


def engines_to_renew(connection: Connection, person_id: str) -> list[str]:
    """Those that they are in, or have lapsed from."""
    return sorted({*engines_of(connection, person_id), *lapses.renewable(connection, person_id)})


def photos_of(connection: Connection, person_id: str) -> list[str]:
    return list(connection.scalars(select(photos.c.id).where(photos.c.person_id == person_id)))


def kept_photos_of(connection: Connection, person_id: str) -> list[str]:
    return sorted(connection.scalars(select(photos.c.id).join(sealed_photos).where(photos.c.person_id == person_id)))


def with_external_ids(connection: Connection, records: Records, external_ids: Iterable[str]) -> dict[str, str]:
    """The id of each that is registered."""
    forms = {records.tag(external_id): external_id for external_id in external_ids}
    found = connection.execute(select(people.c.external_id, people.c.id).where(people.c.external_id.in_(forms)))
    return {forms[stored]: person_id for stored, person_id in found}


def is_open_to(connection: Connection, principal: Principal, person_id: str) -> bool:
    """Whether the caller may still read their photos. Once they leave, the key that registered them can only erase."""
    if principal.sees_all:
        return True
    allowed = or_(_opted_in(principal.engines), _in_care_of(principal))
    return bool(connection.scalar(select(exists().where(people.c.id == person_id, allowed))))


def page(connection: Connection, records: Records, principal: Principal, window: PeopleWindow) -> api.Page[api.Person]:
    query, mask = _visible(principal), principal.mask()
    if window.engine is not None:
        principal.require(None, [window.engine])
        query = query.where(_opted_in([window.engine]))
    if window.external_id is not None:
        # An accent has two spellings, which look alike. The one that was sent comes first.
        spellings = [window.external_id, *(normalize(form, window.external_id) for form in ("NFC", "NFD"))]
        query = query.where(people.c.id.in_(with_external_ids(connection, records, spellings).values()))
        found = describe(connection, records, principal, connection.execute(query).all())
        told = [person for spelling in spellings for person in found if person.external_id == spelling]
        return api.Page[api.Person](items=told[:1], next_cursor=None)
    if window.cursor and is_id(window.cursor):
        window = window.model_copy(update={"cursor": mask.reveal(window.cursor)})
    rows, cursor = window.fetch(connection, query, people.c.id)
    return api.Page[api.Person](
        items=describe(connection, records, principal, rows), next_cursor=cursor and mask.hide(cursor)
    )


def describe(
    connection: Connection, records: Records, principal: Principal, rows: Sequence[AnyRow]
) -> list[api.Person]:
    ids = [row.id for row in rows]
    given = store.with_terms().where(consents.c.person_id.in_(ids)).order_by(consents.c.engine_id)
    reached = [row for row in connection.execute(given) if principal.reaches(row.engine_id)]
    engines = find_engines(connection, {row.engine_id for row in reached})
    masks = {name: Mask.of(engine) for name, engine in engines.items()}
    policies = {name: policy_of(engine).release for name, engine in engines.items()}
    agreed: dict[str, list[api.Consent]] = defaultdict(list)
    for consent in reached:
        agreed[consent.person_id].append(store.describe(consent, masks[consent.engine_id]))
    taken: dict[str, list[AnyRow]] = defaultdict(list)
    stored = exists().where(sealed_photos.c.photo_id == photos.c.id).label("stored")
    for photo in connection.execute(select(photos, stored).where(photos.c.person_id.in_(ids)).order_by(photos.c.id)):
        taken[photo.person_id].append(photo)
    in_full = set(
        ids
        if principal.sees_all
        else connection.scalars(select(people.c.id).where(people.c.id.in_(ids), _in_care_of(principal)))
    )

    erased_on = lapses.erasure_dates(connection, ids) if principal.sees_all else {}

    def one(row: AnyRow) -> api.Person:
        engine_ids = [consent.engine for consent in agreed[row.id]]
        mask = principal.mask(engine_ids)
        allowed = [name for c in agreed[row.id] for name in details.allowed(c.release, policies[c.engine])]
        release = details.EVERYTHING if row.id in in_full else allowed
        return api.Person(
            id=mask.hide(row.id),
            **details.released(details.read(records, row), release),
            engines=engine_ids,
            consents=[_with_blurred_times(mask, consent) for consent in agreed[row.id]],
            photos=[
                api.Photo(id=mask.hide(p.id), stored=p.stored, created_at=blurred(mask, p.created_at))
                for p in (taken[row.id] if engine_ids or row.id in in_full else ())
            ],
            created_at=blurred(mask, row.created_at),
            erases_at=erased_on.get(row.id),
        )

    return [one(row) for row in rows]


def blurred(mask: Mask, moment: datetime) -> datetime:
    """An exact time would link two pseudonyms as well as an id would."""
    return moment.replace(hour=0, minute=0, second=0, microsecond=0) if mask.key else moment


def _with_blurred_times(mask: Mask, consent: api.Consent) -> api.Consent:
    times = {name: getattr(consent, name) for name in ("granted_at", "expires_at", "last_used_at")}
    return consent.model_copy(update={name: moment and blurred(mask, moment) for name, moment in times.items()})


def _opted_in(engine_ids: Iterable[str]) -> ColumnElement[bool]:
    return exists().where(consents.c.person_id == people.c.id, consents.c.engine_id.in_(engine_ids), store.in_force())


def _in_care_of(principal: Principal) -> ColumnElement[bool]:
    """The key that registered a person knows their details anyway. It is told them until they leave its engines."""
    targets = [f"engine {engine_id}" for engine_id in principal.engines]
    withdrew = exists().where(erasures.c.person_id == people.c.id, erasures.c.target.in_(targets))
    ended = exists().where(consents.c.person_id == people.c.id, consents.c.engine_id.in_(principal.engines))
    return and_(people.c.registered_by == principal.key_id, or_(_opted_in(principal.engines), ~withdrew & ~ended))


def _visible(principal: Principal) -> Select[*tuple[Any, ...]]:
    if principal.is_admin:
        return select(people)
    if principal.is_person or principal.is_invited:
        return select(people).where(people.c.id == principal.person_id if principal.person_id else false())
    return select(people).where(or_(_opted_in(principal.engines), people.c.registered_by == principal.key_id))
