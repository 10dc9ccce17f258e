from pathlib import Path
from typing import Annotated

import typer

from veilface.errors import Explained
from veilface.files import write_private
from veilface_tools.cli.options import ByExternalId, Force, check_target, connect, person_meant
from veilface_tools.cli.output import say

app = typer.Typer()


@app.command()
def export(
    names: Annotated[list[str], typer.Argument(metavar="[PERSON] OUT")],
    external_id: ByExternalId = None,
    timezone: Annotated[str | None, typer.Option(help="The page's. By default their doors', or else UTC.")] = None,
    force: Force = False,
) -> None:
    """Write all that is held about a person, photos too: for an .html as a page to send them, or else as JSON."""
    if len(names) != (1 if external_id is not None else 2):
        raise Explained("Give the person's id or --external-id, and then the file to write.")
    check_target(target := Path(names[-1]), force)
    is_page = target.suffix.lower() in (".html", ".htm")
    if timezone and not is_page:
        raise Explained("--timezone is for a page, whose name ends in .html. JSON has its times in UTC.")
    client = connect()
    person = person_meant(client, None if external_id is not None else names[0], external_id)
    content = (
        client.export_page(person, timezone) if is_page else client.export(person).model_dump_json(indent=2).encode()
    )
    write_private(target, content, overwrite=force)
    say(f"Wrote {target}.")
