from typing import Annotated

import segno
import typer

from veilface.client.options import Terms
from veilface.files import write_private
from veilface_tools.cli.options import Engine, Engines, Force, Json, Target, check_target, connect
from veilface_tools.cli.output import out, say, show, show_list, show_notices, show_receipt

app = typer.Typer(name="people", no_args_is_help=True, help="Look people up, and manage their consents.")


@app.command("list")
def list_people(external_id: str | None = None, engine: str | None = None, as_json: Json = False) -> None:
    """List the people that this key can see."""
    show_list(
        connect().people(external_id=external_id, engine=engine), as_json, ["id", "name", "external_id", "engines"]
    )


@app.command("show")
def show_person(person: str, as_json: Json = False) -> None:
    """Show everything that is stored about a person, apart from ciphertexts."""
    show(connect().person(person), as_json)


@app.command("opt-in")
def opt_in(
    person: str,
    engine: Engine,
    purpose: str | None = None,
    notice_version: Annotated[str | None, typer.Option(help="Of the notice that the person read.")] = None,
    expires_at: Annotated[str | None, typer.Option(help="Such as 2027-06-30T00:00Z.")] = None,
    release: Annotated[list[str] | None, typer.Option(help="Repeatable: name, external_id, attributes.KEY.")] = None,
    as_json: Json = False,
) -> None:
    """Record a person's consent to an engine, and enrol their kept photos in it."""
    terms = Terms(purpose=purpose, notice_version=notice_version, expires_at=expires_at, release=release)
    consent = connect().opt_in(person, engine, **terms)
    show(consent, as_json, f"Opted in to {engine}, whose keys know this person as {consent.pseudonym}")
    show_notices(consent.notices)


@app.command()
def withdraw(person: str, engine: Engine, as_json: Json = False) -> None:
    """Take a person out of one engine, and leave the others."""
    show_receipt(connect().withdraw(person, engine), as_json, "Withdrawn")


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
def token(person: str, engine: Engines = None, days: float | None = None, as_json: Json = False) -> None:
    """Make a person's own token, and print it this once. They may opt in to each --engine."""
    key = connect().create_token(person, engine or None, days)
    show(key, as_json, key.key)


@app.command()
def export(person: str, target: Target, force: Force = False) -> None:
    """Write everything that is held about a person, photos too, as JSON."""
    check_target(target, force)
    write_private(target, connect().export(person).model_dump_json(indent=2).encode(), overwrite=force)
    say(f"Wrote {target}.")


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
