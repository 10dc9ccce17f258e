import typer

from veilface.cli.options import Json, connect
from veilface.cli.output import show, show_list

app = typer.Typer(no_args_is_help=True, help="Look people up.")


@app.command("list")
def list_people(external_id: str | None = None, as_json: Json = False) -> None:
    """List the people that this key can see."""
    with connect() as client:
        show_list(client.people(external_id=external_id), as_json, ["id", "name", "external_id", "engines"])


@app.command("show")
def show_person(person: str, as_json: Json = False) -> None:
    """Show everything that is stored about a person, apart from ciphertexts."""
    with connect() as client:
        found = client.person(person)
    show(found, as_json, found.model_dump_json(indent=2))
