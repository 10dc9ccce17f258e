"""Merging two records of one person. Photos are resealed first, and all else is one transaction.

Templates belong to photos, so no gallery changes.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from sqlalchemy import Connection

from veilface import api
from veilface.errors import Problem
from veilface.models import thresholds
from veilface.sealing import contexts
from veilface.sealing.client import Sealer
from veilface_auth import keyring
from veilface_auth.acts import Act
from veilface_auth.consents import grants
from veilface_auth.consents import joining as standing
from veilface_auth.credentials import issued
from veilface_auth.engines import directory
from veilface_auth.events import outbox
from veilface_auth.gallery import state, templates
from veilface_auth.model.engine import Engine, Hosted
from veilface_auth.model.entries import Erasure
from veilface_auth.model.principal import Principal
from veilface_auth.model.rows import Person, Photo
from veilface_auth.people import details, duplicates, joining, photos, roster, vouching
from veilface_auth.queries import people, visibility
from veilface_auth.records import Records
from veilface_auth.storage import former_ids, tables
from veilface_auth.storage.reading import ids_of
from veilface_auth.workflows import erase
from veilface_auth.workflows.compare import Outdated
from veilface_auth.workflows.parts import Parts

# By the kept record's photo and the other's, as edge measured them.
Distances = Mapping[tuple[str, str], float]


@dataclass(frozen=True)
class Plan:
    kept: Person
    other: Person
    details: api.PersonDetails
    # Of both records.
    staying: list[Photo]
    erasing: list[Photo]

    @property
    def moving(self) -> list[Photo]:
        return [photo for photo in self.staying if photo.person_id == self.other.id]


def plan(
    connection: Connection, records: Records, principal: Principal, given: str, request: api.MergeRequest
) -> Plan | None:
    """None if they have been merged already."""
    if request.even_if_unlike and not principal.is_admin:
        raise Problem("forbidden", "Only an admin can merge records whose faces are not shown to be alike.")
    kept = visibility.find_person(connection, principal, given)
    formerly = set(principal.meanings(request.other)).intersection(connection.scalars(former_ids.query(kept.id)))
    if formerly and not roster.find(connection, formerly.pop()):
        return None
    other = visibility.find_person(connection, principal, request.other)
    if other.id == kept.id:
        raise Problem("invalid_request", "Those are the same record. Give another's id as `other`.")
    for person in (kept, other):
        _require_wholly_theirs(connection, principal, person.id)
    chosen = joining.choose(details.read(records, kept), details.read(records, other), request)
    theirs = photos.of_people(connection, [kept.id, other.id])
    unwanted = [set(principal.meanings(each)).intersection(p.id for p in theirs) for each in request.erase_photos]
    if not all(unwanted):
        raise Problem("not_found", "`erase_photos` names a photo that neither record has.")
    erasing = [photo for photo in theirs if any(photo.id in meant for meant in unwanted)]
    if (excess := len(theirs) - len(erasing) - api.MAX_PHOTOS) > 0:
        detail = f"A person can have {api.MAX_PHOTOS} photos. Name {excess} more of these records' in `erase_photos`."
        raise Problem("conflict", detail, "too_many_photos")
    return Plan(kept, other, chosen, [photo for photo in theirs if photo not in erasing], erasing)


def merge(
    parts: Parts,
    sealer: Sealer,
    principal: Principal,
    given: str,
    request: api.MergeRequest,
    model: str,
    distances: Distances,
) -> api.Merge:
    with parts.database.read() as connection:
        if (seen := plan(connection, parts.records, principal, given, request)) is None:
            return api.Merge(person=people.read(connection, parts.records, principal, given))
        resembled = _resembled(parts, model, distances)
        if not request.even_if_unlike:
            _require_alike(connection, seen, resembled)
        envelopes = {photo.id: photos.sealed(connection, photo.id) for photo in seen.moving if photo.stored}
    resealed = {photo_id: _reseal(sealer, principal, seen, photo_id, each) for photo_id, each in envelopes.items()}
    with parts.acting(principal) as act:
        both = sorted([seen.kept.id, seen.other.id])
        for person_id in both:
            roster.find(act.connection, person_id, lock=True)
        if plan(act.connection, act.records, principal, given, request) != seen:
            raise Outdated
        engine_ids = [engine_id for person_id in both for engine_id in grants.engines_of(act.connection, person_id)]
        engines = directory.find_all(act.connection, engine_ids, lock=True)
        erasure_ids = _erase_photos(act, seen, engines)
        _move_photos(act, seen, engines, resealed, resembled or {})
        notices = _join(act, seen, engines)
        act.audit("person.merged", person_id=seen.kept.id, reference=seen.other.id, insisted=request.even_if_unlike)
        merged = filter(None, [roster.find(act.connection, seen.kept.id)])
        (person,) = people.describe(act.connection, act.records, principal, list(merged))
    return api.Merge(person=person, erasures=[erase.receipt(parts, principal, e) for e in erasure_ids], notices=notices)


def _require_wholly_theirs(connection: Connection, principal: Principal, person_id: str) -> None:
    """Also of another engine's suspension, end or refusal, which would otherwise pass to a second record."""
    visibility.engines_for_photos(connection, principal, person_id)
    said = (tables.access, tables.consent_ends, tables.holds)
    elsewhere = [name for t in said for name in ids_of(connection, t.c.engine_id, t.c.person_id == person_id)]
    its_own = visibility.in_full(connection, principal, [person_id]) - visibility.shared(
        connection, principal, [person_id]
    )
    if not (its_own and all(map(principal.reaches, elsewhere))):
        raise Problem("forbidden", "One of these records is not wholly this key's. Ask an admin to merge them.")


def _resembled(parts: Parts, model: str, distances: Distances) -> dict[str, set[str]] | None:
    """For the other record's photos, the kept one's that show the same face. None if none could be compared."""
    table = parts.models[model].calibration if model in parts.models else None
    if table is None or not distances:
        return None
    found: dict[str, set[str]] = {}
    for (ours, theirs), distance in distances.items():
        if distance <= thresholds.same_person(table, 0):
            found.setdefault(theirs, set()).add(ours)
    return found


def _require_alike(connection: Connection, seen: Plan, resembled: Mapping[str, set[str]] | None) -> None:
    """An engine's own finding counts only where photos cannot be compared, since its threshold may be loose."""
    found, insist = duplicates.verdict(connection, seen.kept.id, seen.other.id), "An admin can give `even_if_unlike`."
    if found is False:
        raise Problem("different_person", f"An operator has said that these are two people. {insist}", "dismissed")
    if resembled is None and not found:
        detail = f"These records have no kept photos to compare, and no engine lists them as a pair. {insist}"
        raise Problem("different_person", detail, "not_compared")
    if resembled is not None and not resembled:
        raise Problem("different_person", f"The faces of these records are unlike each other. {insist}")


def _reseal(sealer: Sealer, principal: Principal, seen: Plan, photo_id: str, envelope: bytes) -> bytes:
    try:
        return sealer.rebind(envelope, *(contexts.kept_photo(each.id, photo_id) for each in (seen.other, seen.kept)))
    except Problem as problem:
        if problem.code != "invalid_image":
            raise
        shown = principal.pseudonyms_in().hide(photo_id)
        raise Problem("conflict", f"Photo {shown} is damaged. Name it in `erase_photos`.") from None


def _erase_photos(act: Act, seen: Plan, engines: Sequence[Engine]) -> list[str]:
    staying, erasure_ids = {photo.id for photo in seen.staying}, []
    for engine in engines:
        had = [
            p
            for each in (seen.kept, seen.other)
            for p in templates.of_person(act.connection, engine.id, each.id).values()
        ]
        if had and staying.isdisjoint(had):
            raise Problem("conflict", f"Engine {engine.id} would have no face of the person left. Erase other photos.")
    for photo in seen.erasing:
        subject = act.principal.pseudonyms_in(engine.id for engine in engines).hide(photo.person_id)
        about = {"person_id": photo.person_id, "target": f"photo {photo.id}", "subject": subject}
        erase.carry_out(act, erasure := Erasure(**about, requested_by=act.principal.key_id), "merge")
        erasure_ids.append(erasure.id)
    return erasure_ids


def _move_photos(
    act: Act, seen: Plan, engines: Sequence[Engine], resealed: Mapping[str, bytes], resembled: Mapping[str, set[str]]
) -> None:
    """On a manager's word, a photo is good for no more engines than if they had added it."""
    for photo in seen.moving:
        vouched = None if act.principal.is_admin else vouching.settle(act, resembled.get(photo.id, ()), ())
        limits = [set(each) for each in (photo.only_for, vouched) if each is not None]
        photos.hand_over(act.connection, photo.id, seen.kept.id, sorted(set.intersection(*limits)) if limits else None)
    for photo_id, envelope in resealed.items():
        photos.reseal(act.connection, photo_id, keyring.hold_photo_key(act.connection, envelope), envelope)
    kept = [photo for photo in photos.of_people(act.connection, [seen.kept.id]) if photo.stored]
    for engine in engines:
        if not (isinstance(engine, Hosted) or all(vouching.may_enter(photo, engine.id) for photo in kept)):
            detail = f"The vendor of {engine.id} would collect a photo that no one has vouched for there."
            raise Problem("conflict", f"{detail} Erase it, or have an admin add a photo of the same face.")


def _join(act: Act, seen: Plan, engines: Sequence[Engine]) -> list[api.Notice]:
    connection, kept_id, other_id = act.connection, seen.kept.id, seen.other.id
    had_kept, had_other = (grants.engines_of(connection, person_id) for person_id in (kept_id, other_id))
    notices = standing.join(act, kept_id, other_id) + joining.join_access(act, kept_id, other_id)
    joining.join_lockouts(connection, kept_id, other_id)
    duplicates.hand_over(connection, other_id, kept_id)
    for engine in engines:
        # The kept id first, so that a vendor is never without the face.
        if grants.find(connection, kept_id, engine.id, grants.in_force()):
            outbox.announce(act, [engine], "photos_changed" if engine.id in had_kept else "opted_in", kept_id)
        if engine.id in had_other:
            grants.revoke(connection, other_id, engine.id)
            state.record_change(connection, engine.id)
            former, heir = map(engine.pseudonyms.hide, (other_id, kept_id))
            outbox.add(act, engine.id, "withdrawn", other_id, former, merged_into=heir)
    for key_id in ids_of(connection, tables.api_keys.c.id, tables.api_keys.c.person_id == other_id):
        issued.end(act, key_id)
    joining.take_over(act, seen.kept, seen.other, seen.details)
    return notices
