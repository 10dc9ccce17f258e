"""`veilface camera send`, and the same as `python -m veilface.camera` on a device that has only what this imports."""

import os
import signal
import sys
from contextlib import suppress
from pathlib import Path
from typing import Annotated
from urllib.parse import urlsplit

import typer

from veilface.camera import DEFAULT_PORT
from veilface.errors import Explained
from veilface.files import read_secret


def send(
    source: Annotated[
        str, typer.Argument(help="A webcam's number, a file, or an rtsp(s):// or http(s):// address.")
    ] = "0",
    to: Annotated[
        str, typer.Option(envvar="VEILFACE_CAMERA_ADDRESS", help="Edge's HOST, or HOST:PORT.")
    ] = f"127.0.0.1:{DEFAULT_PORT}",
    key_file: Annotated[Path | None, typer.Option(help="The camera's key. Or set VEILFACE_CAMERA_KEY.")] = None,
    quality: Annotated[int, typer.Option(min=10, max=95, help="Of the JPEG.")] = 80,
    size: Annotated[int, typer.Option(min=160, max=1920, help="A frame's longer side, at most.")] = 640,
    loop: Annotated[bool, typer.Option("--loop", help="Play a file over and over.")] = False,
    trust: Annotated[
        Path | None,
        typer.Option(help="Over TLS, trust only this PEM: the camera's certificate or its authority's."),
    ] = None,
    certificate_name: Annotated[
        str | None, typer.Option(help="The name in the camera's certificate, if that is not the address's host.")
    ] = None,
) -> None:
    """Stream video to edge, encrypted, until it ends or Ctrl-C."""
    from veilface.camera.capture import Capture
    from veilface.camera.handshake import CameraKey
    from veilface.camera.sender import Sender
    from veilface.camera.trust import Trust

    text = read_secret(key_file) if key_file else os.environ.get("VEILFACE_CAMERA_KEY")
    if text is None:
        raise Explained("Give --key-file, or set VEILFACE_CAMERA_KEY. `veilface camera add` makes a key.")
    sender = Sender(_address(to), CameraKey.parse(text), _report, quality, size)
    capture = Capture(source, _report, Trust(trust, certificate_name), loop=loop)
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with suppress(KeyboardInterrupt):
        sender.run(capture)
    _report(f"Sent {sender.sent:,} of {capture.count:,} frames.")


def _address(text: str) -> tuple[str, int]:
    with suppress(ValueError):
        parts = urlsplit(f"//{text}")
        if parts.hostname and parts.netloc == text:
            return parts.hostname, parts.port or DEFAULT_PORT
    raise Explained(f"--to takes a host and perhaps a port, such as door.example:{DEFAULT_PORT}, and no http://.")


def _report(text: str) -> None:
    print(text, file=sys.stderr, flush=True)


if __name__ == "__main__":
    try:
        typer.run(send)
    except (Explained, OSError) as error:
        _report(f"error: {error}")
        sys.exit(2)
