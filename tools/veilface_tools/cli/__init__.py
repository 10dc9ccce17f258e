"""The `veilface` command. It exits with 0 on success, 1 on no match or a partial import, and 2 on an error."""

import json
import sqlite3
import sys
from importlib.metadata import version
from typing import Annotated

import typer
from pydantic_core import PydanticSerializationError

from veilface.client import ApiError
from veilface.errors import Explained, Problem, Quoting
from veilface.runtime.logs import WithoutMessages
from veilface_tools.cli import (
    access,
    audit,
    backups,
    bench,
    calibrate,
    cameras,
    desk,
    doctor,
    doors,
    duplicates,
    engines,
    exporting,
    faces,
    images,
    importing,
    keys,
    models,
    people,
    services,
    syncing,
    videos,
    webhooks,
)
from veilface_tools.cli.output import warn
from veilface_tools.cli.repeats import refuse_repeats

app = typer.Typer(no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False)
for loose in (services, doctor, backups, faces, importing, syncing, calibrate):
    app.add_typer(loose.app)
people.app.add_typer(exporting.app)
for group in (
    people,
    access,
    doors,
    webhooks,
    duplicates,
    engines,
    keys,
    desk,
    audit,
    images,
    videos,
    cameras,
    models,
    bench,
):
    app.add_typer(group.app)
refuse_repeats(app)


def _version(asked: bool) -> None:
    if asked:
        print(version("veilface"))
        raise typer.Exit


@app.callback()
def _top(_: Annotated[bool, typer.Option("--version", callback=_version, is_eager=True)] = False) -> None:
    """Face authentication, matched under encryption."""


def main() -> None:
    try:
        app(prog_name="veilface")
    except Exception as error:  # Python's own status for a crash is 1, which here means "no match".
        code, detail = error.code if isinstance(error, ApiError | Problem) else "error", _explain(error)
        if "--json" in sys.argv:
            print(json.dumps({"code": code, "detail": detail}))
        is_users = isinstance(error, Explained | OSError) and not isinstance(error, Quoting)
        warn(*[f"{code}: {detail}"] if is_users else f"{code}: {detail}".split("\n"))
        sys.exit(2)


def _explain(error: Exception) -> str:
    if isinstance(error, OSError) and error.filename:
        return f"{error.filename}: {error.strerror}."
    if isinstance(error, Explained | OSError | sqlite3.Error):
        return str(error)
    if isinstance(error, UnicodeError | PydanticSerializationError):
        return "An argument is not valid UTF-8. Check the terminal's encoding."
    return f"Veilface hit a fault of its own.\n{WithoutMessages().formatException((type(error), error, None))}"
