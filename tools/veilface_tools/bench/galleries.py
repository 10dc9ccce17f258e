"""Filling a gallery, for the benchmark and the load tests."""

from pathlib import Path

import numpy as np

from veilface import api
from veilface.client import ApiError, Client, Embedding, Face, TimedDecision
from veilface.client.options import ImportedPerson
from veilface.errors import Explained
from veilface.faces import samples
from veilface.models.catalogue import FACENET
from veilface.models.spread import default_spread
from veilface_tools.importing import ITEM_CODES
from veilface_tools.photo_files import people_in
from veilface_tools.synthetic import at_distance

# Fixed, so that photos match at every size. It has no bearing on the time.
THRESHOLD = 0.85
_PROBE_DISTANCE = 0.5

# A face, and the external id that it should match.
Probe = tuple[Face, str]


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
    """Import synthetic templates with the spread of real ones, and give probes for `count` of them."""
    probed = set(rng.permutation(size)[:count].tolist())
    probes: list[Probe] = []
    for start in range(0, size, api.MAX_IMPORT):
        rows = dict(enumerate(default_spread().sample(rng, min(api.MAX_IMPORT, size - start)), start))
        people = [ImportedPerson(external_id=f"{engine}-{row}", embedding=rows[row].tolist()) for row in rows]
        if not all(result.id for result in client.import_people(engine, FACENET, people).items):
            raise Explained("The gallery could not be filled.")
        near = {row: at_distance(rng, rows[row], _PROBE_DISTANCE).tolist() for row in rows if row in probed}
        probes += [(Embedding(vector, FACENET), f"{engine}-{row}") for row, vector in near.items()]
    return probes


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
