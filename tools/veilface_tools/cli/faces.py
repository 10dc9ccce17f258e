import json
import time
from collections.abc import Callable
from pathlib import Path
from typing import Annotated

import typer

from veilface import api
from veilface.client import ApiError, Embedding, Face
from veilface.client.options import Claim
from veilface.errors import CHALLENGE_REQUIRED, Explained
from veilface.files import read_at_most
from veilface_tools import photo_files
from veilface_tools.cli.options import (
    ByExternalId,
    Json,
    KeepPhoto,
    Person,
    connect,
    parse_attributes,
    person_meant,
)
from veilface_tools.cli.output import say, show, show_notices, show_receipt, warn

app = typer.Typer()

# As long as a vendor has to answer.
_VENDOR_SECONDS = 10

FaceFile = Annotated[
    Path, typer.Argument(metavar="PHOTO", help="An image, or a .json file with `embedding` and `model`.")
]
Frames = Annotated[
    list[Path], typer.Argument(metavar="PHOTO...", help="Up to five frames of one attempt, or one .json embedding.")
]
InEngine = Annotated[str | None, typer.Option("--engine", "-e", help="The engine's id.")]
AtDoor = Annotated[str | None, typer.Option(help="In place of --engine. The door opens if its rules allow.")]


@app.command()
def enroll(
    photo: FaceFile,
    engine: Annotated[list[str] | None, typer.Option("--engine", "-e", help="Opt in to it. Repeatable.")] = None,
    name: str | None = None,
    external_id: Annotated[str | None, typer.Option(help="Your own id for the person; unique.")] = None,
    attributes: Annotated[str | None, typer.Option(help="A JSON object.")] = None,
    person: Annotated[str | None, typer.Option(help="Add the photo to this registered person instead.")] = None,
    keep_photo: KeepPhoto = True,
    as_json: Json = False,
) -> None:
    """Register a person from a photo."""
    if person is not None and (engine or name or external_id or attributes):
        raise Explained("--person adds a photo to the engines that they are in, and takes no other option.")
    parsed = parse_attributes(attributes) if attributes else None
    client = connect()
    if person is not None:
        added = client.add_photo(person, _read(photo), keep_photo=keep_photo)
        show(added, as_json, f"Added photo {added.id}")
        show_notices(added.notices)
        return
    new = client.enroll(
        _read(photo), engines=engine or (), name=name, external_id=external_id, attributes=parsed, keep_photo=keep_photo
    )
    show(new, as_json, f"Enrolled {_label(new)}")
    show_notices(new.notices)
    if not engine:
        warn("With no --engine, no template was kept, and this person cannot be matched.")


@app.command()
def identify(photos: Frames, engine: InEngine = None, door: AtDoor = None, as_json: Json = False) -> None:
    """Find who is in a photo. Exits with 1 unless it is a match, and any door's orders were delivered."""
    place, client = _place(engine, door), connect()
    _decide(lambda: (client.identify_at if door else client.identify)(place, _attempt(photos)), engine, as_json)


@app.command()
def verify(
    photos: Frames,
    engine: InEngine = None,
    door: AtDoor = None,
    person: Annotated[str | None, typer.Option("--person", "--person-id", help="The person's id.")] = None,
    external_id: Annotated[str | None, typer.Option(help="In place of --person.")] = None,
    reference: Annotated[str | None, typer.Option(help="Your own id for the attempt, such as an order's.")] = None,
    sign: Annotated[bool, typer.Option("--sign", help="Also print the decision signed, as a JWS.")] = False,
    as_json: Json = False,
) -> None:
    """Check that a photo shows a given person. Exits as `identify` does."""
    if (person is None) == (external_id is None):
        raise Explained("Give either --person or --external-id.")
    place, client = _place(engine, door), connect()
    ask = client.verify_at if door else client.verify
    claim = Claim(external_id=external_id, reference=reference, sign=sign)
    _decide(lambda: ask(place, person, _attempt(photos), **claim), engine, as_json)


@app.command()
def erase(
    person: Person = None,
    external_id: ByExternalId = None,
    wait: Annotated[
        bool, typer.Option("--wait", help="Wait for the purge and for vendors. Exits with 1 if one is late.")
    ] = False,
    as_json: Json = False,
) -> None:
    """Erase a person from every engine."""
    client = connect()
    receipt = client.erase(person_meant(client, person, external_id))
    if wait:
        receipt = client.wait_until_purged(receipt.id)
        deadline = time.monotonic() + _VENDOR_SECONDS
        while receipt.unconfirmed_engines and time.monotonic() < deadline:
            time.sleep(0.2)
            receipt = client.erasure(receipt.id)
    show_receipt(receipt, as_json, "Erased")
    if wait and receipt.unconfirmed_engines:
        raise typer.Exit(1)


def sequel(decision: api.Decision) -> str:
    """Why someone was denied, and what became of the door."""
    text = f": {decision.reason}" if decision.outcome == "denied" else ""
    if decision.opened is not None:
        return f"{text}; " + ("opened" if decision.opened else "failed to open") + f" door {decision.door}"
    return text


def _place(engine: str | None, door: str | None) -> str:
    if (engine and door) or not (place := engine or door):
        raise Explained("Give either --engine or --door.")
    return place


def _attempt(paths: list[Path]) -> Face | list[bytes]:
    if len(paths) > api.MAX_FRAMES:
        raise Explained(f"An attempt may have at most {api.MAX_FRAMES} frames, and this has {len(paths)}.")
    return _read(paths[0]) if len(paths) == 1 else list(map(photo_files.read, paths))


def _read(path: Path) -> bytes | Embedding:
    if path.suffix.lower() != ".json":
        return photo_files.read(path)
    content = read_at_most(path, 1 << 20, "an embedding")
    try:
        document = json.loads(content)
        return Embedding([float(value) for value in document["embedding"]], document["model"])
    except (ValueError, KeyError, TypeError, OverflowError, RecursionError):
        raise Explained(f"{path} must be a JSON object with `embedding`, a list of numbers, and `model`.") from None


def _label(person: api.Person | api.MatchedPerson) -> str:
    known_as = person.name or person.external_id
    return f"{known_as} ({person.id})" if known_as else person.id


def _decide(ask: Callable[[], api.Decision], engine: str | None, as_json: bool) -> None:
    for_files = f"If this engine searches files and guards nothing, run `veilface engines set {engine} liveness=off`."
    for_files = for_files if engine else ""
    try:
        decision = ask()
    except ApiError as error:
        if error.reason == CHALLENGE_REQUIRED:
            warn("A command cannot answer a challenge. Use the kiosk page, or the client's `Answer`.")
        if error.reason != "too_close":
            raise
        if as_json:
            print(json.dumps({"code": error.code, "reason": error.reason, "detail": error.detail}))
        else:
            say(error.reason)
        warn(f"The face fills the frame, so it cannot be told from a picture. Take it from further back. {for_files}")
        raise typer.Exit(1) from None
    _report(decision, as_json)
    if decision.outcome == "not_live":
        warn(f"It looks like a picture of a face, so nobody was searched for. Try again in better light. {for_files}")
    if decision.opened is False:
        warn(f"`veilface doors show {decision.door}` says why.")
    if decision.outcome != "match" or decision.opened is False:
        raise typer.Exit(1)


def _report(decision: api.Decision, as_json: bool) -> None:
    text = decision.outcome
    if decision.person:
        text += f": {_label(decision.person)}"
    if decision.distance is not None:
        text += f", at distance {decision.distance:.2f}"
    text += sequel(decision)
    show(decision, as_json, text, *filter(None, [decision.signature]))
