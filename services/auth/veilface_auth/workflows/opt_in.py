"""Opting in after registration: edge embeds the kept photos that `prepare` names, and `opt_in` enrols them."""

from collections.abc import Mapping

from sqlalchemy import Connection

from veilface import api
from veilface.errors import Problem
from veilface_auth.acts import Act
from veilface_auth.consents import grants, holds, lapses, terms
from veilface_auth.engines import selfcheck
from veilface_auth.events import outbox
from veilface_auth.gallery import state, templates
from veilface_auth.gallery.search import Probe
from veilface_auth.model.engine import Engine, Hosted, Linked
from veilface_auth.model.principal import Principal
from veilface_auth.people import duplicates, erased, photos, vouching
from veilface_auth.queries import visibility
from veilface_auth.storage.reading import has_any
from veilface_auth.workflows import compare
from veilface_auth.workflows.compare import Findings, Sample
from veilface_auth.workflows.parts import Parts

_NO_TEMPLATE = "This engine has no face of the person, so it cannot recognise them until a photo is added."
_LEFT_OUT = "A kept photo was left out of this engine: it shows no usable face, or another person's."


def prepare(connection: Connection, principal: Principal, given: str, engine_id: str) -> tuple[str, Engine, list[str]]:
    """The person's real id, the engine, and the photos to embed for it."""
    person = visibility.find_person(connection, principal, given)
    engine = visibility.engine_to_join(connection, principal, person.id, engine_id)
    if not visibility.to_opt_in(connection, principal, [person.id]):
        raise Problem(
            "forbidden", "This person has left this key's engines. Only they or an admin can opt them in again."
        )
    return person.id, engine, _photos_to_embed(connection, person.id, engine)


def opt_in(
    parts: Parts, principal: Principal, given: str, engine_id: str, request: api.OptIn, made: Mapping[str, Probe]
) -> api.NewConsent:
    """`made` has a template for each kept photo, which is empty if the photo could not be used."""
    asked = api.Terms(**request.model_dump(exclude={"hold"}, exclude_unset=True))
    with parts.database.read() as connection:
        person_id, _, _ = prepare(connection, principal, given, engine_id)
        is_new = _is_newcomer(connection, person_id, engine_id)
    usable = [Sample(person_id, photo, {engine_id: probe}) for photo, probe in sorted(made.items()) if probe.ciphertext]
    # The first serves the engine's check of itself. On a person's own word, none may be someone else's face.
    searched = usable if principal.is_person else usable[:1] if is_new else []
    findings = [compare.other_people(parts, principal, sample) for sample in searched]
    found = max(findings, key=lambda each: bool(each.doubles), default=Findings())
    parts.worker.wait_for_room([engine_id] if made else [])
    with parts.acting(principal) as act:
        visibility.find_person(act.connection, principal, person_id, lock=True)
        engine = visibility.engine_to_join(act.connection, principal, person_id, engine_id, lock=True)
        held = holds.find(act.connection, person_id, engine_id)
        holds.check(held, request.hold, principal)
        if principal.is_tenant and not visibility.in_full(act.connection, principal, [person_id]):
            asked = terms.releasing_no_more(act, engine, person_id, asked)
        resembles = found.doubles.get(engine_id) or (held.resembles if held and principal.is_person else None)
        if resembles and not grants.find(act.connection, person_id, engine_id):
            hold(act, person_id, engine, resembles, asked)
        else:
            # Or one person could outvote a gallery, by leaving and coming back.
            is_new = _is_newcomer(act.connection, person_id, engine_id)
            consent = _consent(act, asked, person_id, engine, made)
            selfcheck.record(act, found.neighbours if is_new else {})
            duplicates.record(act.connection, person_id, found.alike)
            return consent
    raise Problem("conflict", holds.DETAIL, holds.HELD)


def hold(act: Act, person_id: str, engine: Engine, resembles: str, asked: api.Terms) -> None:
    grants.check(engine, asked)
    terms.for_newcomers(act, engine, [person_id], asked)
    holds.place(act, person_id, engine, resembles, asked)


def _consent(act: Act, asked: api.Terms, person_id: str, engine: Engine, made: Mapping[str, Probe]) -> api.NewConsent:
    connection, present = act.connection, grants.find(act.connection, person_id, engine.id)
    if not present and set(_photos_to_embed(connection, person_id, engine)) != set(made):
        raise Problem("conflict", "The person's photos or opt-ins changed during this request. Send it again.")
    before = terms.last_agreed(present, lapses.forget(connection, person_id, engine.id))
    if held := holds.take(connection, person_id, engine.id):
        if not asked.model_fields_set:  # An admin then only carries out what the person asked for.
            act = act.as_person(person_id)
        before, asked = held, holds.amended(held, asked)
    grants.check(engine, asked)
    agreed, notices = terms.for_opt_in(act, engine, person_id, asked, before), []
    if present:
        grants.renew(act, engine, person_id, agreed)
        if present.lapsed_at:
            state.record_change(connection, engine.id)
        if isinstance(engine, Hosted) and not templates.of_person(connection, engine.id, person_id):
            notices.append(api.Notice(code="no_template", detail=_NO_TEMPLATE, engine=engine.id))
    else:
        grants.grant(act, engine, [person_id], agreed)
        for photo_id in photos.kept(connection, person_id) if isinstance(engine, Hosted) else ():
            if photo_id in made and made[photo_id].ciphertext:
                block = templates.parse(engine.hosted(), made[photo_id].ciphertext, count=1)
                templates.add(connection, act.records, engine.id, block, [photo_id])
            else:
                notices.append(api.Notice(code="photo_left_out", detail=_LEFT_OUT, engine=engine.id))
    if (consent := grants.find(connection, person_id, engine.id, grants.in_force())) is None:
        raise Problem("invalid_request", "The consent expired as it was given. Choose a later `expires_at`.")
    outbox.announce(act, [engine], "opted_in", person_id)
    return api.NewConsent(**dict(grants.describe(consent, engine)), notices=notices)


def _is_newcomer(connection: Connection, person_id: str, engine_id: str) -> bool:
    has_left = has_any(connection, erased.of(person_id, f"engine {engine_id}"))
    return not (has_left or grants.find(connection, person_id, engine_id))


def _photos_to_embed(connection: Connection, person_id: str, engine: Engine) -> list[str]:
    if grants.find(connection, person_id, engine.id):
        return []
    if not (kept := [photo for photo in photos.of_people(connection, [person_id]) if photo.stored]):
        raise Problem("conflict", "No photo of this person was kept, so there is nothing to enrol. Add one first.")
    vouched = [photo.id for photo in kept if vouching.may_enter(photo, engine.id)]
    # A vendor collects every photo.
    if not vouched or (isinstance(engine, Linked) and len(vouched) < len(kept)):
        raise Problem(
            "conflict",
            "This person's photo was replaced through another engine, with nothing to show that it is still theirs. "
            "If it is not, remove it. An admin can vouch for the right face by adding a photo of it.",
        )
    return vouched if isinstance(engine, Hosted) else []
