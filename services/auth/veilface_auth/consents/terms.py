"""Who may set which terms. An operator words them and sets their end. A person may shorten them, or release less."""

from collections.abc import Sequence
from datetime import UTC, datetime
from typing import Any

from sqlalchemy import ColumnElement, Connection, select

from veilface import api
from veilface.errors import Problem
from veilface.runtime.ids import now
from veilface_auth.engines.service import policy_of
from veilface_auth.keys.principal import Principal
from veilface_auth.storage.paging import AnyRow
from veilface_auth.storage.tables import consent_ends


def for_newcomers(
    connection: Connection, principal: Principal, engine: AnyRow, person_ids: Sequence[str], asked: api.Terms
) -> api.Terms:
    if principal.is_person:
        _require_wording(engine, asked, None)
    elif asked.expires_at:
        _set_end(connection, engine.id, person_ids, asked.expires_at)
    return asked


def for_opt_in(
    connection: Connection,
    principal: Principal,
    engine: AnyRow,
    person_id: str,
    asked: api.Terms,
    before: api.Terms | None,
) -> api.Terms:
    """`before` is what the person last agreed to. To say nothing must not release more, or for longer."""
    policy, says_end = policy_of(engine), "expires_at" in asked.model_fields_set
    keeps_end = bool(before and "expires_at" in before.model_fields_set and not (says_end or policy.consent_days))
    kept: dict[str, Any] = before.model_dump(include={"release", *["expires_at"] * keeps_end}) if before else {}
    terms = asked.model_copy(update=kept | asked.model_dump(exclude_none=True))
    this = _this(person_id, engine.id)
    if not principal.is_person:
        if not keeps_end:
            connection.execute(consent_ends.delete().where(this))
            for_newcomers(connection, principal, engine, [person_id], terms)
        return terms
    _require_wording(engine, asked, before)
    if before and before.notice_version == policy.notice_version:
        terms.purpose = asked.purpose or before.purpose
    if end := connection.scalar(select(consent_ends.c.ends_at).where(this)):
        if end <= now():
            raise Problem("forbidden", f"The operator set this consent to end on {end:%Y-%m-%d}. Ask them for longer.")
        terms.expires_at = min(terms.expires_at or end, end)
    return terms


def _require_wording(engine: AnyRow, asked: api.Terms, before: api.Terms | None) -> None:
    policy = policy_of(engine)
    if asked.purpose not in (None, policy.purpose, before and before.purpose):
        raise Problem("forbidden", "Only an operator words a consent's `purpose`. Send the offer's, or leave it out.")
    if asked.notice_version and not policy.notice_version:
        raise Problem("conflict", f"The notice of engine {engine.id} has no version. Leave `notice_version` out.")


def _set_end(connection: Connection, engine_id: str, person_ids: Sequence[str], end: datetime) -> None:
    rows = [{"person_id": person, "engine_id": engine_id, "ends_at": end.astimezone(UTC)} for person in person_ids]
    connection.execute(consent_ends.insert(), rows)


def _this(person_id: str, engine_id: str) -> ColumnElement[bool]:
    return (consent_ends.c.person_id == person_id) & (consent_ends.c.engine_id == engine_id)
