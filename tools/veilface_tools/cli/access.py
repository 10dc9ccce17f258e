from datetime import tzinfo
from typing import Annotated

import typer

from veilface import api
from veilface.client import options
from veilface.errors import Explained
from veilface_tools.cli import periods
from veilface_tools.cli.options import ByExternalId, Engine, Json, Person, connect, person_meant, zone_named
from veilface_tools.cli.output import show

app = typer.Typer(name="access", no_args_is_help=True, help="Start, end, suspend and renew a person's access.")

_WHEN = "2027-01-31, 2027-01-31T18:00 or 2027-01-31T18:00Z"


@app.command("set")
def set_dates(
    engine: Engine,
    person: Person = None,
    external_id: ByExternalId = None,
    start: Annotated[str | None, typer.Option("--from", help=f"The first day, or a time: {_WHEN}; or none.")] = None,
    until: Annotated[str | None, typer.Option(help="The last day, or a time; or none.")] = None,
    timezone: Annotated[str | None, typer.Option(help="Such as Europe/London. This machine's by default.")] = None,
    as_json: Json = False,
) -> None:
    """Set when a person's access starts and ends. What is left out stays as it is, and so does a suspension."""
    if start is None and until is None:
        raise Explained("Give --from, --until or both.")
    zone, changes = zone_named(timezone), options.AccessChange()
    if start is not None:
        changes["from_"] = None if start.lower() == "none" else periods.edge(start, zone, is_end=False)
    if until is not None:
        changes["until"] = None if until.lower() == "none" else periods.edge(until, zone, is_end=True)
    _change(person, external_id, engine, changes, as_json, zone)


@app.command()
def suspend(engine: Engine, person: Person = None, external_id: ByExternalId = None, as_json: Json = False) -> None:
    """Deny a person from now on. Nothing is erased."""
    _change(person, external_id, engine, {"suspended": True}, as_json)


@app.command()
def resume(engine: Engine, person: Person = None, external_id: ByExternalId = None, as_json: Json = False) -> None:
    """End a person's suspension. Their dates still hold."""
    _change(person, external_id, engine, {"suspended": False}, as_json)


def _change(
    person: str | None,
    external_id: str | None,
    engine: str,
    changes: options.AccessChange,
    as_json: bool,
    zone: tzinfo | None = None,
) -> None:
    client = connect()
    access = client.set_access(person_meant(client, person, external_id), engine, **changes)
    show(access, as_json, _describe(access, zone))


def _describe(access: api.Access, zone: tzinfo | None) -> str:
    text = f"Access to {access.engine}: {access.reason or 'in force'}"
    for word, moment in (("from", access.from_), ("until", access.until)):
        text += f", {word} {moment.astimezone(zone):%Y-%m-%d %H:%M %Z}" if moment else ""
    return text
