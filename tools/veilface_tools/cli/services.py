import shlex
import signal
import sys
import threading
import time
from pathlib import Path
from typing import Annotated

import typer

from veilface.runtime.ids import now
from veilface.runtime.service import ticks_until
from veilface_tools import provisioning
from veilface_tools.cli.options import DEFAULT_DATA, DataDir, ModelDir, Photos
from veilface_tools.cli.output import say, warn
from veilface_tools.embedded.deployment import prepared
from veilface_tools.embedded.supervisor import supervised

app = typer.Typer()


@app.command()
def up(
    data: DataDir = DEFAULT_DATA,
    port: Annotated[int, typer.Option(min=0, max=65535, help="On loopback. 0 takes any free port.")] = 8000,
    model_dir: ModelDir = None,
    camera_port: Annotated[
        int | None, typer.Option(min=0, max=65535, help="8743 beside port 8000; else any free one.")
    ] = None,
) -> None:
    """Run every service on this machine, until stopped."""
    stopping = threading.Event()
    started = False

    def stop(*_: object) -> None:
        again = stopping.is_set()
        stopping.set()
        if not started and not again:
            raise typer.Exit

    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        if number != signal.SIGHUP or signal.getsignal(number) != signal.SIG_IGN:  # As under nohup.
            signal.signal(number, stop)
    camera_port = 0 if camera_port is None and port != 8000 else camera_port
    with prepared(data, port, model_dir, camera_port) as deployment, supervised(deployment, warn) as readiness:
        started = True
        deployment.data.remember_settings()
        for warning in filter(None, [*readiness.warnings, deployment.data.leftover()]):
            warn(f"warning: {warning}")
        say(f"Lattice back end: {readiness.crypto_backend}")
        key_file = shlex.quote(str(deployment.data.admin_key))
        state = "ready" if readiness.status == "ready" else "running, but not ready,"
        say(f"Veilface is {state} at {deployment.url} (the API is described at /docs). Ctrl-C stops it.", style="bold")
        if deployment.data.admin_key.exists():
            say(f"To try it with your own face, open that address and sign in with what this prints: cat {key_file}")
        else:
            warn("This data folder has no admin.key. Use a key that you kept, or write a new one there and restart.")
        say("For commands, in another shell:")
        say(f"  export VEILFACE_URL={deployment.url}")
        say(f"  export VEILFACE_API_KEY=$(cat {key_file})")
        say(f"  export VEILFACE_CAMERA_ADDRESS={deployment.camera_address}")
        for _ in ticks_until(stopping):
            pass


@app.command()
def demo(
    photos: Photos = None,
    model: Annotated[str | None, typer.Option(help="Only this one, in place of sface and FaceNet.")] = None,
    model_dir: ModelDir = None,
) -> None:
    """Start throw-away services, then enrol, identify, refuse and erase."""
    from veilface_tools.cli.demo.tour import run

    run(photos, model, model_dir)


@app.command()
def provision(
    folder: Path,
    watch: Annotated[Path | None, typer.Option(help="Go on renewing, and make this file after each round.")] = None,
) -> None:
    """Make a deployment's passwords and certificates, a folder for each service, and renew those that are due."""
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(0))
    while True:
        if renewed := provisioning.provision(folder, now()):
            say(f"New certificates for {', '.join(renewed)}.")
        if watch is None:
            return
        watch.touch()
        time.sleep(3600)
