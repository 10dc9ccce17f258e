"""Round trips through REST, edge, auth and keyvault, one at a time."""

import time
from collections.abc import Callable, Sequence
from pathlib import Path

import numpy as np
from pydantic import BaseModel

from veilface import samples
from veilface.bench import machine, paper
from veilface.ckks.packing import Vectors
from veilface.client import ApiError, Client, Embedding, Face
from veilface.embedded.scratch import scratch_services
from veilface.errors import Explained
from veilface.importing import ITEM_CODES
from veilface.importing.archive import Archive, import_archive
from veilface.importing.folder import people_in
from veilface.models.catalogue import DEFAULT_DIMENSION, DEFAULT_MODEL

PHOTO_GALLERY = 500
_PROBE_DISTANCE = 0.3
_WARM_UPS = 2

# A face, and the external id that it should match.
Probe = tuple[Face, str]


class Run(BaseModel):
    probe: str
    gallery: str
    templates: int
    blocks: int
    fill_seconds: float
    probes: int
    matched: int
    p50_seconds: float
    p95_seconds: float
    stage_milliseconds: dict[str, float]
    paper_seconds: float
    speedup: float


class Report(BaseModel):
    hardware: str
    paper: paper.Baseline
    runs: list[Run]


def measure(
    sizes: Sequence[int], count: int, photos: Path | None, model_dir: Path | None, report: Callable[[str], None]
) -> Report:
    rng = np.random.default_rng(0)
    report("Timing the paper's method")
    baseline = paper.measure(rng, DEFAULT_DIMENSION)
    runs = []
    with scratch_services(model_dir, report) as services:
        client = services.client
        for size in dict.fromkeys(sizes):
            report(f"Filling and searching a gallery of {size:,}")
            started, engine = time.perf_counter(), client.create_engine(f"of-{size}", model=DEFAULT_MODEL).id
            vectors = _fill(client, engine, rng, size)
            probes: list[Probe] = [
                (
                    Embedding(samples.at_distance(rng, vectors[row], _PROBE_DISTANCE).tolist(), DEFAULT_MODEL),
                    f"{engine}-{row}",
                )
                for row in rng.integers(size, size=count)
            ]
            runs.append(_time(client, engine, probes, baseline, started, "embedding", "synthetic"))
            if runs[-1].matched != count:
                raise Explained("A search gave a wrong answer, so its time means nothing.")
        if DEFAULT_MODEL in services.readiness.models:
            report(f"Enrolling photos, and searching a gallery of {PHOTO_GALLERY}")
            runs.append(_time_photos(client, rng, count, photos, baseline))
        else:
            report(f"{DEFAULT_MODEL} is not installed, so no photo is timed. `veilface models pull` gets it.")
    return Report(hardware=machine.describe(), paper=baseline, runs=runs)


def _fill(client: Client, engine: str, rng: np.random.Generator, size: int) -> Vectors:
    vectors = samples.unit_vectors(rng, size, DEFAULT_DIMENSION)
    archive = Archive(vectors, [f"{engine}-{row}" for row in range(size)], DEFAULT_MODEL)
    if any(outcome.status != "enrolled" for outcome in import_archive(client, client.engine(engine), archive)):
        raise Explained("The gallery could not be filled.")
    return vectors


def _time_photos(
    client: Client, rng: np.random.Generator, count: int, photos: Path | None, baseline: paper.Baseline
) -> Run:
    started, engine = time.perf_counter(), client.create_engine("photos", model=DEFAULT_MODEL).id
    people = people_in(photos) if photos else {name: [path] for name, path in samples.portraits().items()}
    probes: list[Probe] = []
    for name in sorted(people, key=lambda name: len(people[name]) < 2)[:PHOTO_GALLERY]:
        first, *others = (path.read_bytes() for path in people[name][:2])
        try:
            client.enroll(first, engines=[engine], external_id=f"photo-{len(probes)}")
        except ApiError as error:
            if error.code not in ITEM_CODES:
                raise
            continue
        probes.append((others[0] if others else samples.altered(first), f"photo-{len(probes)}"))
    if not probes:
        raise Explained(f"{photos} has no usable photo. Lay it out as Name/photo.jpg.")
    filler = samples.unit_vectors(rng, PHOTO_GALLERY - len(probes), DEFAULT_DIMENSION)
    if len(filler):
        client.import_people(engine, DEFAULT_MODEL, [{"embedding": vector.tolist()} for vector in filler])
    gallery = f"{len(probes)} from photos, {len(filler)} synthetic"
    chosen = [probes[index % len(probes)] for index in range(count)]
    return _time(client, engine, chosen, baseline, started, "photo", gallery)


def _time(
    client: Client,
    engine: str,
    probes: Sequence[Probe],
    baseline: paper.Baseline,
    fill_started: float,
    kind: str,
    gallery: str,
) -> Run:
    state = client.wait_until_compacted(engine, timeout=3600)
    fill_seconds = time.perf_counter() - fill_started
    seconds, stages, matched = [], [], 0
    for index, (face, expected) in enumerate([probes[0]] * _WARM_UPS + list(probes)):
        started = time.perf_counter()
        try:
            decision = client.identify(engine, face)
        except ApiError as error:
            if error.code not in ITEM_CODES:
                raise
            continue  # A refused photo is quick, and would flatter the figures.
        if index >= _WARM_UPS:
            seconds.append(time.perf_counter() - started)
            stages.append(decision.milliseconds)
            matched += decision.person is not None and decision.person.external_id == expected
    if not seconds:
        raise Explained("Every probe was refused, so there is nothing to time.")
    p50, p95 = np.percentile(seconds, [50, 95])
    return Run(
        probe=kind,
        gallery=gallery,
        templates=state.templates,
        blocks=state.blocks,
        fill_seconds=fill_seconds,
        probes=len(seconds),
        matched=matched,
        p50_seconds=p50,
        p95_seconds=p95,
        stage_milliseconds={name: float(np.median([timing[name] for timing in stages])) for name in stages[0]},
        paper_seconds=baseline.scaled_to(state.templates),
        speedup=baseline.scaled_to(state.templates) / p50,
    )
