import csv
from collections.abc import Iterable, Sequence
from datetime import datetime
from pathlib import Path
from typing import Annotated, Literal
from zoneinfo import ZoneInfo

import typer

from veilface import api
from veilface.client import Client
from veilface.errors import Explained
from veilface.files import replacing
from veilface_tools.cli import periods
from veilface_tools.cli.options import (
    ByExternalId,
    Force,
    Json,
    Person,
    check_target,
    connect,
    person_meant,
    zone_named,
)
from veilface_tools.cli.output import say, show, show_list, table
from veilface_tools.lists.spreadsheets import as_text

app = typer.Typer(name="desk", no_args_is_help=True, help="Who came in, and why someone is not let in.")

Door = Annotated[str | None, typer.Option("--door", "-d", help="The door's id.")]
Engine = Annotated[str | None, typer.Option("--engine", "-e", help="In place of --door: all of an engine.")]
Only = Annotated[str | None, typer.Option("--person", help="Only the person with this id.")]
Zone = Annotated[str | None, typer.Option(help="Such as Europe/London. By default the door's, or else UTC.")]
Sheet = Annotated[Path | None, typer.Option("--csv", metavar="OUT", help="Write a spreadsheet instead.")]


@app.command()
def visits(
    door: Door = None,
    engine: Engine = None,
    on: Annotated[str | None, typer.Option(help="A day: 2027-01-31 or yesterday. Today by default.")] = None,
    since: Annotated[str | None, typer.Option("--since", "--from", help=periods.HELP)] = None,
    until: Annotated[str | None, typer.Option("--until", "--to", help="The same. A day is taken in whole.")] = None,
    person: Only = None,
    external_id: ByExternalId = None,
    timezone: Zone = None,
    sheet: Sheet = None,
    force: Force = False,
    as_json: Json = False,
) -> None:
    """List who came through a door between two times."""
    client = _client(door, engine, sheet, force, as_json)
    zone = _zone(client, door, engine, timezone)
    start, end = periods.between(on, since, until, zone, datetime.now(zone).date())
    only = _only(client, person, external_id)
    found = client.visits(door=door, engine=engine, since=start, until=end, person_id=only)
    if as_json:
        show_list(found, as_json, [])
        return
    rows = (
        [f"{visit.at.astimezone(zone):%Y-%m-%d %H:%M:%S}", visit.door, *_named(visit.person), _note(visit)]
        for visit in found
    )
    say(f"From {_clock(start, zone)} until {_clock(end, zone)}.")
    _lay_out([f"time ({zone.key})", "door", "name", "external_id", "id", "note"], rows, sheet, force)


@app.command()
def month(
    which: Annotated[
        str | None, typer.Argument(metavar="[MONTH]", help="2027-01 or last. This one by default.")
    ] = None,
    door: Door = None,
    engine: Engine = None,
    by: Annotated[Literal["person", "day"], typer.Option(help="A row for each.")] = "person",
    person: Only = None,
    external_id: ByExternalId = None,
    timezone: Zone = None,
    sheet: Sheet = None,
    force: Force = False,
    as_json: Json = False,
) -> None:
    """Count a month's visits by person or by day. A spreadsheet by person also has a column for each day."""
    client = _client(door, engine, sheet, force, as_json)
    zone, only = _zone(client, door, engine, timezone), _only(client, person, external_id)
    which = periods.month(which, datetime.now(zone).date())
    found = client.visits_in_month(which, door=door, engine=engine, timezone=zone.key, person_id=only)
    show(found, as_json, f"{which} in {zone.key}. Visits: {found.visits:,}. People: {found.people:,}.")
    if as_json:
        return
    rows: list[Sequence[object]]
    if by == "day":
        columns = ["day", "visits", "people", "not opened"]
        rows = [[each.day, each.visits, each.people, each.failed] for each in found.days]
    else:
        days = [each.day for each in found.days] if sheet else []
        columns = ["name", "external_id", "id", "visits", "days", "not opened", *map(str, days)]
        rows = [
            [*_named(each.person), each.visits, len(each.days), each.failed, *(each.days.get(day, 0) for day in days)]
            for each in sorted(found.items, key=lambda each: (-each.visits, (each.person.name or "").casefold()))
        ]
    _lay_out(columns, rows, sheet, force)


@app.command()
def why(
    person: Person = None,
    external_id: ByExternalId = None,
    door: Door = None,
    engine: Engine = None,
    timezone: Zone = None,
    as_json: Json = False,
) -> None:
    """Say why a person is not let in now, and what to do. Exits with 1 if something stops them."""
    client = _client(door, engine)
    zone = _zone(client, door, engine, timezone)
    found = client.admission(person_meant(client, person, external_id), door=door, engine=engine)
    who = found.person.name or found.person.external_id or found.person.id
    lines = [f"{who} {'may' if found.allowed else 'may not'} come in at {found.door or found.engine} now."]
    for title, told in (
        ("What stops them", found.obstacles),
        ("What may make attempts fail", found.warnings),
        ("Their latest attempts that failed", found.refused),
    ):
        lines += [f"\n{title}:"] if told else []
        for each in told:
            lines += [
                f"  {each.reason}{f' ({_clock(each.at, zone)})' if each.at else ''}: {each.detail}",
                f"    {each.advice}",
            ]
    if found.unrecognised:
        counts = ", ".join(f"{count} {outcome}" for outcome, count in found.unrecognised.items())
        lines += [f"\nAttempts here in the last ten minutes that named no one, and may be theirs: {counts}."]
    if engine and found.allowed:
        lines += ["\nA door's own rules and hours may still refuse them. Ask with --door."]
    show(found, as_json, *lines)
    if not found.allowed:
        raise typer.Exit(1)


def _client(
    door: str | None, engine: str | None, sheet: Path | None = None, force: bool = False, as_json: bool = False
) -> Client:
    if bool(door) == bool(engine):
        raise Explained("Give --door or --engine, and not both.")
    if sheet and as_json:
        raise Explained("Give --csv or --json, and not both.")
    if sheet:
        if sheet.suffix.lower() in (".xlsx", ".xls", ".ods"):
            raise Explained("The spreadsheet is written as CSV, which Excel opens. End its name in .csv.")
        check_target(sheet, force)
    return connect()


def _only(client: Client, person: str | None, external_id: str | None) -> str | None:
    return None if person is None and external_id is None else person_meant(client, person, external_id)


def _zone(client: Client, door: str | None, engine: str | None, given: str | None) -> ZoneInfo:
    if given is None:
        doors = [client.door(door)] if door else client.doors(engine=engine)
        if len(zones := {each.timezone for each in doors if each.timezone}) > 1:
            raise Explained("This engine's doors are in several time zones. Give --timezone, or --door.")
        given = zones.pop() if zones else None
    return zone_named(given) or ZoneInfo("UTC")


def _clock(moment: datetime, zone: ZoneInfo) -> str:
    return f"{moment.astimezone(zone):%Y-%m-%d %H:%M %Z}"


def _named(person: api.Visitor | None) -> list[str | None]:
    if person is None:
        return ["(opened by hand)", None, None]
    return ["(erased)" if person.erased else person.name, person.external_id, person.id]


def _note(visit: api.Visit) -> str:
    if visit.failed_orders == visit.grants:
        return "not opened: the order failed"
    return "opened, but an order failed" if visit.failed_orders else ""


def _lay_out(columns: Sequence[str], rows: Iterable[Sequence[object]], sheet: Path | None, force: bool) -> None:
    if sheet is None:
        table(columns, rows)
        return
    # Without the mark at its start, Excel takes it for another encoding.
    with replacing(sheet, overwrite=force) as partial, partial.open("w", encoding="utf-8-sig", newline="") as file:
        writer = csv.writer(file)
        writer.writerow(columns)
        writer.writerows(map(as_text, row) for row in rows)
    say(f"Wrote {sheet}.")
