"""Options that several commands share."""

from pathlib import Path
from typing import Annotated

import typer
from pydantic import SecretStr

from veilface.client import DEFAULT_URL, Client
from veilface.errors import Explained
from veilface.settings import Settings

Json = Annotated[bool, typer.Option("--json", help="Print JSON.")]
Engine = Annotated[str, typer.Option("--engine", "-e", help="The engine's id.")]
ModelDir = Annotated[Path | None, typer.Option(envvar="VEILFACE_MODEL_DIR", help="A ready model folder.")]
Photos = Annotated[Path | None, typer.Option(exists=True, file_okay=False, help="A folder of Name/photo.jpg.")]


class _ClientSettings(Settings):
    url: str = DEFAULT_URL
    # Not an option: other users of the machine can read a command line.
    api_key: SecretStr | None = None


def connect(retries: int = 0) -> Client:
    settings = _ClientSettings()
    if settings.api_key is None:
        raise Explained("Set VEILFACE_API_KEY. The first key is in admin.key, in the server's data folder.")
    return Client(settings.url, settings.api_key.get_secret_value(), retries=retries)
