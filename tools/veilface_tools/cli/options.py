"""Options that several commands share."""

import atexit
import os
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Annotated
from zoneinfo import ZoneInfo, available_timezones

import typer
from pydantic import JsonValue, SecretStr, TypeAdapter

from veilface.client import DEFAULT_URL, Client
from veilface.errors import Explained
from veilface.files import Taken, read_secret
from veilface.runtime.settings import Settings
from veilface.sealing.schemes import SchemeName

DEFAULT_DATA = Path("veilface-data")

Json = Annotated[bool, typer.Option("--json", help="Print JSON.")]
Engine = Annotated[str, typer.Option("--engine", "-e", help="The engine's id.")]
Encoding = Annotated[str | None, typer.Option(help="A CSV's, if it is not Unicode or Western European: cp949.")]
KeepPhoto = Annotated[bool, typer.Option(help="Store photos, sealed.")]
ModelDir = Annotated[Path | None, typer.Option(envvar="VEILFACE_MODEL_DIR", help="A ready model folder.")]
SchemeOption = Annotated[SchemeName | None, typer.Option(help="The server's own, by default.")]
Source = Annotated[Path, typer.Argument(metavar="IN")]
Target = Annotated[Path, typer.Argument(metavar="OUT")]
Force = Annotated[bool, typer.Option("--force", help="Replace OUT if it exists.")]
Engines = Annotated[list[str] | None, typer.Option("--engine", "-e", help="Repeatable.")]
DataDir = Annotated[Path, typer.Option("--data", help="Where the database, keys and logs live.")]
Person = Annotated[str | None, typer.Argument(help="The person's id.")]
ByExternalId = Annotated[str | None, typer.Option("--external-id", help="Find the person by this instead.")]
Photos = Annotated[Path | None, typer.Option(exists=True, file_okay=False, help="A folder of Name/photo.jpg.")]


class _ClientSettings(Settings):
    url: str = DEFAULT_URL
    # Not an option: other users of the machine can read a command line.
    api_key: SecretStr | None = None
    api_key_file: Path | None = None


def connect(retries: int = 0) -> Client:
    """A process runs one command, so the client is closed as it ends."""
    settings = _ClientSettings()
    if settings.api_key:
        key = settings.api_key.get_secret_value()
    elif settings.api_key_file:
        key = read_secret(settings.api_key_file)
    else:
        raise Explained("Set VEILFACE_API_KEY. The first key is in admin.key, in the server's data folder.")
    client = Client(settings.url, key, retries=retries)
    atexit.register(client.close)
    return client


def person_meant(client: Client, person: str | None, external_id: str | None) -> str:
    if person is not None and external_id is None:
        return person
    if person is not None or external_id is None:
        raise Explained("Give either a person's id or --external-id.")
    if (found := next(client.people(external_id=external_id), None)) is None:
        raise Explained("No person has that external id, or it is not released to this key.")
    return found.id


def parse_attributes(text: str) -> dict[str, JsonValue]:
    try:
        return TypeAdapter(dict[str, JsonValue]).validate_json(text)
    except ValueError:
        raise Explained('--attributes must be a JSON object, such as {"floor": 3}.') from None


def pairs(option: str, given: Sequence[str] | None) -> dict[str, str]:
    if not all("=" in text for text in given or ()):
        raise Explained(f"{option} takes two parts with = between them. See --help.")
    return {left.strip(): right.strip() for left, right in (text.split("=", 1) for text in given or ())}


def zone_named(name: str | None) -> ZoneInfo | None:
    if name is not None and name not in available_timezones():
        raise Explained("--timezone is a name from the time zone database, such as Europe/London.")
    return ZoneInfo(name) if name else None


def list_by_default(app: typer.Typer, list_all: Callable[[bool], None]) -> None:
    """The bare command lists, and its --json holds for a subcommand too."""

    @app.callback(invoke_without_command=True)
    def default(context: typer.Context, as_json: Json = False) -> None:
        if context.invoked_subcommand is None:
            list_all(as_json)
        elif as_json:
            context.default_map = {context.invoked_subcommand: {"as_json": True}}


def check_target(target: Path, force: bool, source: Path | None = None) -> None:
    """Before the work. Not even --force gives up the file that is being read."""
    if not target.parent.is_dir():
        raise Explained(f"There is no folder {target.parent}.")
    if target.exists() and not target.is_file():
        raise Explained(f"{target} is not an ordinary file. Give a file's name.")
    if source and target.exists() and source.samefile(target):
        raise Explained(f"{source} and {target} are the same file. Write to another name.")
    if os.path.lexists(target) and not force:
        raise Taken(target)
