"""The engines and people that the scenarios use, and the answer that each probe must get."""

import os
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from veilface.api import Liveness
from veilface.client import Client
from veilface.errors import Explained
from veilface.models.catalogue import FACENET
from veilface_tools.bench import galleries
from veilface_tools.bench.galleries import Probe

# A probe near the threshold may go either way by the model's own error, which says nothing about load.
_SURE_DISTANCE = 0.75
_PHOTOS = 100


@dataclass(frozen=True)
class Building:
    doors: str
    # The same few photos are registered again and again, so they go to an engine that no door searches.
    visitors: str
    probes: list[Probe]


def build(client: Client, people: int, photos: Path | None, liveness: Liveness) -> Building:
    if FACENET not in client.ready().models:
        raise Explained(f"The doors send photos, so the server needs `veilface models pull {FACENET}`.")
    doors, visitors = (f"load-{name}-{os.urandom(4).hex()}" for name in ("doors", "visitors"))
    for engine in (doors, visitors):
        client.create_engine(engine, model=FACENET, threshold=galleries.THRESHOLD, liveness=liveness)
    real = galleries.enrol_photos(client, doors, photos, min(people, _PHOTOS))
    galleries.fill(client, doors, np.random.default_rng(0), people - len(real), 0)
    client.wait_until_compacted(doors, timeout=86_400)
    probes = [probe for probe in real if _is_sure(client, doors, probe)]
    if not probes:
        hint = " With liveness on, a face that fills the frame is refused." * (liveness != "off")
        raise Explained(f"No photo matched its person on an idle server, so a load test could tell nothing.{hint}")
    return Building(doors, visitors, probes)


def _is_sure(client: Client, engine: str, probe: Probe) -> bool:
    decision = galleries.identify(client, engine, probe[0])
    if decision is None or decision.person is None or decision.distance is None:
        return False
    return decision.person.external_id == probe[1] and decision.distance <= _SURE_DISTANCE
