import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from veilface.client import ApiError, Client, Face, TimedDecision
from veilface.errors import Explained
from veilface.models import catalogue
from veilface_tools.cli.demo import cast, stored
from veilface_tools.cli.output import say, warn
from veilface_tools.embedded.scratch import scratch_services
from veilface_tools.importing import ITEM_CODES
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
            engine = client.create_engine(name, model=its_model)
            say(f"  Engine {engine.id} has a new key pair. Model {engine.model}, threshold {engine.threshold}.")

        _heading(f"Enrolling {players.about}" + ", each once for both engines" * (len(engines) > 1))
        enrolled = [(member, found) for member in players.members if (found := _enrol(client, engines, member))]
        if not enrolled:
            raise Explained("None of the photos could be enrolled.")

        for name, its_model in zip(engines, models, strict=True):
            _heading(f"Identifying at {name}, with {its_model}")
            client.wait_until_compacted(name)
            _try_door(client, name, [member for member, _ in enrolled], players.stranger)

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
    if asked:
        return [catalogue.choose(model_dir, asked).manifest.id]
    installed = list(catalogue.installed(model_dir))
    return [model for model in wanted if model in installed] or installed[:1]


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
    say(f"\n{text}", "bold")
