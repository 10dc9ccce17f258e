import sys
import time
from contextlib import suppress
from typing import Annotated

import typer

from veilface.camera.__main__ import send
from veilface.client import ApiError
from veilface_tools.cli.faces import sequel
from veilface_tools.cli.options import Engine, Json, connect, list_by_default
from veilface_tools.cli.output import show, show_list, warn

app = typer.Typer(name="camera", help="Provision cameras, stream from one, and follow their decisions.")
app.command()(send)


@app.command()
def add(
    engine: Annotated[str | None, typer.Option("--engine", "-e", help="The engine's id.")] = None,
    door: Annotated[str | None, typer.Option(help="In place of --engine: the door that it opens.")] = None,
    label: Annotated[str | None, typer.Option(help="Where it is.")] = None,
    as_json: Json = False,
) -> None:
    """Provision a camera for one engine or one door, and print its key this once."""
    camera = connect().add_camera(engine, label, door=door)
    show(camera, as_json, camera.key)
    if not as_json:
        warn(f"This is the key of camera {camera.id}. It cannot be shown again.")


@app.command("list")
def list_cameras(as_json: Json = False) -> None:
    """List cameras, without their keys."""
    show_list(connect().cameras(), as_json, ["id", "label", "engine", "door", "revoked_at"])


@app.command()
def revoke(camera_id: str, as_json: Json = False) -> None:
    """Disconnect a camera, and refuse it from now on."""
    camera = connect().revoke_camera(camera_id)
    show(camera, as_json, f"Revoked camera {camera.id}")


@app.command()
def watch(engine: Engine, as_json: Json = False) -> None:
    """Print a line for each visit to the engine's cameras, until Ctrl-C."""
    client = connect()
    with suppress(KeyboardInterrupt):
        client.engine(engine)
        while True:
            try:
                for decision in client.decisions(engine):
                    who = f": {decision.person.name or decision.person.id}" if decision.person else ""
                    when = f"{decision.at.astimezone():%X}"
                    show(
                        decision, as_json, f"{when} camera {decision.camera} {decision.outcome}{who}{sequel(decision)}"
                    )
                    sys.stdout.flush()
            except ApiError as error:
                if error.code != "unavailable":
                    raise
                warn(f"{error.detail} Connecting again.")
                time.sleep(1)


list_by_default(app, list_cameras)
