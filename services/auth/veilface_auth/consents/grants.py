"""Consents as rows, and each engine's count of them. A writer holds the engine's lock."""

import hashlib
from collections.abc import Iterable, Sequence
from datetime import UTC, datetime, timedelta
from typing import Any

from sqlalchemy import ColumnElement, Connection, bindparam, or_, select, text

from veilface import api
from veilface.api.audit import canonical
from veilface.errors import Problem
from veilface.runtime.ids import now
from veilface_auth.acts import Act
from veilface_auth.model.engine import Engine
from veilface_auth.model.rows import Agreed, Consent
from veilface_auth.storage.database import insert_new
from veilface_auth.storage.reading import has_any, ids_of, read_first
from veilface_auth.storage.tables import consents, engines, terms
from veilface_auth.storage.writing import insert_many

_LATEST = datetime(9999, 1, 1, tzinfo=UTC)
# In force or not.
WITH_TERMS = select(consents, terms.c.content.label("agreed")).outerjoin(terms, terms.c.id == consents.c.terms_id)


_CHANGE = consents.update().filter_by(person_id=bindparam("whose"), engine_id=bindparam("where"))


def in_force() -> ColumnElement[bool]:
    """At the moment when its query is run."""
    moment = bindparam("now", callable_=lambda: now(), type_=consents.c.expires_at.type, unique=True)
    return or_(consents.c.expires_at.is_(None), consents.c.expires_at > moment)


def this(person_id: str, engine_id: str) -> ColumnElement[bool]:
    return (consents.c.person_id == person_id) & (consents.c.engine_id == engine_id)


def find(connection: Connection, person_id: str, engine_id: str, *conditions: ColumnElement[bool]) -> Consent | None:
    return read_first(connection, Consent, WITH_TERMS.where(this(person_id, engine_id), *conditions))


def engines_of(connection: Connection, person_id: str) -> list[str]:
    """With any whose consent has ended, but which still has their templates."""
    return ids_of(connection, consents.c.engine_id, consents.c.person_id == person_id)


def has_exempt(connection: Connection, engine_id: str, person_id: str | None) -> bool:
    """Whether this person, or with None anyone, is exempt from the engine's challenge."""
    whose = this(person_id, engine_id) if person_id else consents.c.engine_id == engine_id
    return has_any(connection, whose, text("exempt = true"))  # As the index has it, or SQLite would not use that.


def describe(consent: Consent, engine: Engine) -> api.Consent:
    pseudonym = engine.pseudonyms.hide(consent.person_id)
    return api.Consent(**dict(consent), **dict(consent.agreed), engine=engine.id, pseudonym=pseudonym)


def check(engine: Engine, asked: api.Terms) -> None:
    current = engine.policy.notice_version
    if current and asked.notice_version not in (None, current):
        raise Problem("conflict", f"The notice of engine {engine.id} has changed. Show the present one, and ask again.")
    if asked.expires_at and not now() < asked.expires_at < _LATEST:
        raise Problem("invalid_request", "`expires_at` must lie in the future, and before the year 9999.")


def grant(act: Act, engine: Engine, person_ids: Sequence[str], asked: api.Terms) -> None:
    """None of these people is in the engine yet."""
    columns, agreed = _settle(act.connection, engine, asked)
    insert_many(act.connection, consents, columns | {"engine_id": engine.id}, person_id=person_ids)
    _count(act.connection, engine.id, len(person_ids))
    if len(person_ids) > 1:  # An import's ids are made in order, so the first and the last mark them all.
        agreed |= {"people": len(person_ids), "first": person_ids[0], "last": person_ids[-1]}
    act.audit("consent.granted", engine=engine.id, person_id=person_ids[0] if len(person_ids) == 1 else None, **agreed)


def renew(act: Act, engine: Engine, person_id: str, asked: api.Terms) -> None:
    columns, agreed = _settle(act.connection, engine, asked)
    change(act.connection, person_id, engine.id, **columns, lapsed_at=None)
    act.audit("consent.renewed", engine=engine.id, person_id=person_id, **agreed)


def change(connection: Connection, person_id: str, engine_id: str, **columns: object) -> bool:
    """False if there is no such consent."""
    return connection.execute(_CHANGE, columns | {"whose": person_id, "where": engine_id}).rowcount == 1


def put(connection: Connection, consent: Consent, worded_as: str) -> None:
    """In place of any that the person has there, with the notice that the record `worded_as` was shown."""
    shown = terms.c.id == consents.c.terms_id, this(worded_as, consent.engine_id)
    notice = connection.scalar(select(terms.c.notice).where(*shown))
    digest = _keep(connection, consent.engine_id, consent.agreed, notice)
    columns = consent.model_dump(exclude={"person_id", "engine_id", "agreed"})
    columns["terms_id"] = connection.scalar(select(terms.c.id).where(terms.c.digest == digest))
    if not change(connection, consent.person_id, consent.engine_id, **columns):
        connection.execute(
            consents.insert().values(person_id=consent.person_id, engine_id=consent.engine_id, **columns)
        )
        _count(connection, consent.engine_id, 1)


def revoke(connection: Connection, person_id: str, engine_id: str) -> None:
    revoke_all(connection, [person_id], engine_id)


def revoke_all(connection: Connection, person_ids: Iterable[str], engine_id: str) -> None:
    theirs = consents.c.person_id.in_(person_ids), consents.c.engine_id == engine_id
    _count(connection, engine_id, -connection.execute(consents.delete().where(*theirs)).rowcount)


def keep_terms(connection: Connection, engine: Engine, agreed: Agreed) -> bytes:
    """With the notice's text, unless the person read another version. Their digest names them in the audit log."""
    policy = engine.policy
    notice = (policy.notice or "") if agreed.notice_version == policy.notice_version else None
    return _keep(connection, engine.id, agreed, notice)


def _keep(connection: Connection, engine_id: str, agreed: Agreed, notice: str | None) -> bytes:
    content = canonical(agreed.model_dump())
    digest = hashlib.sha256(canonical([engine_id, content, notice]).encode()).digest()
    if not has_any(connection, terms.c.digest == digest):
        # PostgreSQL's text cannot hold a NUL.
        insert_new(connection, terms, content=content, digest=digest, notice=notice and notice.replace("\0", "\ufffd"))
    return digest


def _settle(connection: Connection, engine: Engine, asked: api.Terms) -> tuple[dict[str, object], dict[str, Any]]:
    """A consent's columns, and what the audit log says of it."""
    check(engine, asked)
    policy, moment = engine.policy, now()
    agreed = Agreed(**dict(policy) | asked.model_dump(exclude_none=True))
    ends = [asked.expires_at.astimezone(UTC)] if asked.expires_at else []
    ends += [moment + timedelta(days=policy.consent_days)] if policy.consent_days else []
    digest, expires_at = keep_terms(connection, engine, agreed), min(ends, default=None)
    known = select(terms.c.id).where(terms.c.digest == digest)
    columns = {"terms_id": connection.scalar(known), "granted_at": moment, "expires_at": expires_at}
    return columns, agreed.model_dump() | {"expires_at": expires_at and expires_at.isoformat(), "terms": digest.hex()}


def _count(connection: Connection, engine_id: str, change: int) -> None:
    connection.execute(engines.update().where(engines.c.id == engine_id).values(people=engines.c.people + change))
