"""Who came in. Visits are not stored: they are read from the audit log, in the order of its index by engine."""

import json
from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from datetime import UTC, date, datetime, timedelta
from typing import NamedTuple

from pydantic import Field
from sqlalchemy import ColumnElement, Connection, select

from veilface import api
from veilface.errors import Problem
from veilface_auth.audit.chain import about, stamp
from veilface_auth.doors import directory as doors
from veilface_auth.model.principal import Principal
from veilface_auth.queries import places
from veilface_auth.queries.places import Place
from veilface_auth.records import Records
from veilface_auth.storage import former_ids
from veilface_auth.storage.paging import Window
from veilface_auth.storage.reading import ids_of
from veilface_auth.storage.tables import audit

# Someone who waits at a kiosk is granted again and again.
_SAME_VISIT = timedelta(minutes=2)
_LONGEST = timedelta(days=366)
_BATCH, _MOST_GRANTS = 5000, 500_000
_EPOCH, _MICROSECOND = datetime(1970, 1, 1, tzinfo=UTC), timedelta(microseconds=1)


class _Wanted(Window):
    door: api.EngineId | None = None
    engine: api.EngineId | None = Field(None, description="In place of `door`: all its doors, and its own matches.")
    person_id: api.Text | None = None


class Between(_Wanted):
    since: api.Moment
    until: api.Moment = Field(description="The first moment that is left out. At most 366 days after `since`.")
    # A visit's first grant: its time in microseconds, and its entry's number.
    cursor: str | None = Field(None, pattern=r"^[0-9]{1,17}\.[0-9]{1,18}$")


class Month(_Wanted):
    limit: int = Field(100, ge=1, le=5000, description="Each page reads the whole month, so ask for large ones.")
    month: str = Field(pattern=r"^2[0-9]{3}-(0[1-9]|1[0-2])$", examples=["2026-03"])
    timezone: api.Text | None = Field(None, description="By default the door's, or that of all the engine's doors.")


class _Grant(NamedTuple):
    at: datetime
    sequence: int
    # None by hand.
    person_id: str | None
    door: str | None
    has_failed: bool


@dataclass(slots=True)
class _Visit:
    first: _Grant
    last_at: datetime
    grants: int = 0
    failed_orders: int = 0


@dataclass
class _Tally:
    days: Counter[date] = field(default_factory=Counter)
    failed: Counter[date] = field(default_factory=Counter)


def page(connection: Connection, records: Records, principal: Principal, wanted: Between) -> api.Page[api.Visit]:
    place = places.find(connection, principal, wanted.engine, wanted.door)
    if not wanted.since < wanted.until <= wanted.since + _LONGEST:
        raise Problem("invalid_request", "`until` must come after `since`, by at most 366 days.")
    microseconds, sequence = map(int, (wanted.cursor or "0.0").split("."))
    after = _EPOCH + microseconds * _MICROSECOND, sequence
    # From a little earlier, to tell a visit of the page before from a new one.
    since, found = max(wanted.since, after[0] - _SAME_VISIT), list[_Visit]()
    for grant, visit in _visits(_grants(connection, principal, place, wanted.person_id, since, wanted.until)):
        if len(found) > wanted.limit:
            if grant.at - max(each.last_at for each in found[:-1]) > _SAME_VISIT:
                break
        elif visit.first is grant and (grant.at, grant.sequence) > after:
            found.append(visit)
    shown, cursor = found[: wanted.limit], None
    if len(found) > wanted.limit:
        cursor = f"{(shown[-1].first.at - _EPOCH) // _MICROSECOND}.{shown[-1].first.sequence}"
    person_ids = {visit.first.person_id for visit in shown if visit.first.person_id}
    named = places.visitors(connection, records, principal, place, person_ids)
    items = [
        api.Visit(
            at=visit.first.at,
            last_at=visit.last_at,
            engine=place.engine.id,
            door=visit.first.door,
            person=named.get(visit.first.person_id or ""),
            grants=visit.grants,
            failed_orders=visit.failed_orders,
        )
        for visit in shown
    ]
    return api.Page(items=items, next_cursor=cursor)


def month(connection: Connection, records: Records, principal: Principal, wanted: Month) -> api.MonthVisits:
    place = places.find(connection, principal, wanted.engine, wanted.door)
    zone = doors.zone(wanted.timezone or _timezone(connection, principal, place))
    since = datetime.strptime(wanted.month, "%Y-%m").replace(tzinfo=zone)
    until = (since + timedelta(days=31)).replace(day=1)
    grants = _grants(connection, principal, place, wanted.person_id, since, until)
    tallies: dict[str, _Tally] = defaultdict(_Tally)
    for visit in [visit for grant, visit in _visits(grants) if visit.first is grant]:
        if person_id := visit.first.person_id:
            day = visit.first.at.astimezone(zone).date()
            tallies[person_id].days[day] += 1
            tallies[person_id].failed[day] += visit.failed_orders == visit.grants
    hide = principal.pseudonyms_in([place.engine.id]).hide
    rest = [each for shown, each in sorted((hide(each), each) for each in tallies) if shown > (wanted.cursor or "")]
    named = places.visitors(connection, records, principal, place, rest[: wanted.limit])
    days = [
        api.DayVisits(
            day=day,
            visits=sum(tally.days[day] for tally in tallies.values()),
            failed=sum(tally.failed[day] for tally in tallies.values()),
            people=sum(day in tally.days for tally in tallies.values()),
        )
        for day in (since.date() + timedelta(days=number) for number in range((until.date() - since.date()).days))
    ]
    items = [
        api.PersonVisits(person=person, visits=tally.days.total(), failed=tally.failed.total(), days=tally.days)
        for person, tally in ((person, tallies[person_id]) for person_id, person in named.items())
    ]
    return api.MonthVisits(
        items=items,
        next_cursor=items[-1].person.id if len(rest) > wanted.limit else None,
        month=wanted.month,
        timezone=zone.key,
        visits=sum(day.visits for day in days),
        people=len(tallies),
        days=days,
    )


def _timezone(connection: Connection, principal: Principal, place: Place) -> str:
    its = doors.DoorWindow(engine=place.engine.id, limit=1000)
    among = [place.door] if place.door else doors.page(connection, principal, its).items
    if len(zones := {door.timezone for door in among if door.timezone}) > 1:
        raise Problem("invalid_request", "This engine's doors are in several time zones. Give `timezone`, or a door.")
    return zones.pop() if zones else "UTC"


def _visits(grants: Iterator[_Grant]) -> Iterator[tuple[_Grant, _Visit]]:
    """Each grant with its visit, to which later grants may still add."""
    latest: dict[tuple[str | None, str | None], _Visit] = {}
    for grant in grants:
        visit = latest.get(whose := (grant.person_id, grant.door))
        if visit is None or grant.person_id is None or grant.at - visit.last_at > _SAME_VISIT:
            visit = latest[whose] = _Visit(grant, grant.at)
        visit.last_at = grant.at
        visit.grants += 1
        visit.failed_orders += grant.has_failed
        yield grant, visit


def _grants(
    connection: Connection, principal: Principal, place: Place, person: str | None, since: datetime, until: datetime
) -> Iterator[_Grant]:
    is_match = (audit.c.action == "decision") & places.has("outcome", "match")
    wanted: list[ColumnElement[bool]] = [is_match | (audit.c.action == "door.opened_by_hand")]
    wanted += [about(connection, principal.meanings(person))] if person else []
    query = select(audit.c.at, audit.c.sequence, audit.c.person_id, audit.c.reference, audit.c.detail)
    query = query.where(*wanted, audit.c.at < stamp(until)).order_by(audit.c.at, audit.c.sequence).limit(_BATCH)
    at, sequence = stamp(since), 0
    # Each person's id of today, which differs if their record was merged into another.
    present: dict[str, str] = {}
    for _ in range(_MOST_GRANTS // _BATCH):
        rest = query.where(*place.entries(at), (audit.c.at > at) | (audit.c.sequence > sequence))
        rows = connection.execute(rest).all()
        if not rows:
            return
        # An order has failed within seconds of its grant, or not at all.
        soon = audit.c.at < stamp(datetime.fromisoformat(rows[-1].at) + _SAME_VISIT)
        failures = *place.entries(rows[0].at), soon, audit.c.action == "door.failed"
        failed = set(ids_of(connection, audit.c.reference, *failures))
        new = {person_id for _, _, person_id, _, _ in rows if person_id and person_id not in present}
        present |= {person_id: person_id for person_id in new} | former_ids.present(connection, new)
        door_of = {detail: json.loads(detail).get("door") for detail in {detail for *_, detail in rows}}
        for at, sequence, person_id, reference, detail in rows:
            moment = datetime.fromisoformat(at)
            yield _Grant(moment, sequence, present.get(person_id), door_of[detail], reference in failed)
        if len(rows) < _BATCH:
            return
    raise Problem("invalid_request", f"That takes over {_MOST_GRANTS:,} grants to answer. Ask for one door or person.")
