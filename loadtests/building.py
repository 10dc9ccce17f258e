"""The engines and people that the scenarios use, and the answer that each probe must get."""

import os
from pathlib import Path
from typing import Any

import numpy as np
from pydantic import BaseModel

from veilface.api import Liveness
from veilface.client import Client
from veilface.errors import Explained
from veilface.models.catalogue import how_to_get
from veilface_tools.bench import galleries
from veilface_tools.bench.galleries import Probe

# A probe this near the threshold may go either way by the model's own error, which says nothing about load.
_UNSURE = 0.1
_PHOTOS = 100


class Building(BaseModel, ser_json_bytes="base64", val_json_bytes="base64"):
    model: str
    dimension: int
    doors: str
    # The same few photos are registered again and again, so they go to an engine that no door searches.
    visitors: str
    # A photo, and the external id that it must match.
    probes: list[tuple[bytes, str]]


def build(client: Client, people: int, photos: Path | None, model: str | None, liveness: Liveness | None) -> Building:
    """With no `liveness`, the engines have every default, the threshold too."""
    if not client.ready().models:
        raise Explained(f"The doors send photos, so the server needs a face model. {how_to_get()}")
    model = galleries.choose_model(client, model)
    doors, visitors = (f"load-{name}-{os.urandom(4).hex()}" for name in ("doors", "visitors"))
    settings: dict[str, Any] = {"threshold": galleries.threshold(model), "liveness": liveness} if liveness else {}
    for engine in (doors, visitors):
        client.create_engine(engine, model=model, **settings)
    real = galleries.enrol_photos(client, doors, photos, min(people, _PHOTOS))
    galleries.fill(client, doors, np.random.default_rng(0), people - len(real), 0)
    state = client.wait_until_compacted(doors, timeout=86_400)
    probes = [probe for probe in real if _is_sure(client, doors, probe, state.threshold - _UNSURE)]
    if not probes:
        hint = " With liveness on, a face that fills the frame is refused." * (liveness != "off")
        raise Explained(f"No photo matched its person on an idle server, so a load test could tell nothing.{hint}")
    return Building(model=model, dimension=state.dimension, doors=doors, visitors=visitors, probes=probes)


def _is_sure(client: Client, engine: str, probe: Probe, within: float) -> bool:
    decision = galleries.identify(client, engine, probe[0])
    if decision is None or decision.person is None or decision.distance is None:
        return False
    return decision.person.external_id == probe[1] and decision.distance <= within
