import json
from datetime import UTC, datetime
from typing import Any

from pydantic import AwareDatetime, JsonValue
from sqlalchemy import Connection, Select, func, select

from veilface import api
from veilface.api.audit import Entry, Mark, canonical
from veilface.runtime.ids import now
from veilface_auth.storage.database import defer
from veilface_auth.storage.paging import AnyRow, Timeline
from veilface_auth.storage.tables import audit

_CHAIN_LOCK = 0x61756469  # "audi"


class Filter(Timeline):
    action: api.Text | None = None
    actor: api.Text | None = None
    engine: api.Text | None = None
    person_id: api.Text | None = None
    reference: api.Text | None = None
    since: AwareDatetime | None = None
    until: AwareDatetime | None = None


def record(
    connection: Connection,
    action: str,
    actor: str,
    *,
    engine: str | None = None,
    person_id: str | None = None,
    reference: str | None = None,
    **detail: JsonValue,
) -> None:
    """In the transaction that does the deed, so that there is no deed without its entry."""
    about = {"engine": engine, "person_id": person_id, "reference": reference}
    defer(connection, _append, Entry(sequence=0, at="", action=action, actor=actor, detail=detail, **about))


def head(connection: Connection) -> Mark:
    row = connection.execute(select(audit.c.sequence, audit.c.hash).order_by(audit.c.sequence.desc()).limit(1)).first()
    return Mark() if row is None else Mark(sequence=row.sequence, hash=str(row.hash))


def page(connection: Connection, wanted: Filter) -> api.Page[Entry]:
    rows, cursor = wanted.fetch(connection, _matching(wanted), audit.c.sequence, wanted.newest_first)
    return api.Page[Entry](items=[_entry(row) for row in rows], next_cursor=cursor)


def history(connection: Connection, person_id: str) -> list[Entry]:
    return [
        _entry(row) for row in connection.execute(_matching(Filter(person_id=person_id)).order_by(audit.c.sequence))
    ]


def _matching(wanted: Filter) -> Select[*tuple[Any, ...]]:
    query = select(audit)
    for name in ("action", "actor", "engine", "person_id", "reference"):
        if (value := getattr(wanted, name)) is not None:
            query = query.where(audit.c[name] == value)
    if wanted.since:
        query = query.where(audit.c.at >= _stamp(wanted.since))
    if wanted.until:
        query = query.where(audit.c.at < _stamp(wanted.until))
    return query


def _append(connection: Connection, entries: list[Entry]) -> None:
    if connection.dialect.name == "postgresql":
        connection.exec_driver_sql(f"SELECT pg_advisory_xact_lock({_CHAIN_LOCK})")
    previous, at = head(connection), _stamp(now())
    for entry in entries:
        entry.sequence, entry.at = previous.sequence + 1, at
        entry.hash = entry.chained_to(previous.hash)
        previous = Mark(sequence=entry.sequence, hash=entry.hash)
    connection.execute(audit.insert(), [entry.model_dump() | {"detail": canonical(entry.detail)} for entry in entries])


def _stamp(moment: datetime) -> str:
    """Of one length, so that text order is time order."""
    bounded = min(max(moment, datetime(1970, 1, 1, tzinfo=UTC)), datetime(9999, 1, 1, tzinfo=UTC))
    return bounded.astimezone(UTC).strftime("%Y-%m-%dT%H:%M:%S.%fZ")


def _entry(row: AnyRow) -> Entry:
    """A row that was tampered with must still be served, so that verifying can name it."""
    fields = {name: value if value is None else str(value) for name, value in row._asdict().items()}
    try:
        detail = json.loads(row.detail)
    except ValueError:
        detail = None
    if not isinstance(detail, dict) or canonical(detail) != row.detail:
        detail = {"unreadable": str(row.detail)}
    return Entry.model_validate(fields | {"detail": detail})


def record_restore(connection: Connection) -> None:
    record(connection, "data.restored", "veilface", reference="restore")


def latest(connection: Connection, reference: str) -> dict[str, Any] | None:
    """The detail of the last entry about this."""
    query = select(audit).where(audit.c.reference == reference).order_by(audit.c.sequence.desc())
    row = connection.execute(query.limit(1)).first()
    return None if row is None else _entry(row).detail


def last_restore(connection: Connection) -> datetime | None:
    at = connection.scalar(select(func.max(audit.c.at)).where(audit.c.reference == "restore"))
    return datetime.fromisoformat(at) if at else None
