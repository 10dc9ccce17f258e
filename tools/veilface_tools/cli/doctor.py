import os
import shutil
from collections.abc import Iterator
from pathlib import Path
from typing import Annotated

import typer

from veilface.api import Check, Person, Status
from veilface.client import ApiError, Client
from veilface.errors import Explained
from veilface.models.catalogue import NO_LIVENESS, how_to_get
from veilface_tools.cli.options import Json, connect
from veilface_tools.cli.output import print_json, progress, say
from veilface_tools.embedded.deployment import DataFolder

app = typer.Typer()

_LOW_DISK_BYTES = 1 << 30
_STYLES = {"ok": "green", "warning": "yellow", "failure": "bold red"}


@app.command()
def doctor(
    data: Annotated[Path | None, typer.Option(help="A data folder on this machine, to check as well.")] = None,
    photos: Annotated[
        bool, typer.Option("--photos", help="Also list people whose kept photos would now be refused. It opens each.")
    ] = False,
    as_json: Json = False,
) -> None:
    """Check a running deployment, and say what to fix. Exits with 1 on a failure."""
    checks = [*(_folder(DataFolder(data)) if data else ()), *_server(), *(_photos() if photos else ())]
    if as_json:
        print_json(Status(checks=checks))
    else:
        for check in checks:
            say(f"{check.level:8}{check.name:14}{check.detail}", style=_STYLES.get(check.level))
    if any(check.level == "failure" for check in checks):
        raise typer.Exit(1)


def _folder(data: DataFolder) -> Iterator[Check]:
    if not data.keys.is_dir():
        yield Check(name="folder", level="failure", detail=f"{data.path} has no keyvault folder. Is it the right one?")
        return
    if data.run_file.exists():
        os.environ.setdefault("VEILFACE_URL", data.running().url)
    if data.admin_key.exists():
        os.environ.setdefault("VEILFACE_API_KEY", data.admin_key.read_text())
    secret = [data.admin_key, data.database, *data.keys.rglob("*"), *data.path.glob("tls/*/key.pem")]
    exposed = sum(path.is_file() and bool(path.stat().st_mode & 0o077) for path in secret)
    yield _judge(
        "permissions", not exposed, f"Others can read {exposed} secret files.", f"Run chmod -R go= on {data.path}."
    )
    if leftover := data.leftover():
        yield Check(name="database", level="warning", detail=leftover)
    free = shutil.disk_usage(data.path).free
    yield _judge(
        "disk", free > _LOW_DISK_BYTES, f"{free >> 20:,} MB are free.", "Make room: a full disk stops decisions."
    )
    swaps = Path("/proc/swaps")
    areas = sum("zram" not in line for line in swaps.read_text().splitlines()[1:]) if swaps.exists() else 0
    yield _judge(
        "swap", not areas, f"{areas} swap areas could hold photos and keys.", "Encrypt them, or turn them off."
    )


def _server() -> Iterator[Check]:
    try:
        client = connect()
        route = "HTTPS or loopback." if client.is_private else "Keys and photos cross the network in the clear."
        yield _judge("transport", client.is_private, route, "Use HTTPS.")
        try:
            readiness = client.ready()
            yield Check(name="services", level="ok", detail=f"All answer. Lattice back end: {readiness.crypto_backend}")
            found = ", ".join(readiness.models) or "None is installed."
            yield _judge("models", bool(readiness.models), found, how_to_get())
            if readiness.liveness:
                yield Check(name="liveness", level="ok", detail="Its model is installed.")
            elif readiness.models:
                yield Check(name="liveness", level="warning", detail=NO_LIVENESS)
        except ApiError as error:
            if error.status is None:
                raise
            yield Check(name="services", level="failure", detail=f"{error.detail} If it lasts, read that one's log.")
        yield from client.status().checks
        for engine in client.engines():
            yield from (Check(name="engines", level="warning", detail=f"{engine.id}: {w}") for w in engine.warnings)
    except Explained as error:
        yield Check(name="api", level="failure", detail=str(error))


def _photos() -> Iterator[Check]:
    reviewed = refused = 0
    try:
        client = connect(retries=5)
        with progress() as bar:
            for person in bar.track(client.people(), description="Reviewing kept photos"):
                reviewed += sum(photo.stored for photo in person.photos)
                for detail in _refusals(client, person):
                    refused += 1
                    yield Check(name="photos", level="warning", detail=detail)
    except Explained as error:
        yield Check(name="photos", level="failure", detail=f"The review stopped after {reviewed:,} photos. {error}")
        return
    found = f"{refused:,} of {reviewed:,} kept photos would be refused today."
    yield _judge("photos", not refused, found, "Give each of these people a new photo, and then remove the old one.")


def _refusals(client: Client, person: Person) -> Iterator[str]:
    who = f"Person {person.id}" + (f" (external id {person.external_id})" if person.external_id else "")
    for photo in (photo for photo in person.photos if photo.stored):
        try:
            review = client.review_photo(person.id, photo.id)
        except ApiError as error:
            if error.code != "not_found":  # Erased a moment ago.
                raise
            continue
        if not review.usable:
            yield f"{who}, photo {photo.id}: {review.reason or review.code}. {review.detail}"


def _judge(name: str, well: bool, found: str, advice: str) -> Check:
    return Check(name=name, level="ok" if well else "warning", detail=found if well else f"{found} {advice}")
