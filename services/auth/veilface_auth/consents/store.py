"""Consents as rows, and each engine's count of them. A writer holds the engine's lock."""

import hashlib
import json
from collections.abc import Sequence
from datetime import UTC, datetime, timedelta
from typing import Any

from sqlalchemy import ColumnElement, Connection, Select, or_, select

from veilface import api
from veilface.api.audit import canonical
from veilface.errors import Problem
from veilface.runtime.ids import now
from veilface_auth.audit import log as audit
from veilface_auth.engines.service import policy_of
from veilface_auth.keys.principal import Principal
from veilface_auth.keys.pseudonyms import Mask
from veilface_auth.links import outbox
from veilface_auth.people.details import EVERYTHING
from veilface_auth.storage.database import insert_new
from veilface_auth.storage.paging import AnyRow
from veilface_auth.storage.tables import consents, engines, terms

# A consent from before terms were recorded.
_UNRECORDED = {"purpose": None, "notice_version": None, "release": list(EVERYTHING)}
_LATEST = datetime(9999, 1, 1, tzinfo=UTC)


def in_force() -> ColumnElement[bool]:
    return or_(consents.c.expires_at.is_(None), consents.c.expires_at > now())


def with_terms() -> Select[*tuple[Any, ...]]:
    """The consents that are in force."""
    return with_any_terms().where(in_force())


def with_any_terms() -> Select[*tuple[Any, ...]]:
    return select(consents, terms.c.content).outerjoin(terms, terms.c.id == consents.c.terms_id)


def find(connection: Connection, person_id: str, engine_id: str) -> AnyRow | None:
    """In force or not."""
    return connection.execute(with_any_terms().where(this(person_id, engine_id))).first()


def terms_of(row: AnyRow) -> dict[str, Any]:
    return json.loads(row.content) if row.content else _UNRECORDED


def describe(row: AnyRow, mask: Mask) -> api.Consent:
    about = {"engine": row.engine_id, "pseudonym": mask.hide(row.person_id)}
    return api.Consent.model_validate(row._asdict() | terms_of(row) | about)


def grant(
    connection: Connection, principal: Principal, engine: AnyRow, person_ids: Sequence[str], asked: api.Terms
) -> None:
    """None of these people is in the engine yet."""
    columns, agreed = _settle(connection, engine, asked)
    connection.execute(consents.insert(), [columns | {"person_id": p, "engine_id": engine.id} for p in person_ids])
    _count(connection, engine.id, len(person_ids))
    for person_id in person_ids:
        outbox.announce(connection, [engine], "opted_in", person_id)
    # An import's ids are made in order, so the first and the last mark them all.
    many = {"people": len(person_ids), "first": person_ids[0], "last": person_ids[-1]}
    who: dict[str, Any] = {"person_id": person_ids[0]} if len(person_ids) == 1 else many
    audit.record(connection, "consent.granted", principal.key_id, engine=engine.id, **who, **agreed)


def renew(connection: Connection, principal: Principal, engine: AnyRow, person_id: str, asked: api.Terms) -> None:
    columns, agreed = _settle(connection, engine, asked)
    connection.execute(consents.update().where(this(person_id, engine.id)).values(columns | {"lapsed_at": None}))
    outbox.announce(connection, [engine], "opted_in", person_id)
    audit.record(connection, "consent.renewed", principal.key_id, engine=engine.id, person_id=person_id, **agreed)


def revoke(connection: Connection, person_id: str, engine_id: str) -> None:
    _count(connection, engine_id, -connection.execute(consents.delete().where(this(person_id, engine_id))).rowcount)


def this(person_id: str, engine_id: str) -> ColumnElement[bool]:
    return (consents.c.person_id == person_id) & (consents.c.engine_id == engine_id)


def last_active(consent: AnyRow) -> datetime:
    """It never goes back in one database's life, so it tells which of two backups knows more."""
    moment: datetime = max(consent.granted_at, consent.last_used_at or consent.granted_at)
    return moment


def check(engine: AnyRow, asked: api.Terms) -> None:
    current = policy_of(engine).notice_version
    if current and asked.notice_version not in (None, current):
        raise Problem("conflict", f"The notice of engine {engine.id} has changed. Show the present one, and ask again.")
    if asked.expires_at and not now() < asked.expires_at < _LATEST:
        raise Problem("invalid_request", "`expires_at` must lie in the future, and before the year 9999.")


def _settle(connection: Connection, engine: AnyRow, asked: api.Terms) -> tuple[dict[str, Any], dict[str, Any]]:
    """A consent's columns, and what it says."""
    check(engine, asked)
    policy, moment = policy_of(engine), now()
    agreed = policy.model_dump(include=set(_UNRECORDED)) | asked.model_dump(exclude={"expires_at"}, exclude_none=True)
    ends = [asked.expires_at.astimezone(UTC)] if asked.expires_at else []
    ends += [moment + timedelta(days=policy.consent_days)] if policy.consent_days else []
    content, expires_at = canonical(agreed), min(ends, default=None)
    digest = hashlib.sha256(f"{engine.id} {content}".encode()).digest()
    known = select(terms.c.id).where(terms.c.digest == digest)
    if connection.scalar(known) is None:
        insert_new(connection, terms, content=content, digest=digest)
    columns = {"terms_id": connection.scalar(known), "granted_at": moment, "expires_at": expires_at}
    return columns, agreed | {"expires_at": expires_at and expires_at.isoformat()}


def _count(connection: Connection, engine_id: str, change: int) -> None:
    connection.execute(engines.update().where(engines.c.id == engine_id).values(people=engines.c.people + change))
