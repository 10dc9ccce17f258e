from typing import Annotated

import segno
import typer

from veilface.client.options import PersonDetails, Terms
from veilface.errors import Explained
from veilface_tools.cli.options import (
    ByExternalId,
    Engine,
    Engines,
    Json,
    Person,
    connect,
    parse_attributes,
    person_meant,
)
from veilface_tools.cli.output import out, say, show, show_list, show_notices, show_receipt, warn

app = typer.Typer(name="people", no_args_is_help=True, help="Look people up, and manage their consents.")

_COLUMNS = ["id", "name", "external_id", "engines"]


@app.command("list")
def list_people(external_id: str | None = None, engine: str | None = None, as_json: Json = False) -> None:
    """List the people that this key can see."""
    show_list(connect().people(external_id=external_id, engine=engine), as_json, _COLUMNS)


@app.command("show")
def show_person(person: Person = None, external_id: ByExternalId = None, as_json: Json = False) -> None:
    """Show everything that is stored about a person, apart from ciphertexts."""
    client = connect()
    show(client.person(person_meant(client, person, external_id)), as_json)


@app.command()
def find(
    words: Annotated[list[str], typer.Argument(help="Parts of a name or an external id, in any order.")],
    limit: Annotated[int | None, typer.Option(help="50, by default.")] = None,
    as_json: Json = False,
) -> None:
    """Find people by name, in any case and with or without accents. Exits with 1 if no one fits."""
    found = connect().search_people(" ".join(words), limit)
    if as_json:
        show(found, as_json)
    elif found.items:
        show_list(found.items, as_json, _COLUMNS)
    if found.has_more:
        warn("More people fit. Give more of the name, or a higher --limit.")
    if not found.items:
        warn("No one fits, among the names and external ids that this key is told.")
        raise typer.Exit(1)


@app.command()
def correct(
    person: Person = None,
    external_id: ByExternalId = None,
    name: Annotated[str | None, typer.Option(help='"" clears it.')] = None,
    new_external_id: Annotated[str | None, typer.Option(help='"" clears it.')] = None,
    attributes: Annotated[str | None, typer.Option(help="A JSON object, which replaces them all.")] = None,
    as_json: Json = False,
) -> None:
    """Change a person's name, external id or attributes. Their id, photos and history stay."""
    changes = PersonDetails()
    if name is not None:
        changes["name"] = name or None
    if new_external_id is not None:
        changes["external_id"] = new_external_id or None
    if attributes is not None:
        changes["attributes"] = parse_attributes(attributes)
    if not changes:
        raise Explained("Give --name, --new-external-id or --attributes.")
    client = connect()
    changed = client.change_person(person_meant(client, person, external_id), **changes)
    show(changed, as_json, f"Corrected {changed.id}")


@app.command("opt-in")
def opt_in(
    engine: Engine,
    person: Person = None,
    external_id: ByExternalId = None,
    purpose: str | None = None,
    notice_version: Annotated[str | None, typer.Option(help="Of the notice that the person read.")] = None,
    expires_at: Annotated[str | None, typer.Option(help="Such as 2027-06-30T00:00Z.")] = None,
    release: Annotated[list[str] | None, typer.Option(help="Repeatable: name, external_id, attributes.KEY.")] = None,
    as_json: Json = False,
) -> None:
    """Record a person's consent to an engine, and enrol their kept photos in it."""
    terms = Terms(purpose=purpose, notice_version=notice_version, expires_at=expires_at, release=release)
    client = connect()
    consent = client.opt_in(person_meant(client, person, external_id), engine, **terms)
    show(consent, as_json, f"Opted in to {engine}, whose keys know this person as {consent.pseudonym}")
    show_notices(consent.notices)


@app.command()
def withdraw(engine: Engine, person: Person = None, external_id: ByExternalId = None, as_json: Json = False) -> None:
    """Take a person out of one engine, and leave the others."""
    client = connect()
    show_receipt(client.withdraw(person_meant(client, person, external_id), engine), as_json, "Withdrawn")


@app.command()
def exempt(
    person: str, engine: Engine, end: Annotated[bool, typer.Option("--end", help="End the exemption.")] = False
) -> None:
    """Let someone who cannot turn their head match without an engine's challenge."""
    if end:
        connect().end_exemption(engine, person)
        say(f"They are not exempt from {engine}'s challenge now.")
    else:
        connect().exempt(engine, person)
        say(f"They are exempt from {engine}'s challenge. Only the passive check now tells them from their picture.")


@app.command()
def invite(
    engine: Annotated[list[str], typer.Option("--engine", "-e", help="That they may opt in to. Repeatable.")],
    name: str | None = None,
    external_id: str | None = None,
    days: float | None = None,
    as_json: Json = False,
) -> None:
    """Print an address at which one person registers themselves, and on a terminal its QR code."""
    client = connect()
    invitation = client.invite(engine, name=name, external_id=external_id, days=days)
    address = f"{client.url}/enrol#invitation={invitation.key}"
    if out.is_terminal and not as_json:
        segno.make_qr(address).terminal(compact=True)
    show(invitation, as_json, address)


@app.command()
def token(
    person: Person = None,
    external_id: ByExternalId = None,
    engine: Engines = None,
    days: float | None = None,
    as_json: Json = False,
) -> None:
    """Make a person's own token, and print it this once. They may opt in to each --engine."""
    client = connect()
    key = client.create_token(person_meant(client, person, external_id), engine or None, days)
    show(key, as_json, key.key)


@app.command()
def receipts(
    receipt: Annotated[str | None, typer.Argument(help="One receipt's id.")] = None, as_json: Json = False
) -> None:
    """List erasure receipts, or show one with its signature."""
    client = connect()
    if receipt is None:
        show_list(client.erasures(), as_json, ["id", "erased", "engine", "state", "requested_at"])
    else:
        show(client.erasure(receipt), as_json)
