import json
import re
from collections.abc import Iterable, Iterator, Sequence
from datetime import UTC, datetime

from pydantic import AwareDatetime
from sqlalchemy import ColumnElement, Connection, false, func, select, text

from veilface import api
from veilface.api.audit import PRUNED, Entry, Mark, canonical
from veilface.runtime.ids import is_id, now
from veilface_auth.storage import former_ids
from veilface_auth.storage.paging import Timeline
from veilface_auth.storage.reading import AnySelect, ids_of, read_all, read_first
from veilface_auth.storage.tables import audit

_CHAIN_LOCK = 0x61756469  # "audi"
_NEAR = 10_000
_HEAD = select(audit.c.sequence, audit.c.hash).order_by(audit.c.sequence.desc()).limit(1)
_INSERT = audit.insert()
# What a restore's entry is about.
RESTORE = "restore"
# What the entry of VEILFACE_UNUSED_DAYS is about.
UNUSED_DAYS = "unused_days"
# The latest entry about each of these is read as state, so a pruning's own entry carries it on.
STATE = (RESTORE, UNUSED_DAYS)


class Filter(Timeline):
    action: api.Text | None = None
    actor: api.Text | None = None
    engine: api.Text | None = None
    door: api.EngineId | None = None
    person_id: api.Text | None = None
    reference: api.Text | None = None
    since: AwareDatetime | None = None
    until: AwareDatetime | None = None


def append(connection: Connection, entries: list[Entry]) -> tuple[Mark, Mark]:
    """As the last thing in a write, since every writer waits for this lock. Gives the log's end before and after."""
    if connection.dialect.name == "postgresql":
        connection.exec_driver_sql(f"SELECT pg_advisory_xact_lock({_CHAIN_LOCK})")
    previous, at = (before := head(connection)), stamp(now())
    for entry in entries:
        entry.sequence, entry.at = previous.sequence + 1, at
        entry.hash = entry.chained_to(previous.hash)
        previous = Mark(sequence=entry.sequence, hash=entry.hash)
    connection.execute(_INSERT, [entry.model_dump() | {"detail": canonical(entry.detail)} for entry in entries])
    return before, previous


def head(connection: Connection) -> Mark:
    row = connection.execute(_HEAD).first()
    return Mark() if row is None else Mark(sequence=row.sequence, hash=str(row.hash))


def page(connection: Connection, wanted: Filter, *conditions: ColumnElement[bool]) -> api.Page[Entry]:
    query = (
        select(audit)
        .where(*conditions)
        .filter_by(**wanted.model_dump(include=set(Entry.model_fields) - {"person_id"}, exclude_none=True))
    )
    if wanted.person_id:
        query = query.where(about(connection, [wanted.person_id]))
    if wanted.door:
        query = query.where(audit.c.detail.contains(canonical({"door": wanted.door})[1:-1], autoescape=True))
    # As an expression, so that entries are read in their order, and not all found by their times and then sorted.
    query = query.where(*_during(wanted, audit.c.at + ""))
    if not (wanted.person_id or wanted.reference):
        # As their indexes have it. SQLite would otherwise prefer those to a person's, in every query.
        query = query.where(*(text(f"{name} <> ''") for name in ("action", "actor") if getattr(wanted, name)))
        if wanted.since or wanted.until:
            return _in_period(connection, wanted, query)
    return wanted.fetch(connection, _entry, query, audit.c.sequence)


def _in_period(connection: Connection, wanted: Filter, query: AnySelect) -> api.Page[Entry]:
    """A clock can be set back, so a period's ends are found among all its times. A later page is sought near first."""
    start = int(wanted.cursor) if wanted.cursor and re.fullmatch("[0-9]{1,18}", wanted.cursor) else None
    if start is not None:
        near = audit.c.sequence > start - _NEAR if wanted.newest_first else audit.c.sequence < start + _NEAR
        if (found := wanted.fetch(connection, _entry, query.where(near), audit.c.sequence)).next_cursor:
            return found
    sequence = audit.c.sequence + 0  # Or PostgreSQL would walk in from each end of the log.
    ends = select(func.min(sequence), func.max(sequence)).where(*_during(wanted, audit.c.at))
    if start is not None:
        ends = ends.where(sequence < start if wanted.newest_first else sequence > start)
    first, last = connection.execute(ends).one()
    within = false() if first is None else audit.c.sequence.between(first, last)
    return wanted.fetch(connection, _entry, query.where(within), audit.c.sequence)


def _during(wanted: Filter, at: ColumnElement[str]) -> list[ColumnElement[bool]]:
    return ([at >= stamp(wanted.since)] if wanted.since else []) + ([at < stamp(wanted.until)] if wanted.until else [])


def about(connection: Connection, person_ids: Sequence[str]) -> ColumnElement[bool]:
    """Under the ids of records that were merged into theirs too."""
    return audit.c.person_id.in_([*person_ids, *former_ids.with_former(connection, filter(is_id, person_ids))])


def history(connection: Connection, person_id: str, *conditions: ColumnElement[bool]) -> Iterator[list[Entry]]:
    query = select(audit).where(about(connection, [person_id]), *conditions).order_by(audit.c.sequence)
    with connection.execute(query.execution_options(yield_per=1000)) as rows:
        yield from ([_entry(**row._asdict()) for row in part] for part in rows.partitions())


def latest(connection: Connection, reference: str) -> Entry | None:
    """About one of `STATE`. If it was pruned, only its `at` and `detail` are left."""
    if entry := _last(connection, reference=reference):
        return entry
    carried = mark.detail.get(reference) if (mark := last_pruning(connection)) else None
    return Entry.model_validate(mark.model_dump() | carried) if mark and isinstance(carried, dict) else None


def last_pruning(connection: Connection) -> Entry | None:
    return _last(connection, reference=PRUNED, action=PRUNED)


def pruned_through(connection: Connection) -> int:
    through = mark.detail.get("through") if (mark := last_pruning(connection)) else 0
    return through if isinstance(through, int) and 0 <= through < 2**63 else 0


def pruned_until(connection: Connection) -> str:
    """As a `stamp`. What was recorded by then is no longer known."""
    return str(mark.detail.get("until", "")) if (mark := last_pruning(connection)) else ""


def oldest(connection: Connection, limit: int, *conditions: ColumnElement[bool]) -> list[Entry]:
    return read_all(connection, _entry, select(audit).where(*conditions).order_by(audit.c.sequence).limit(limit))


def recorded(connection: Connection, references: Iterable[str]) -> list[str]:
    return ids_of(connection, audit.c.reference, audit.c.reference.in_(references))


def stamp(moment: datetime) -> str:
    """Of one length, so that text order is time order."""
    bounded = min(max(moment, datetime(1970, 1, 1, tzinfo=UTC)), datetime(9999, 1, 1, tzinfo=UTC))
    return bounded.astimezone(UTC).strftime("%Y-%m-%dT%H:%M:%S.%fZ")


def _last(connection: Connection, **columns: str) -> Entry | None:
    return read_first(connection, _entry, select(audit).filter_by(**columns).order_by(audit.c.sequence.desc()).limit(1))


def _entry(**row: object) -> Entry:
    """A row that was tampered with must still be served, so that verifying can name it."""
    fields = {name: value if value is None else str(value) for name, value in row.items()}
    try:
        detail = json.loads(str(row["detail"]))
    except ValueError:
        detail = None
    if not isinstance(detail, dict) or canonical(detail) != row["detail"]:
        detail = {"unreadable": fields["detail"]}
    return Entry.model_validate(fields | {"detail": detail})
