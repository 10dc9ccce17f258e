"""Whom a caller may see and change. A key sees those who opted in to one of its engines, and whom it registered."""

from collections.abc import Iterable, Sequence

from sqlalchemy import ColumnElement, Connection, Table, and_, exists, false, or_, select

from veilface import api
from veilface.errors import Problem
from veilface.runtime.ids import is_id
from veilface_auth.consents import grants, lapses
from veilface_auth.credentials import issued
from veilface_auth.engines import directory
from veilface_auth.model.engine import Engine
from veilface_auth.model.principal import Principal
from veilface_auth.model.rows import Person
from veilface_auth.people import erased, photos, roster
from veilface_auth.records import Records
from veilface_auth.storage import former_ids, tables
from veilface_auth.storage.reading import AnySelect, ids_of, read_first
from veilface_auth.storage.tables import access, consents, holds, people


def visible(principal: Principal) -> AnySelect:
    if principal.is_admin:
        return select(people)
    if principal.is_person or principal.is_invited:
        return select(people).where(people.c.id == principal.person_id if principal.person_id else false())
    if principal.is_tenant:
        # Also those who have left, so that a desk can tell them why they are not let in.
        known = or_(
            _registered_by_tenant(principal), _has_dealings(principal, holds, access), _has_withdrawn(principal)
        )
        return select(people).where(known)
    return select(people).where(or_(people.c.registered_by == principal.key_id, opted_in(principal.engines)))


def opted_in(engine_ids: Iterable[str], *conditions: ColumnElement[bool]) -> ColumnElement[bool]:
    theirs = consents.c.person_id == people.c.id, consents.c.engine_id.in_(engine_ids)
    return exists().where(*theirs, grants.in_force(), *conditions)


def in_care_of(principal: Principal) -> ColumnElement[bool]:
    """The key that registered a person knows their details anyway. It is told them until they leave its engines."""
    ended = exists().where(consents.c.person_id == people.c.id, consents.c.engine_id.in_(principal.engines))
    its = _registered_by_tenant(principal) if principal.is_tenant else people.c.registered_by == principal.key_id
    return and_(its, or_(opted_in(principal.engines), ~_has_withdrawn(principal) & ~ended))


def in_full(connection: Connection, principal: Principal, person_ids: Sequence[str]) -> set[str]:
    """Those of whom the caller is told every detail. Of the rest, it is told what their consents release."""
    return set(person_ids) if principal.sees_all else _among(connection, person_ids, told_in_full(principal))


def told_in_full(principal: Principal) -> ColumnElement[bool]:
    """What an admin wrote down is the site's, and what another tenant did is that tenant's."""
    own_or_the_sites = _registered_by(issued.for_any_of(principal.engines) | issued.for_no_engine())
    return own_or_the_sites if principal.is_tenant else in_care_of(principal)


def find_person(connection: Connection, principal: Principal, given: str, *, lock: bool = False) -> Person:
    """By any id that the caller knows them by. The record has the real one."""
    query = visible(principal).where(people.c.id.in_(principal.meanings(given)))
    if (person := read_first(connection, Person, query.with_for_update() if lock else query)) is None:
        heirs = visible(principal).where(
            people.c.id.in_(former_ids.present(connection, principal.meanings(given)).values())
        )
        if heir := read_first(connection, Person, heirs):  # Or one who asks for an erasure would think it done.
            shown = principal.pseudonyms_in(grants.engines_of(connection, heir.id)).hide(heir.id)
            raise Problem("not_found", f"That record was merged into person {shown}. Use that id.", "merged")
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


def find_claimed(connection: Connection, records: Records, engine: Engine, claim: api.Claim) -> str:
    if claim.person_id:
        return find_member(connection, engine, claim.person_id)
    for person_id in roster.with_spellings(connection, records, claim.external_id or ""):
        if grants.find(connection, person_id, engine.id, grants.in_force()):
            return person_id
    raise Problem("not_found", f"No person with that `external_id` has opted in to engine {engine.id}.")


def is_open_to(connection: Connection, principal: Principal, person_id: str) -> bool:
    return bool(open_to(connection, principal, [person_id]))


def open_to(connection: Connection, principal: Principal, person_ids: Sequence[str]) -> set[str]:
    """Those whose photos the caller may still read. Once they leave, the key that registered them can only erase."""
    if principal.sees_all:
        return set(person_ids)
    allowed = or_(opted_in(principal.engines), in_care_of(principal))
    if principal.is_tenant:  # Who lets held people in, and renews lapsed ones.
        waiting = holds.c.person_id == people.c.id, holds.c.engine_id.in_(principal.engines), holds.c.state == "waiting"
        allowed |= _has_dealings(principal) | exists().where(*waiting)
    if principal.is_person:  # A tenant's link brings back its own leavers, but not someone who is now another's.
        allowed |= told_in_full(principal) & ~_is_elsewhere(principal)
    return _among(connection, person_ids, allowed)


def to_opt_in(connection: Connection, principal: Principal, person_ids: Sequence[str]) -> set[str]:
    """A manager's list also brings back those whom it withdrew, unless they have left since or are now another's."""
    erasures, later = tables.erasures, tables.erasures.alias()
    theirs = access.c.person_id == people.c.id, access.c.engine_id.in_(principal.engines)
    by_sync = erasures.c.person_id == access.c.person_id, erasures.c.requested_at == access.c.left_at
    since = later.c.person_id == access.c.person_id, later.c.requested_at > access.c.left_at
    was_unlisted = exists().where(*theirs, *by_sync, ~exists().where(*since, later.c.target.startswith("engine ")))
    returning = was_unlisted & ~_is_elsewhere(principal) if principal.has("manage") else false()
    return open_to(connection, principal, person_ids) | _among(connection, person_ids, returning)


def engines_to_change(connection: Connection, principal: Principal, person_id: str) -> list[str]:
    """A change to a person's photos or existence reaches all their engines, so the key must too."""
    engine_ids = grants.engines_of(connection, person_id)
    is_a_tenants = principal.is_tenant or principal.issued_by
    if not all(map(principal.reaches, lapses.renewable(connection, person_id) if is_a_tenants else engine_ids)):
        raise Problem("forbidden", "This person is also in an engine that this key may not use. Ask an admin.")
    return engine_ids


def shared(connection: Connection, principal: Principal, person_ids: Sequence[str]) -> set[str]:
    """Those who can reach another's door with no admin's help. Its rules go by their details, so these must stay."""
    if principal.is_admin:
        return set()
    harmless = principal.engines.union(
        ids_of(connection, tables.engines.c.id, tables.engines.c.deleted_at.is_not(None))
    )
    offered = {str(t.person_id) for t in issued.tokens_of(connection, person_ids) if not harmless >= set(t.engines)}
    return _among(connection, person_ids, _is_elsewhere(principal)) | offered


def engines_for_photos(connection: Connection, principal: Principal, person_id: str) -> list[str]:
    """A face that a former engine could add would pass as this person wherever they opt in next."""
    if not is_open_to(connection, principal, person_id):
        raise Problem("forbidden", "This person has left this key's engines, so it can no longer change their photos.")
    return engines_to_change(connection, principal, person_id)


def engine_to_join(
    connection: Connection, principal: Principal, person_id: str, engine_id: str, *, lock: bool = False
) -> Engine:
    if not principal.reaches(engine_id):
        raise Problem("forbidden", "This key or token may not use that engine. An admin can make one that may.")
    if principal.is_person and engine_id not in (*principal.engines, *lapses.renewable(connection, person_id)):
        raise Problem("forbidden", "This token does not offer that engine. An admin can make one that does.")
    return directory.find(connection, engine_id, lock=lock)


def _has_dealings(principal: Principal, *more: Table) -> ColumnElement[bool]:
    """A consent to one of its engines, in force or lapsed, or a row of these tables."""
    kinds = (consents, tables.lapses, *more)
    return or_(*(exists().where(t.c.person_id == people.c.id, t.c.engine_id.in_(principal.engines)) for t in kinds))


def _is_elsewhere(principal: Principal) -> ColumnElement[bool]:
    kinds = (consents, tables.lapses, holds)
    return or_(*(exists().where(t.c.person_id == people.c.id, t.c.engine_id.not_in(principal.engines)) for t in kinds))


def _among(connection: Connection, person_ids: Sequence[str], which: ColumnElement[bool]) -> set[str]:
    return set(ids_of(connection, people.c.id, people.c.id.in_(person_ids), which))


def _has_withdrawn(principal: Principal) -> ColumnElement[bool]:
    return erased.has_left(people.c.id, principal.engines)


def _registered_by_tenant(principal: Principal) -> ColumnElement[bool]:
    """Not by a key or an invitation that others share: whom that registered may have joined only theirs."""
    return _registered_by(issued.within(principal.engines))


def _registered_by(which: ColumnElement[bool]) -> ColumnElement[bool]:
    return people.c.registered_by.in_(select(tables.api_keys.c.id).where(which))
