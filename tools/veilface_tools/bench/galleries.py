"""Filling a gallery, for the benchmark and the load tests."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np

from veilface.client import ApiError, Client, Embedding, Face, TimedDecision
from veilface.client.options import ImportedPerson
from veilface.errors import Explained
from veilface.faces import samples
from veilface.he.packing import Vectors
from veilface.models.catalogue import DEFAULTS, FACENET, FACENET_DIMENSION
from veilface.models.spread import default_spread
from veilface_tools.importing import ITEM_CODES
from veilface_tools.importing.archive import batch_size
from veilface_tools.importing.overlap import two_at_a_time
from veilface_tools.photo_files import people_in
from veilface_tools.synthetic import at_distance, unit_vectors

_PROBE_DISTANCE = 0.5

# A face, and the external id that it should match.
Probe = tuple[Face, str]


def threshold(model: str) -> float:
    """Fixed, so that photos match at every size. It has no bearing on the time."""
    return 0.85 if model == FACENET else 1.0


def choose_model(client: Client, wanted: str | None) -> str:
    """By default, the one that a new engine would get."""
    installed = client.ready().models
    if wanted and wanted not in installed:
        raise Explained(f"Give --model one of the installed models: {', '.join(installed) or 'there are none'}.")
    return wanted or next(model for model in (*DEFAULTS, *installed) if model in installed or not installed)


def identify(client: Client, engine: str, face: Face) -> TimedDecision | None:
    """None for a photo that is refused, or is not live: neither is searched for."""
    try:
        decision = client.identify(engine, face)
    except ApiError as error:
        if error.code not in ITEM_CODES:
            raise
        return None
    return None if decision.outcome == "not_live" else decision


def fill(client: Client, engine: str, rng: np.random.Generator, size: int, count: int) -> list[Probe]:
    """Import synthetic templates as `veilface import` would, and give probes for `count` of them."""
    state, probed = client.engine(engine), set(rng.permutation(size)[:count].tolist())
    probes: list[Probe] = []

    def batches() -> Iterator[list[ImportedPerson]]:
        for start in range(0, size, step := batch_size(state.dimension)):
            rows = dict(enumerate(_synthetic(rng, min(step, size - start), state.dimension), start))
            near = {row: at_distance(rng, rows[row], _PROBE_DISTANCE).tolist() for row in rows if row in probed}
            probes.extend((Embedding(vector, state.model), f"{engine}-{row}") for row, vector in near.items())
            yield [ImportedPerson(external_id=f"{engine}-{row}", embedding=rows[row].tolist()) for row in rows]

    for reply in two_at_a_time(partial(client.import_people, engine, state.model), batches()):
        if not all(result.id for result in reply.items):
            raise Explained("The gallery could not be filled.")
    return probes


def _synthetic(rng: np.random.Generator, count: int, dimension: int) -> Vectors:
    """With the spread of FaceNet's real ones, where that fits."""
    return (
        default_spread().sample(rng, count) if dimension == FACENET_DIMENSION else unit_vectors(rng, count, dimension)
    )


def enrol_photos(client: Client, engine: str, photos: Path | None, most: int) -> list[Probe]:
    """Each probe is the person's second photo, or else an altered copy of their first. No photo is kept."""
    people = people_in(photos) if photos else {name: [path] for name, path in samples.portraits().items()}
    probes: list[Probe] = []
    for name in sorted(people, key=lambda name: len(people[name]) < 2)[:most]:
        first, *others = (path.read_bytes() for path in people[name][:2])
        try:
            client.enroll(first, engines=[engine], external_id=f"{engine}-photo-{len(probes)}", keep_photo=False)
        except ApiError as error:
            if error.code not in ITEM_CODES:
                raise
            continue
        probes.append((others[0] if others else samples.altered(first), f"{engine}-photo-{len(probes)}"))
    if photos and not probes:
        raise Explained(f"{photos} has no usable photo. Lay it out as Name/photo.jpg.")
    return probes
