import time
from pathlib import Path

from veilface.cli.demo import cast, stored
from veilface.cli.models import pull_with_progress
from veilface.cli.output import say, warn
from veilface.client import ApiError, Client, Face, TimedDecision
from veilface.embedded.scratch import scratch_services
from veilface.errors import Explained
from veilface.importing import ITEM_CODES
from veilface.models import catalogue
from veilface.models.pull import HostUnreachable

ENGINE = "front-door"


def run(photos: Path | None, model_dir: Path | None) -> None:
    players = cast.from_folder(photos) if photos else cast.from_portraits()
    if not _have_model(model_dir):
        players = cast.synthetic()
    _heading("Starting edge, auth, keyvault and gpu-crypto")
    with scratch_services(model_dir, warn) as services:
        client = services.client
        for warning in services.readiness.warnings if services.readiness.models else ():
            warn(f"  {warning}")
        engine = client.create_engine(ENGINE)
        say(f"  Engine {engine.id} has a new key pair. Model {engine.model}, threshold {engine.threshold}.")

        _heading(f"Enrolling {players.about}")
        enrolled = [(member, found) for member in players.members if (found := _enrol(client, member))]
        if not enrolled:
            raise Explained("None of the photos could be enrolled.")
        client.wait_until_compacted(ENGINE)

        _heading("Identifying")
        decisions = [_identify(client, f"{m.name}, from {m.second_is}", m.second) for m, _ in enrolled]
        if timed := [decision.milliseconds for decision in decisions if decision]:
            say("  The last one's time, in ms: " + ", ".join(f"{name} {ms:.0f}" for name, ms in timed[-1].items()))

        _heading("A stranger")
        admitted = _identify(client, f"{players.stranger.name}, never enrolled", players.stranger.first)
        if admitted and admitted.person:
            say("  Either that is a false match, or the photos show one person: give each person a folder.")

        _heading("What the database holds")
        stored.show(services.data)
        say("  No readable photo, no embedding and no key. The decryption keys are in keyvault's folder, wrapped.")

        member, person_id = enrolled[0]
        _heading(f"Erasing {member.name}")
        receipt = client.erase(person_id)
        say(f"  Receipt {receipt.id}: {receipt.state}")
        after = _identify(client, "The very face that was enrolled", member.first)
        if after and after.person and after.person.id == person_id:
            raise Explained("An erased person was matched. Please report this.")
        say(f"  Receipt {receipt.id}: {client.wait_until_purged(receipt.id).state}. The database now holds:")
        stored.show(services.data)
    say("\nThe services have stopped, and their data is deleted. `veilface up` runs them for good.")


def _have_model(model_dir: Path | None) -> bool:
    if catalogue.installed(model_dir):
        return True
    _heading("Getting the face model, this once")
    try:
        pull_with_progress(catalogue.DEFAULT_MODEL, catalogue.home() / catalogue.DEFAULT_MODEL, None)
    except HostUnreachable as error:
        warn(f"  {error}\n  Going on with embeddings in place of photos.")
        return False
    return True


def _enrol(client: Client, member: cast.Member) -> str | None:
    started = time.perf_counter()
    try:
        person = client.enroll(member.first, engines=[ENGINE], name=member.name)
    except ApiError as error:
        _refused(member.name, error)
        return None
    say(f"  {member.name}: enrolled{_since(started)}")
    return person.id


def _identify(client: Client, label: str, face: Face) -> TimedDecision | None:
    started = time.perf_counter()
    try:
        decision = client.identify(ENGINE, face)
    except ApiError as error:
        _refused(label, error)
        return None
    who = f" {decision.person.name}, at distance {decision.distance:.2f}" if decision.person else ""
    say(f"  {label}: {decision.outcome}{who}{_since(started)}")
    return decision


def _refused(label: str, error: ApiError) -> None:
    if error.code not in ITEM_CODES:
        raise error
    say(f"  {label}: {error.code}. {error.detail}")


def _since(started: float) -> str:
    return f" ({(time.perf_counter() - started) * 1000:.0f} ms)"


def _heading(text: str) -> None:
    say(f"\n{text}", "bold")
