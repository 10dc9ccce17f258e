"""Registering people and adding their templates. Consent is written before the template, in one transaction."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace

from sqlalchemy import Connection, exists, select
from sqlalchemy.exc import IntegrityError

from veilface import api
from veilface.errors import Problem
from veilface.he.ciphertexts import Ciphertexts, Kind
from veilface.he.packing import Shape
from veilface.runtime.ids import new_id, now
from veilface_auth.audit import log as audit
from veilface_auth.consents import store, terms
from veilface_auth.encryption.records import Records
from veilface_auth.engines import selfcheck
from veilface_auth.engines.service import find_engine, find_engines, is_linked
from veilface_auth.erasures import erased_ids
from veilface_auth.gallery import templates
from veilface_auth.keys import tokens
from veilface_auth.keys.principal import SELF, Principal
from veilface_auth.links import outbox
from veilface_auth.people import vouching
from veilface_auth.people.checks import Comparison, Findings, Outdated
from veilface_auth.people.details import columns
from veilface_auth.people.photos import Sample, keep
from veilface_auth.people.service import (
    blurred,
    describe,
    engines_for_photos,
    find_person,
    photos_of,
    with_external_ids,
)
from veilface_auth.storage.paging import AnyRow
from veilface_auth.storage.tables import consents, erasures, people, photos

_TAKEN = "That `external_id` is already registered. Add a photo to that person instead."


@dataclass(frozen=True)
class Agreement:
    engine_ids: Sequence[str]
    terms: api.Terms = field(default_factory=api.Terms)
    # An import's files speak for no one who was erased since.
    unless_erased: bool = False


def register(
    connection: Connection,
    records: Records,
    principal: Principal,
    details: api.PersonDetails,
    agreement: Agreement,
    sample: Sample,
    findings: Findings,
) -> api.NewPerson:
    token = None
    if principal.is_invited:
        details, token = tokens.accept(connection, records, principal, sample.person_id, details)
        principal = replace(principal, scopes=frozenset([SELF]), person_id=sample.person_id)
    engines = find_engines(connection, agreement.engine_ids, lock=True)
    if not sample.sealed_photo and any(map(is_linked, engines.values())):
        raise Problem("invalid_request", "A linked engine's vendor collects the photo, so send one and let it be kept.")
    key = records.writing_key(connection)
    if details.external_id and with_external_ids(connection, records, [details.external_id]):
        raise Problem("conflict", _TAKEN)
    if (erased := _erased(connection, records, agreement, [details])) and agreement.unless_erased:
        raise Problem("erased", "The person with this `external_id` was erased.")
    sealed = columns(records, key, sample.person_id, details)
    _insert_people(connection, principal, [sealed], [(sample.person_id, sample.photo_id)])
    vouching.limit(connection, principal, [sample.photo_id] if erased else [])
    audit.record(
        connection, "person.registered", principal.key_id, person_id=sample.person_id, reference=sample.photo_id
    )
    for engine in engines.values():
        _grant(connection, principal, engine, [sample.person_id], agreement)
    _add_sample(connection, records, engines, sample)
    selfcheck.record(connection, findings.neighbours)
    (person,) = describe(connection, records, principal, [find_person(connection, principal, sample.person_id)])
    return api.NewPerson(**dict(person), token=token, notices=[*findings.notices, api.ONLY_ONE_PHOTO])


def add_photo(
    connection: Connection,
    records: Records,
    principal: Principal,
    sample: Sample,
    compared: Comparison,
    *,
    unless_erased: bool = False,
) -> api.NewPhoto:
    find_person(connection, principal, sample.person_id, lock=True)
    if set(photos_of(connection, sample.person_id)) != compared.photo_ids:
        raise Outdated
    # Nothing is kept by which to tell an erased photo from a new one.
    lost_one = exists().where(erasures.c.person_id == sample.person_id, erasures.c.target.startswith("photo "))
    if unless_erased and connection.scalar(select(lost_one)):
        raise Problem("erased", "A photo of this person was erased, and this may be the one.")
    if (count := len(compared.photo_ids)) >= api.MAX_PHOTOS:
        raise Problem("conflict", f"A person can have {api.MAX_PHOTOS} photos. Remove one first.")
    engines = find_engines(connection, engines_for_photos(connection, principal, sample.person_id), lock=True)
    moment, mask, notices = now(), principal.mask(engines), compared.notices
    row = {"id": sample.photo_id, "person_id": sample.person_id, "created_at": moment}
    connection.execute(
        photos.insert(), row | {"only_for": vouching.settle(connection, principal, compared.resembled, engines)}
    )
    _add_sample(connection, records, engines, sample)
    outbox.announce(connection, engines.values(), "photos_changed", sample.person_id)
    audit.record(connection, "photo.added", principal.key_id, person_id=sample.person_id, reference=sample.photo_id)
    if count + 1 == api.MAX_PHOTOS:
        notices = [notice for notice in notices if notice.code != api.ONLY_ONE_PHOTO.code]
    return api.NewPhoto(
        id=mask.hide(sample.photo_id),
        stored=bool(sample.sealed_photo),
        created_at=blurred(mask, moment),
        notices=[*notices, *([] if count else [api.ONLY_ONE_PHOTO])],
    )


def import_people(
    connection: Connection,
    records: Records,
    principal: Principal,
    agreement: Agreement,
    details: Sequence[api.PersonDetails],
    depth: int,
    pieces: Sequence[bytes],
) -> api.ImportResult:
    """`pieces` are the ciphertexts of blocks of this depth, which hold the people in order."""
    (engine_id,) = agreement.engine_ids
    engine, key = find_engine(connection, engine_id, lock=True), records.writing_key(connection)
    packed = Ciphertexts.join([templates.parse(engine, piece) for piece in pieces])
    places = Shape(engine.dimension, depth).places
    if len(packed) != depth * -(-len(details) // places):
        raise Problem("invalid_request", "The blocks do not fit the list of people.")
    erased = _erased(connection, records, agreement, details)
    statuses = _statuses(connection, records, engine_id, details, erased if agreement.unless_erased else ())
    new = [row for row, status in enumerate(statuses) if status == "created"]
    ids = list(zip(sorted(new_id() for _ in new), sorted(new_id() for _ in new), strict=True))
    created = dict(zip(new, ids, strict=True))
    if created:
        sealed = [columns(records, key, created[row][0], details[row]) for row in new]
        _insert_people(connection, principal, sealed, ids)
        vouching.limit(connection, principal, [created[row][1] for row in new if details[row].external_id in erased])
        _grant(connection, principal, engine, [person_id for person_id, _ in ids], agreement)
    photo_ids = [created[row][1] if row in created else None for row in range(len(details))]
    for index, first in enumerate(range(0, len(details), places)):
        block = Ciphertexts(engine.key_id, Kind.TEMPLATES, packed.words[index * depth : (index + 1) * depth])
        templates.add(connection, records, engine_id, block, photo_ids[first : first + places])
    hide = principal.mask([engine_id]).hide
    return api.ImportResult(
        items=[
            api.Imported(id=hide(created[row][0]) if row in created else None, status=s)
            for row, s in enumerate(statuses)
        ]
    )


def _erased(
    connection: Connection, records: Records, agreement: Agreement, details: Sequence[api.PersonDetails]
) -> set[str]:
    if agreement.unless_erased:
        erased_ids.require_known(connection, records)
    return erased_ids.among(connection, records, [person.external_id for person in details if person.external_id])


def _statuses(
    connection: Connection,
    records: Records,
    engine_id: str,
    details: Sequence[api.PersonDetails],
    erased: Iterable[str],
) -> list[str]:
    registered = with_external_ids(
        connection, records, [person.external_id for person in details if person.external_id]
    )
    theirs = select(consents.c.person_id).where(
        consents.c.person_id.in_(registered.values()), consents.c.engine_id == engine_id, store.in_force()
    )
    here = set(connection.scalars(theirs))
    known: dict[str | None, str] = dict.fromkeys(erased, "erased")
    known |= {external_id: "exists" if person in here else "elsewhere" for external_id, person in registered.items()}
    statuses = []
    for person in details:
        statuses.append(known.get(person.external_id, "created"))
        if person.external_id is not None:
            known.setdefault(person.external_id, "exists")
    return statuses


def _grant(
    connection: Connection, principal: Principal, engine: AnyRow, person_ids: Sequence[str], agreement: Agreement
) -> None:
    store.check(engine, agreement.terms)
    store.grant(
        connection,
        principal,
        engine,
        person_ids,
        terms.for_newcomers(connection, principal, engine, person_ids, agreement.terms),
    )


def _insert_people(
    connection: Connection, principal: Principal, sealed: Sequence[Mapping[str, object]], ids: Sequence[tuple[str, str]]
) -> None:
    """`ids` has each person's, and their first photo's."""
    moment = now()
    rows = [
        {**person, "id": person_id, "registered_by": principal.key_id, "created_at": moment}
        for person, (person_id, _) in zip(sealed, ids, strict=True)
    ]
    try:
        connection.execute(people.insert(), rows)
    except IntegrityError:
        raise Problem("conflict", _TAKEN) from None
    connection.execute(photos.insert(), [{"id": photo, "person_id": p, "created_at": moment} for p, photo in ids])


def _add_sample(connection: Connection, records: Records, engines: Mapping[str, AnyRow], sample: Sample) -> None:
    if {name for name, engine in engines.items() if not is_linked(engine)} != set(sample.templates):
        raise Problem("conflict", "The person's opt-ins changed during this request. Send it again.")
    keep(connection, sample)
    for name, data in sample.templates.items():
        templates.add(connection, records, name, templates.parse(engines[name], data, count=1), [sample.photo_id])
