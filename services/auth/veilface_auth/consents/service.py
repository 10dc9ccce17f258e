"""Opting in after registration. Only the person, or an admin on their word, may: never an engine's own key."""

from collections.abc import Mapping

from sqlalchemy import Connection, exists, select

from veilface import api
from veilface.errors import Problem
from veilface.runtime.ids import now
from veilface_auth.consents import lapses, store, terms
from veilface_auth.encryption.records import Records
from veilface_auth.engines.service import find_engine, find_engines, is_linked, policy_of
from veilface_auth.gallery import templates
from veilface_auth.keys.principal import Principal
from veilface_auth.keys.pseudonyms import Mask
from veilface_auth.people import vouching
from veilface_auth.people.service import engines_of, engines_to_renew, find_person, kept_photos_of
from veilface_auth.storage.paging import AnyRow
from veilface_auth.storage.tables import erasures

_NO_TEMPLATE = "This engine has no face of the person, so it cannot recognise them until a photo is added."
_LEFT_OUT = "A kept photo was left out of this engine: it shows no usable face, or another person's."


def offers(connection: Connection, principal: Principal) -> api.Page[api.Offer]:
    if not (principal.is_person or principal.is_invited):
        raise Problem("forbidden", "This route takes a person's token or an invitation. A key reads /v1/engines.")
    joined = engines_to_renew(connection, principal.person_id) if principal.person_id else []
    items = [
        api.Offer.model_validate(policy_of(engine).model_dump() | {"engine": engine.id, "linked": is_linked(engine)})
        for engine in find_engines(connection, [*principal.engines, *joined]).values()
    ]
    return api.Page[api.Offer](items=items, next_cursor=None)


def require_say(principal: Principal) -> None:
    if not principal.sees_all:
        raise Problem("forbidden", "Only a person's own token, or an admin, can opt them in.")


def admit(
    connection: Connection, principal: Principal, person_id: str, engine_id: str, *, lock: bool = False
) -> tuple[AnyRow, AnyRow]:
    """The person and the engine."""
    require_say(principal)
    person = find_person(connection, principal, person_id, lock=lock)
    if principal.is_person and engine_id not in (*principal.engines, *engines_to_renew(connection, person.id)):
        raise Problem("forbidden", "This token does not offer that engine. An admin can make one that does.")
    return person, find_engine(connection, engine_id, lock=lock)


def is_newcomer(connection: Connection, person_id: str, engine_id: str) -> bool:
    theirs = erasures.c.person_id == person_id, erasures.c.target == f"engine {engine_id}"
    return not (connection.scalar(select(exists().where(*theirs))) or store.find(connection, person_id, engine_id))


def photos_to_embed(connection: Connection, person_id: str, engine: AnyRow) -> list[str]:
    if engine.id in engines_of(connection, person_id):
        return []
    if not (kept := kept_photos_of(connection, person_id)):
        raise Problem("conflict", "No photo of this person was kept, so there is nothing to enrol. Add one first.")
    barred = vouching.unvouched(connection, person_id, engine.id).intersection(kept)
    # A vendor collects every photo.
    if barred and (is_linked(engine) or len(barred) == len(kept)):
        raise Problem(
            "conflict",
            "This person's photo was replaced through another engine, with nothing to show that it is still theirs. "
            "If it is not, remove it. An admin can vouch for the right face by adding a photo of it.",
        )
    return [] if is_linked(engine) else [photo_id for photo_id in kept if photo_id not in barred]


def opt_in(
    connection: Connection,
    records: Records,
    principal: Principal,
    person_id: str,
    engine_id: str,
    asked: api.Terms,
    made: Mapping[str, bytes],
) -> api.NewConsent:
    """`made` has a template for each kept photo, or nothing for one that could not be used."""
    person, engine = admit(connection, principal, person_id, engine_id, lock=True)
    wanted, present = photos_to_embed(connection, person.id, engine), store.find(connection, person.id, engine.id)
    if not present and set(wanted) != set(made):
        raise Problem("conflict", "The person's photos or opt-ins changed during this request. Send it again.")
    store.check(engine, asked)
    before = _last_agreed(present, lapses.forget(connection, person.id, engine.id))
    agreed, notices = terms.for_opt_in(connection, principal, engine, person.id, asked, before), []
    if present:
        store.renew(connection, principal, engine, person.id, agreed)
        if present.lapsed_at:
            templates.record_change(connection, engine.id)
        if not (is_linked(engine) or templates.of_person(connection, engine.id, person.id)):
            notices.append(api.Notice(code="no_template", detail=_NO_TEMPLATE, engine=engine.id))
    else:
        store.grant(connection, principal, engine, [person.id], agreed)
        for photo_id in () if is_linked(engine) else kept_photos_of(connection, person.id):
            if made.get(photo_id):
                block = templates.parse(engine, made[photo_id], count=1)
                templates.add(connection, records, engine.id, block, [photo_id])
            else:
                notices.append(api.Notice(code="photo_left_out", detail=_LEFT_OUT, engine=engine.id))
    row = connection.execute(store.with_terms().where(store.this(person.id, engine.id))).first()
    if row is None:
        raise Problem("invalid_request", "The consent expired as it was given. Choose a later `expires_at`.")
    return api.NewConsent(**dict(store.describe(row, Mask.of(engine))), notices=notices)


def _last_agreed(present: AnyRow | None, lapsed_release: list[str] | None) -> api.Terms | None:
    """It has an `expires_at` only while that is still to come."""
    if present is None:
        return None if lapsed_release is None else api.Terms(release=lapsed_release)
    is_over = present.expires_at and present.expires_at <= now()
    return api.Terms(**store.terms_of(present), **({} if is_over else {"expires_at": present.expires_at}))
