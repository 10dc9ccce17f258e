from typing import Annotated

import segno
import typer

from veilface.client.options import Terms
from veilface.files import write_private
from veilface_tools.cli.options import Engine, Engines, Force, Json, Target, check_target, connect
from veilface_tools.cli.output import out, say, show, show_list, show_receipt, warn

app = typer.Typer(no_args_is_help=True, help="Look people up, and manage their consents.")


@app.command("list")
def list_people(external_id: str | None = None, engine: str | None = None, as_json: Json = False) -> None:
    """List the people that this key can see."""
    with connect() as client:
        show_list(
            client.people(external_id=external_id, engine=engine), as_json, ["id", "name", "external_id", "engines"]
        )


@app.command("show")
def show_person(person: str, as_json: Json = False) -> None:
    """Show everything that is stored about a person, apart from ciphertexts."""
    with connect() as client:
        found = client.person(person)
    show(found, as_json, found.model_dump_json(indent=2))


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
    with connect() as client:
        consent = client.opt_in(person, engine, **terms)
    show(consent, as_json, f"Opted in to {engine}, whose keys know this person as {consent.pseudonym}")
    for notice in consent.notices:
        warn(f"note: {notice.detail}")


@app.command()
def withdraw(person: str, engine: Engine, as_json: Json = False) -> None:
    """Take a person out of one engine, and leave the others."""
    with connect() as client:
        receipt = client.withdraw(person, engine)
    show_receipt(receipt, as_json, "Withdrawn")


@app.command()
def invite(
    engine: Annotated[list[str], typer.Option("--engine", "-e", help="That they may opt in to. Repeatable.")],
    name: str | None = None,
    external_id: str | None = None,
    days: float | None = None,
    as_json: Json = False,
) -> None:
    """Print a link with which one person registers themselves, and on a terminal its QR code."""
    with connect() as client:
        invitation = client.invite(engine, name=name, external_id=external_id, days=days)
        link = f"{client.url}/enrol#invitation={invitation.key}"
    if out.is_terminal and not as_json:
        segno.make_qr(link).terminal(compact=True)
    show(invitation, as_json, link)


@app.command()
def token(person: str, engine: Engines = None, days: float | None = None, as_json: Json = False) -> None:
    """Make a person's own token, and print it this once. They may opt in to each --engine."""
    with connect() as client:
        key = client.create_token(person, engine or None, days)
    show(key, as_json, key.key)


@app.command()
def export(person: str, target: Target, force: Force = False) -> None:
    """Write everything that is held about a person, photos too, as JSON."""
    check_target(target, force)
    with connect() as client:
        write_private(target, client.export(person).model_dump_json(indent=2).encode(), overwrite=force)
    say(f"Wrote {target}.")


@app.command()
def receipts(
    receipt: Annotated[str | None, typer.Argument(help="One receipt's id.")] = None, as_json: Json = False
) -> None:
    """List erasure receipts, or show one with its signature."""
    with connect() as client:
        if receipt is None:
            show_list(client.erasures(), as_json, ["id", "erased", "engine", "state", "requested_at"])
        else:
            show(found := client.erasure(receipt), as_json, found.model_dump_json(indent=2))
