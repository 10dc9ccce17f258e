"""Filling a gallery, for the benchmark and the load tests."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from veilface.client import ApiError, Client, Embedding, Face
from veilface.errors import Explained
from veilface.faces import samples
from veilface.he.packing import Vectors
from veilface.models.catalogue import FACENET, FACENET_DIMENSION
from veilface.models.spread import default_spread
from veilface_tools.importing import ITEM_CODES
from veilface_tools.importing.archive import Archive, import_archive
from veilface_tools.importing.folder import people_in
from veilface_tools.synthetic import at_distance

_PROBE_DISTANCE = 0.5

# A face, and the external id that it should match.
Probe = tuple[Face, str]


@dataclass
class _SyntheticRows:
    rng: np.random.Generator
    shape: tuple[int, int]
    wanted: set[int]
    kept: dict[int, Vectors] = field(default_factory=dict)

    def batches(self, size: int) -> Iterator[Vectors]:
        for start in range(0, self.shape[0], size):
            vectors = default_spread().sample(self.rng, min(size, self.shape[0] - start))
            self.kept |= {row: vectors[row - start].copy() for row in self.wanted if start <= row < start + size}
            yield vectors


def fill(client: Client, engine: str, rng: np.random.Generator, size: int, probes: int) -> list[Probe]:
    """Import synthetic templates with the spread of real ones, and give probes for some of them."""
    rows = _SyntheticRows(rng, (size, FACENET_DIMENSION), set(rng.permutation(size)[:probes].tolist()))
    archive = Archive(rows, [f"{engine}-{row}" for row in range(size)], FACENET)
    if any(outcome.status != "enrolled" for outcome in import_archive(client, client.engine(engine), archive)):
        raise Explained("The gallery could not be filled.")
    return [
        (
            Embedding(at_distance(rng, vector, _PROBE_DISTANCE).tolist(), FACENET),
            archive.external_ids[row],
        )
        for row, vector in rows.kept.items()
    ]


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
