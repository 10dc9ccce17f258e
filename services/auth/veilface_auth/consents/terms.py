"""Who may set which terms. An operator words them and sets their end. A person may shorten them, or release less."""

from collections.abc import Sequence
from datetime import UTC

from sqlalchemy import select

from veilface import api
from veilface.errors import Problem
from veilface.runtime.ids import now
from veilface_auth.acts import Act
from veilface_auth.consents import grants, holds
from veilface_auth.model.engine import Engine
from veilface_auth.model.rows import Consent
from veilface_auth.storage.tables import consent_ends, lapses


def for_newcomers(act: Act, engine: Engine, person_ids: Sequence[str], asked: api.Terms) -> None:
    if act.principal.is_person:
        _require_wording(engine, asked, None)
    elif asked.expires_at:
        common = {"engine_id": engine.id, "ends_at": asked.expires_at.astimezone(UTC)}
        act.connection.execute(consent_ends.insert(), [{"person_id": person} | common for person in person_ids])


def for_opt_in(act: Act, engine: Engine, person_id: str, asked: api.Terms, before: api.Terms | None) -> api.Terms:
    """`before` is what the person last agreed to. To say nothing must not release more, or for longer."""
    policy, says_end = engine.policy, "expires_at" in asked.model_fields_set
    keeps_end = bool(before and "expires_at" in before.model_fields_set and not (says_end or policy.consent_days))
    kept = before.model_dump(include={"release", *["expires_at"] * keeps_end}) if before else {}
    terms = asked.model_copy(update=kept | asked.model_dump(exclude_none=True))
    this = consent_ends.c.person_id == person_id, consent_ends.c.engine_id == engine.id
    if not act.principal.is_person:
        if not keeps_end:
            act.connection.execute(consent_ends.delete().where(*this))
            for_newcomers(act, engine, [person_id], terms)
        return terms
    _require_wording(engine, asked, before)
    if before and before.notice_version == policy.notice_version:
        terms.purpose = asked.purpose or before.purpose
    if end := act.connection.scalar(select(consent_ends.c.ends_at).where(*this)):
        if end <= now():
            raise Problem("forbidden", f"The operator set this consent to end on {end:%Y-%m-%d}. Ask them for longer.")
        terms.expires_at = min(terms.expires_at or end, end)
    return terms


def releasing_no_more(act: Act, engine: Engine, person_id: str, asked: api.Terms) -> api.Terms:
    """For details that another tenant registered, which this one could otherwise release to itself."""
    connection, mine = act.connection, act.principal.engines
    lapsed = select(lapses.c.engine_id, lapses.c.release).filter_by(person_id=person_id)
    agreed: dict[str, list[str]] = dict(connection.execute(lapsed).all())
    for engine_id in mine:
        if consent := grants.find(connection, person_id, engine_id):
            agreed[engine_id] = consent.agreed.release
    for hold in holds.of_people(connection, [person_id]):
        if hold.state == "waiting":
            agreed[hold.engine_id] = hold.terms.release or []
    most = {name for engine_id in mine for name in agreed.get(engine_id, ())}

    def within(names: Sequence[str]) -> list[str]:
        return [name for name in names if name in most or name.partition(".")[0] in most]

    if asked.release is None:
        return asked if engine.id in agreed else asked.model_copy(update={"release": within(engine.policy.release)})
    if within(asked.release) != asked.release:
        raise Problem(
            "forbidden", "These details were registered elsewhere. Only an admin's key or link releases more."
        )
    return asked


def last_agreed(present: Consent | None, lapsed_release: list[str] | None) -> api.Terms | None:
    """It has an `expires_at` only while that is still to come."""
    if present is None:
        return None if lapsed_release is None else api.Terms(release=lapsed_release)
    is_over = present.expires_at and present.expires_at <= now()
    return api.Terms(**dict(present.agreed), **({} if is_over else {"expires_at": present.expires_at}))


def _require_wording(engine: Engine, asked: api.Terms, before: api.Terms | None) -> None:
    policy = engine.policy
    if asked.purpose not in (None, policy.purpose, before and before.purpose):
        raise Problem("forbidden", "Only an operator words a consent's `purpose`. Send the offer's, or leave it out.")
    if asked.notice_version and not policy.notice_version:
        raise Problem("conflict", f"The notice of engine {engine.id} has no version. Leave `notice_version` out.")
