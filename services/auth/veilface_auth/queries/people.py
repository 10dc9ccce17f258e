"""People, as each caller is told of them."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from datetime import datetime

from pydantic import Field
from sqlalchemy import Connection, bindparam

from veilface import api
from veilface.runtime.ids import is_id
from veilface_auth.consents import grants, holds, lapses
from veilface_auth.engines import directory
from veilface_auth.model.principal import Principal
from veilface_auth.model.pseudonyms import Pseudonyms
from veilface_auth.model.rows import EVERYTHING, Consent, Person
from veilface_auth.people import access, details, photos, roster
from veilface_auth.queries import visibility
from veilface_auth.records import Records
from veilface_auth.storage import tables
from veilface_auth.storage.paging import Window
from veilface_auth.storage.reading import read_all
from veilface_auth.storage.tables import consents, people, templates

_OWNERS = grants.WITH_TERMS.add_columns(templates.c.serial, grants.in_force().label("in_force")).where(
    consents.c.engine_id == bindparam("engine_id"),
    consents.c.person_id == tables.photos.c.person_id,
    tables.photos.c.id == templates.c.photo_id,
    templates.c.engine_id == bindparam("engine_id"),
    templates.c.serial.in_(bindparam("serials", expanding=True)),
)


class PeopleWindow(Window):
    id: api.Text | None = Field(None, description="An admin may also give any engine's pseudonym, as on a receipt.")
    external_id: api.Text | None = None
    engine: api.EngineId | None = None


def page(connection: Connection, records: Records, principal: Principal, window: PeopleWindow) -> api.Page[api.Person]:
    query, pseudonyms = visibility.visible(principal), principal.pseudonyms_in()
    if window.id is not None:
        known = directory.every_pseudonyms(connection) if principal.is_admin and is_id(window.id) else []
        meant = [*principal.meanings(window.id), *(each.reveal(window.id) for each in known)]
        query = query.where(people.c.id.in_(meant))
    if window.engine is not None:
        query = query.where(visibility.opted_in([window.engine]))
    if window.external_id is not None:
        having = roster.with_spellings(connection, records, window.external_id)
        rows = sorted(
            read_all(connection, Person, query.where(people.c.id.in_(having))), key=lambda p: having.index(p.id)
        )
        told = [person for person in describe(connection, records, principal, rows) if person.external_id]
        return api.Page(items=told[:1], next_cursor=None)
    if window.cursor and is_id(window.cursor):
        window = window.model_copy(update={"cursor": pseudonyms.reveal(window.cursor)})
    found = window.fetch(connection, Person, query, people.c.id)
    cursor = found.next_cursor and pseudonyms.hide(found.next_cursor)
    return api.Page(items=describe(connection, records, principal, found.items), next_cursor=cursor)


def read(connection: Connection, records: Records, principal: Principal, given: str) -> api.Person:
    return describe(connection, records, principal, [visibility.find_person(connection, principal, given)])[0]


def owners(
    connection: Connection, engine_id: str, serials: Iterable[int], *, lapsed_too: bool = False
) -> dict[int, Consent]:
    """The consent behind each template, where one is in force."""
    rows = connection.execute(_OWNERS, {"engine_id": engine_id, "serials": list(serials)})
    return {row.serial: Consent(**row._asdict()) for row in rows if lapsed_too or row.in_force}


def describe(
    connection: Connection, records: Records, principal: Principal, found: Sequence[Person]
) -> list[api.Person]:
    ids, given, taken = [person.id for person in found], defaultdict(list), defaultdict(list)
    theirs = grants.WITH_TERMS.where(grants.in_force(), consents.c.person_id.in_(ids))
    for consent in read_all(connection, Consent, theirs.order_by(consents.c.engine_id)):
        if principal.reaches(consent.engine_id):
            given[consent.person_id].append(consent)
    for photo in photos.of_people(connection, ids):
        taken[photo.person_id].append(photo)
    is_operator = principal.sees_all or principal.is_tenant
    held = (
        [hold for hold in holds.of_people(connection, ids) if principal.reaches(hold.engine_id)] if is_operator else []
    )
    allowed_in = defaultdict(list)
    for each in access.of_people(connection, ids) if is_operator else ():
        if principal.reaches(each.engine_id):
            allowed_in[each.person_id].append(access.describe(each))
    joined = {consent.engine_id for each in given.values() for consent in each}
    engines = {engine.id: engine for engine in directory.listed(connection, joined)}
    in_full = visibility.in_full(connection, principal, ids)
    with_photos = visibility.open_to(connection, principal, ids) if principal.is_tenant else {*in_full, *given}
    erased_on = lapses.erasure_dates(connection, ids) if principal.sees_all else {}

    def one(person: Person) -> api.Person:
        engine_ids = [consent.engine_id for consent in given[person.id]]
        shown = principal.pseudonyms_in(engine_ids)
        allowed = [name for c in given[person.id] for name in details.allowed(c, engines[c.engine_id])]
        return api.Person(
            id=shown.hide(person.id),
            **dict(details.released(details.read(records, person), EVERYTHING if person.id in in_full else allowed)),
            engines=engine_ids,
            consents=[_blurred(shown, grants.describe(c, engines[c.engine_id])) for c in given[person.id]],
            photos=[
                api.Photo(id=shown.hide(photo.id), stored=photo.stored, created_at=shown.blur(photo.created_at))
                for photo in (taken[person.id] if person.id in with_photos else ())
            ],
            created_at=shown.blur(person.created_at),
            access=allowed_in[person.id],
            held=[hold.engine_id for hold in held if (hold.person_id, hold.state) == (person.id, "waiting")],
            refused=[hold.engine_id for hold in held if (hold.person_id, hold.state) == (person.id, "refused")],
            erases_at=erased_on.get(person.id),
        )

    return [one(person) for person in found]


def _blurred(shown: Pseudonyms, consent: api.Consent) -> api.Consent:
    return consent.model_copy(update={name: shown.blur(at) for name, at in consent if isinstance(at, datetime)})
