import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from veilface.client import ApiError, Client, Face, TimedDecision
from veilface.errors import Explained
from veilface.models import catalogue
from veilface_tools.cli.demo import cast, pictures, stored
from veilface_tools.cli.output import say, warn
from veilface_tools.embedded.scratch import scratch_services
from veilface_tools.importing import ITEM_CODES
from veilface_tools.models import liveness
from veilface_tools.models.pull import pull

_DOORS = ("front-door", "side-door")


def run(photos: Path | None, model: str | None, model_dir: Path | None) -> None:
    players = cast.from_folder(photos) if photos else cast.from_portraits()
    if not (models := _models(model, model_dir)):
        warn("  Going on with embeddings in place of photos.")
        players, models = cast.synthetic(), [catalogue.FACENET]
    _heading("Starting edge, auth, keyvault and gpu-crypto")
    with scratch_services(model_dir, warn) as services:
        client, engines = services.client, _DOORS[: len(models)]
        for warning in services.readiness.warnings if services.readiness.models else ():
            warn(f"  {warning}")
        for name, its_model in zip(engines, models, strict=True):
            engine = client.create_engine(name, model=its_model, liveness="off")
            say(f"  Engine {engine.id} has a new key pair. Model {engine.model}, threshold {engine.threshold}.")
        say("  Liveness is off at first, because these are files, and a close selfie leaves it too little to judge.")

        _heading(f"Enrolling {players.about}" + ", each once for both engines" * (len(engines) > 1))
        enrolled = [(member, found) for member in players.members if (found := _enrol(client, engines, member))]
        if not enrolled:
            raise Explained("None of the photos could be enrolled.")

        for name, its_model in zip(engines, models, strict=True):
            _heading(f"Identifying at {name}, with {its_model}")
            client.wait_until_compacted(name)
            _try_door(client, name, [member for member, _ in enrolled], players.stranger)

        if isinstance(photo := enrolled[0][0].first, bytes) and services.readiness.liveness:
            _heading(f"Telling a person from a picture at {engines[0]}, with liveness passive, as it is by default")
            _try_a_print(client, engines[0], enrolled[0][0].name, photo)

        _heading("What the database holds")
        # A name of a few letters would turn up in any ciphertext.
        stored.show(services.data, [person.name for person in client.people() if person.name and len(person.name) > 6])
        say("  No readable photo, no embedding and no key. The decryption keys are in keyvault's folder, wrapped.")

        member, person_id = enrolled[0]
        _heading(f"Erasing {member.name}")
        receipt = client.erase(person_id)
        say(f"  Receipt {receipt.id}: {receipt.state}")
        for name in engines:
            after = _identify(client, name, f"The very face that was enrolled, at {name}", member.first)
            if after and after.person and after.person.id == person_id:
                raise Explained("An erased person was matched. Please report this.")
        say(f"  Receipt {receipt.id}: {client.wait_until_purged(receipt.id).state}. The database now holds:")
        stored.show(services.data)
    say("\nThe services have stopped, and their data is deleted. `veilface up` runs them for good.")


def _models(asked: str | None, model_dir: Path | None) -> list[str]:
    """Those that were wanted and can be had. A folder that the user named is taken as it is."""
    wanted = [asked] if asked else catalogue.DEFAULTS
    for model in wanted:
        if model_dir is None and model not in catalogue.installed(None):
            _heading(f"Getting {model}, this once")
            try:
                pull(model, catalogue.home() / model, lambda step: warn(f"  {step}"))
            except Explained as error:
                if asked:
                    raise
                warn(f"  {error}")
    if model_dir is None:
        _get_liveness()
    if asked:
        return [catalogue.choose(model_dir, asked).manifest.id]
    installed = list(catalogue.installed(model_dir))
    return [model for model in wanted if model in installed] or installed[:1]


def _get_liveness() -> None:
    if lacking := [folder for folder in catalogue.installed(None).values() if not liveness.copy_among([folder])]:
        try:
            liveness.install(liveness.spare_copy() or liveness.from_publisher(lambda step: warn(f"  {step}")), lacking)
        except Explained as error:
            warn(f"  {error}")


def _try_a_print(client: Client, engine: str, name: str, photo: bytes) -> None:
    picture = pictures.as_a_print(photo)
    _identify(client, engine, "Without the check, a simulated print of the photo", picture)
    client.change_engine(engine, liveness="passive")
    _identify(client, engine, "With it, the same print", picture)
    _identify(client, engine, f"With it, the photo of {name} itself", photo)
    say("  A picture that fills the frame shows no edges, and can still pass. docs/liveness.md says what else helps.")
    client.change_engine(engine, liveness="off")


def _try_door(client: Client, engine: str, members: Sequence[cast.Member], stranger: cast.Member) -> None:
    decisions = [_identify(client, engine, f"{m.name}, from {m.second_is}", m.second) for m in members]
    if timed := [decision.milliseconds for decision in decisions if decision]:
        say("  The last one's time, in ms: " + ", ".join(f"{name} {ms:.0f}" for name, ms in timed[-1].items()))
    admitted = _identify(client, engine, f"{stranger.name}, never enrolled", stranger.first)
    if admitted and admitted.person:
        say("  Either that is a false match, or the photos show one person: give each person a folder.")


def _enrol(client: Client, engines: Sequence[str], member: cast.Member) -> str | None:
    with _step(member.name) as tell:
        person = client.enroll(member.first, engines=engines, name=member.name)
        tell("enrolled")
        return person.id
    return None


def _identify(client: Client, engine: str, label: str, face: Face) -> TimedDecision | None:
    with _step(label) as tell:
        decision = client.identify(engine, face)
        who = f" {decision.person.name}, at distance {decision.distance:.2f}" if decision.person else ""
        tell(decision.outcome + who)
        return decision
    return None


@contextmanager
def _step(label: str) -> Iterator[Callable[[str], None]]:
    """A refused photo is told, and the demo goes on."""
    started = time.perf_counter()
    try:
        yield lambda result: say(f"  {label}: {result} ({(time.perf_counter() - started) * 1000:.0f} ms)")
    except ApiError as error:
        if error.code not in ITEM_CODES:
            raise
        say(f"  {label}: {error.code}. {error.detail}")


def _heading(text: str) -> None:
    say(f"\n{text}", style="bold")
