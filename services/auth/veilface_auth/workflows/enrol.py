"""Registering people and adding their photos. Consent is written before the template, in one transaction."""

from collections.abc import Collection, Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial

from veilface import api
from veilface.errors import Problem
from veilface.he.ciphertexts import Ciphertexts, Kind
from veilface.he.packing import Shape
from veilface.runtime.ids import new_id
from veilface_auth import keyring
from veilface_auth.acts import Act
from veilface_auth.consents import grants, holds, terms
from veilface_auth.credentials.issued import Invitee
from veilface_auth.engines import directory, selfcheck
from veilface_auth.events import outbox
from veilface_auth.gallery import templates
from veilface_auth.liveness import verdicts
from veilface_auth.liveness.verdicts import Evidence
from veilface_auth.model.engine import Engine, Hosted, Linked
from veilface_auth.model.principal import Principal
from veilface_auth.people import access, duplicates, erased, erased_ids, photos, roster, vouching
from veilface_auth.queries import people, visibility
from veilface_auth.storage.reading import ids_of
from veilface_auth.storage.replies import Idempotent
from veilface_auth.storage.tables import consents
from veilface_auth.workflows import compare, issue, liveness, opt_in
from veilface_auth.workflows.compare import Comparison, Findings, FurtherPhoto, Outdated, Sample
from veilface_auth.workflows.parts import Parts


@dataclass(frozen=True)
class Agreement:
    engine_ids: Sequence[str]
    terms: api.Terms = field(default_factory=api.Terms)
    # An import's files speak for no one who was erased since.
    unless_erased: bool = False
    access: api.AccessChange | None = None


def register(
    parts: Parts,
    principal: Principal,
    attempt: Idempotent[api.NewPerson],
    details: api.PersonDetails,
    agreement: Agreement,
    sample: Sample,
    evidence: Evidence,
) -> api.NewPerson:
    if earlier := attempt.earlier(parts.database):
        return earlier
    verdict = liveness.admit(parts, principal, evidence)
    found = compare.other_people(parts, principal, sample)
    parts.worker.wait_for_room(sample.probes)

    def write(act: Act) -> api.NewPerson:
        verdicts.settle(act, verdict, admitted=True)
        return _register(act, details, agreement, sample, found)

    return parts.once(principal, attempt, write, sample.person_id)


def add_photo(parts: Parts, principal: Principal, attempt: Idempotent[api.NewPhoto], new: FurtherPhoto) -> api.NewPhoto:
    """The search cannot be made under the person's lock, so it is made again if another photo got in first."""
    if earlier := attempt.earlier(parts.database):
        return earlier
    for _ in range(api.MAX_PHOTOS):
        try:
            compared = compare.own_photos(parts, principal, new)
        except Problem:
            # The photo that it repeats may be its own, from a try that was still under way.
            if earlier := attempt.earlier(parts.database):
                return earlier
            raise
        if not new.is_embedding:  # An import must not search the gallery for each row.
            if (found := compare.other_people(parts, principal, new.sample)).doubles:
                raise Problem("conflict", "This photo can be added only by an operator.", "needs_operator")
            compared.notices.extend(found.notices)
            compared.alike.update(found.alike)
        parts.worker.wait_for_room(new.sample.probes)
        with suppress(Outdated):
            return parts.once(principal, attempt, partial(_add_photo, new=new, compared=compared), new.sample.person_id)
    raise Outdated


def import_people(
    act: Act, agreement: Agreement, details: Sequence[api.PersonDetails], depth: int, pieces: Sequence[bytes]
) -> api.ImportResult:
    """`pieces` are the ciphertexts of blocks of this depth, which hold the people in order."""
    (engine_id,) = agreement.engine_ids
    engine = directory.find(act.connection, engine_id, lock=True).hosted()
    packed = Ciphertexts.join([templates.parse(engine, piece) for piece in pieces])
    places = Shape(engine.dimension, depth).places
    if len(packed) != depth * -(-len(details) // places):
        raise Problem("invalid_request", "The blocks do not fit the list of people.")
    were_erased = _erased(act, agreement, details)
    statuses = _statuses(act, engine_id, details, were_erased if agreement.unless_erased else ())
    new = [row for row, status in enumerate(statuses) if status == "created"]
    person_ids, photo_ids = (dict(zip(new, sorted(new_id() for _ in new), strict=True)) for _ in range(2))
    if new:
        roster.add(act, {person_ids[row]: details[row] for row in new})
        photos.add(act.connection, {photo_ids[row]: person_ids[row] for row in new})
        vouching.limit(act, [photo_ids[row] for row in new if details[row].external_id in were_erased])
        _admit(act, engine, list(person_ids.values()), agreement.terms)
    for index, first in enumerate(range(0, len(details), places)):
        block = Ciphertexts(engine.key_id, Kind.TEMPLATES, packed.words[index * depth : (index + 1) * depth])
        rows = range(first, min(first + places, len(details)))
        templates.add(act.connection, act.records, engine_id, block, [photo_ids.get(row) for row in rows])
    hide = act.principal.pseudonyms_in([engine_id]).hide
    shown = {row: hide(person_id) for row, person_id in person_ids.items()}
    return api.ImportResult(items=[api.Imported(id=shown.get(row), status=s) for row, s in enumerate(statuses)])


def _register(
    act: Act, details: api.PersonDetails, agreement: Agreement, sample: Sample, found: Findings
) -> api.NewPerson:
    connection, person_id, token, inviting = act.connection, sample.person_id, None, act
    if act.principal.is_invited:
        details, token = issue.accept_invitation(act, person_id, details)
        act = act.as_person(person_id)
    engines = directory.find_all(connection, agreement.engine_ids, lock=True)
    if not sample.sealed_photo and any(isinstance(engine, Linked) for engine in engines):
        raise Problem("invalid_request", "A linked engine's vendor collects the photo, so send one and let it be kept.")
    roster.require_unregistered(connection, act.records, details.external_id)
    if (was_erased := _erased(act, agreement, [details])) and agreement.unless_erased:
        raise Problem("erased", "The person with this `external_id` was erased.")
    roster.add(act, {person_id: details})
    if isinstance(details, Invitee) and details.access:
        for offered in directory.listed(connection, inviting.principal.engines):
            access.change(inviting, person_id, offered.id, details.access)
    if agreement.access:
        if not engines:
            raise Problem("invalid_request", "`access` is for each of `engines`, so name one.")
        for engine in engines:
            access.change(act, person_id, engine.hosted().id, agreement.access)
    photos.add(connection, {sample.photo_id: person_id})
    vouching.limit(act, [sample.photo_id] if was_erased else [])
    act.audit("person.registered", person_id=person_id, reference=sample.photo_id)
    for engine in engines:
        if engine.id in found.doubles:
            opt_in.hold(act, person_id, engine, found.doubles[engine.id], agreement.terms)
        else:
            _admit(act, engine, [person_id], agreement.terms)
    _add_sample(act, engines, sample, but=found.doubles)
    selfcheck.record(act, found.neighbours)
    duplicates.record(connection, person_id, found.alike)
    person = people.read(connection, act.records, act.principal, person_id)
    held = [api.Notice(code=holds.HELD, detail=holds.DETAIL, engine=engine_id) for engine_id in found.doubles]
    return api.NewPerson(**dict(person), token=token, notices=[*found.notices, *held, api.ONLY_ONE_PHOTO])


def _add_photo(act: Act, new: FurtherPhoto, compared: Comparison) -> api.NewPhoto:
    connection, sample, count = act.connection, new.sample, len(compared.photo_ids)
    person_id = visibility.find_person(connection, act.principal, sample.person_id, lock=True).id
    if photos.ids(connection, person_id) != compared.photo_ids:
        raise Outdated
    # Nothing is kept by which to tell an erased photo from a new one.
    if new.unless_erased and erased.lost_a_photo(connection, person_id):
        raise Problem("erased", "A photo of this person was erased, and this may be the one.")
    if count >= api.MAX_PHOTOS:
        raise Problem("conflict", f"A person can have {api.MAX_PHOTOS} photos. Remove one first.")
    engine_ids = visibility.engines_for_photos(connection, act.principal, person_id)
    engines = directory.find_all(connection, engine_ids, lock=True)
    added_at = photos.add(
        connection, {sample.photo_id: person_id}, vouching.settle(act, compared.resembled, engine_ids)
    )
    _add_sample(act, engines, sample)
    duplicates.record(connection, person_id, compared.alike)
    outbox.announce(act, engines, "photos_changed", person_id)
    act.audit("photo.added", person_id=person_id, reference=sample.photo_id)
    notices = [n for n in compared.notices if count + 1 < api.MAX_PHOTOS or n.code != api.ONLY_ONE_PHOTO.code]
    shown = act.principal.pseudonyms_in(engine_ids)
    return api.NewPhoto(
        id=shown.hide(sample.photo_id),
        stored=bool(sample.sealed_photo),
        created_at=shown.blur(added_at),
        notices=[*notices, *([] if count else [api.ONLY_ONE_PHOTO])],
    )


def _erased(act: Act, agreement: Agreement, details: Sequence[api.PersonDetails]) -> set[str]:
    if agreement.unless_erased:
        erased_ids.require_known(act.connection, act.records)
    return erased_ids.among(act.connection, act.records, [person.external_id for person in details])


def _statuses(act: Act, engine_id: str, details: Sequence[api.PersonDetails], barred: Iterable[str]) -> list[str]:
    registered = roster.with_external_ids(act.connection, act.records, [person.external_id for person in details])
    theirs = consents.c.person_id.in_(registered.values()), consents.c.engine_id == engine_id, grants.in_force()
    here = set(ids_of(act.connection, consents.c.person_id, *theirs))
    known: dict[str | None, str] = dict.fromkeys(barred, "erased")
    known |= {external_id: "exists" if person in here else "elsewhere" for external_id, person in registered.items()}
    statuses = []
    for person in details:
        statuses.append(known.get(person.external_id, "created"))
        if person.external_id is not None:
            known.setdefault(person.external_id, "exists")
    return statuses


def _admit(act: Act, engine: Engine, person_ids: Sequence[str], asked: api.Terms) -> None:
    grants.check(engine, asked)
    terms.for_newcomers(act, engine, person_ids, asked)
    grants.grant(act, engine, person_ids, asked)
    outbox.announce(act, [engine], "opted_in", *person_ids)


def _add_sample(act: Act, engines: Sequence[Engine], sample: Sample, but: Collection[str] = ()) -> None:
    hosted = [engine for engine in engines if isinstance(engine, Hosted)]
    if {engine.id for engine in hosted} != set(sample.probes):
        raise Problem("conflict", "The person's opt-ins changed during this request. Send it again.")
    if envelope := sample.sealed_photo:
        photos.keep(act.connection, sample.photo_id, keyring.hold_photo_key(act.connection, envelope), envelope)
    for engine in hosted:
        if engine.id not in but:
            block = templates.parse(engine, sample.probes[engine.id].ciphertext, count=1)
            templates.add(act.connection, act.records, engine.id, block, [sample.photo_id])
