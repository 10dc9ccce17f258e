"""Round trips through REST, edge, auth and keyvault, one at a time."""

import time
from collections.abc import Callable, Sequence
from contextlib import nullcontext
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

import numpy as np
from pydantic import BaseModel, Field

from veilface.api import Liveness
from veilface.client import Client
from veilface.errors import Explained
from veilface.he import arithmetic
from veilface.he.packing import Shape
from veilface.models.catalogue import FACENET_DIMENSION, how_to_get
from veilface_tools.bench import galleries, machine, paper, postgres
from veilface_tools.bench.galleries import Probe
from veilface_tools.bench.reading import seconds_to_read
from veilface_tools.bench.timing import medians
from veilface_tools.embedded.scratch import Scratch, scratch_services

_WARM_UPS = 2


class Run(BaseModel):
    probe: str
    templates: int
    probe_clusters: int | None
    probes: int
    matched: int
    p50_seconds: float
    p95_seconds: float
    stage_milliseconds: dict[str, float]
    paper_seconds: float
    speedup: float


class Gallery(BaseModel):
    templates: int
    model: str
    from_photos: int
    blocks: int
    clusters: int
    import_seconds: float
    # From the end of the import until it is clustered, sorted and compacted.
    cluster_seconds: float
    disk_bytes: int
    # To read the bytes of its templates once, on every core.
    read_seconds: float
    # Over the same process with an empty gallery. Null where the system does not say.
    auth_bytes: int | None
    keyvault_peak_bytes: int | None


class Report(machine.Report):
    liveness: Liveness = "off"
    backend: str = Field(default_factory=arithmetic.backend)
    database: Literal["SQLite", "PostgreSQL"]
    matchers: Literal["threads", "Ray actors"]
    paper: paper.Baseline
    galleries: list[Gallery]
    runs: list[Run]


@dataclass(frozen=True)
class Setting:
    probes: int
    photos: Path | None = None
    model_dir: Path | None = None
    model: str | None = None
    # A PostgreSQL server's URL, and a Ray cluster's address.
    database: str | None = field(default=None, repr=False)
    ray: str | None = None


def measure(sizes: Sequence[int], setting: Setting, say: Callable[[str], None]) -> Report:
    if setting.ray and not setting.database:
        raise Explained("Ray actors read their blocks from PostgreSQL. Give --database too.")
    rng = np.random.default_rng(0)
    say("Timing the paper's method")
    report = Report(
        database="PostgreSQL" if setting.database else "SQLite",
        matchers="Ray actors" if setting.ray else "threads",
        paper=paper.measure(rng, FACENET_DIMENSION),
        galleries=[],
        runs=[],
    )
    for size in dict.fromkeys(sizes):
        say(f"Filling, clustering and searching a gallery of {size:,}")
        with postgres.new_database(setting.database) if setting.database else nullcontext() as database:
            for_auth = {"VEILFACE_DATABASE_URL": database.url} if database else {}
            for_auth |= {"VEILFACE_RAY_ADDRESS": setting.ray} if setting.ray else {}
            with scratch_services(setting.model_dir, say, for_auth) as services:
                if not services.readiness.models:
                    say(f"No face model is installed, so no photo is timed. {how_to_get()}")
                _measure_size(report, services, database, rng, size, setting)
    return report


def _measure_size(
    report: Report,
    services: Scratch,
    database: postgres.Database | None,
    rng: np.random.Generator,
    size: int,
    setting: Setting,
) -> None:
    client, pids, count, photos = services.client, services.data.running().pids, setting.probes, setting.photos
    model = galleries.choose_model(client, setting.model)
    engine = client.create_engine(
        "bench", model=model, threshold=galleries.threshold(model), liveness=report.liveness
    ).id
    auth, keyvault = (machine.memory(pids[name], "VmRSS") for name in ("auth", "keyvault"))
    from_photos = min(size if photos else max(1, size // 2), 500)
    real = galleries.enrol_photos(client, engine, photos, from_photos) if services.readiness.models else []
    started = time.perf_counter()
    synthetic = galleries.fill(client, engine, rng, size - len(real), count)
    imported = time.perf_counter()
    state = client.wait_until_compacted(engine, timeout=86_400)
    settled = time.perf_counter()
    # Two polynomials of 8-byte words hold DEGREE coordinates.
    read_seconds = seconds_to_read(state.templates * Shape(state.dimension).width * 2 * 8)
    for probe_clusters in [None, *([round(state.cluster_count / 8)] if state.cluster_count >= 16 else [])]:
        client.change_engine(engine, probe_clusters=probe_clusters)
        for kind, probes in (("embedding", synthetic), ("photo", real)):
            if probes:
                run = _time(client, engine, [probes[i % len(probes)] for i in range(count)], report.paper, kind)
                if kind == "embedding" and probe_clusters is None and run.matched != count:
                    raise Explained("An exact search gave a wrong answer, so its time means nothing.")
                report.runs.append(run)
    auth_now, keyvault_peak = machine.memory(pids["auth"], "VmRSS"), machine.memory(pids["keyvault"], "VmHWM")
    files = services.data.database.parent.iterdir()
    report.galleries.append(
        Gallery(
            templates=state.templates,
            model=model,
            from_photos=len(real),
            blocks=state.blocks,
            clusters=state.cluster_count,
            import_seconds=imported - started,
            cluster_seconds=settled - imported,
            disk_bytes=database.size() if database else sum(path.stat().st_size for path in files),
            read_seconds=read_seconds,
            auth_bytes=auth_now and auth and auth_now - auth,
            keyvault_peak_bytes=keyvault_peak and keyvault and keyvault_peak - keyvault,
        )
    )


def _time(client: Client, engine: str, probes: Sequence[Probe], baseline: paper.Baseline, kind: str) -> Run:
    state = client.engine(engine)
    seconds, stages, matched = [], [], 0
    for index, (face, expected) in enumerate([probes[0]] * _WARM_UPS + list(probes)):
        started = time.perf_counter()
        # A refused photo is quick, and would flatter the figures.
        if (decision := galleries.identify(client, engine, face)) and index >= _WARM_UPS:
            seconds.append(time.perf_counter() - started)
            stages.append(decision.milliseconds)
            matched += decision.person is not None and decision.person.external_id == expected
    if not seconds:
        raise Explained("Every probe was refused, so there is nothing to time.")
    p50, p95 = np.percentile(seconds, [50, 95])
    return Run(
        probe=kind,
        templates=state.templates,
        probe_clusters=state.probe_clusters,
        probes=len(seconds),
        matched=matched,
        p50_seconds=p50,
        p95_seconds=p95,
        stage_milliseconds=medians(stages),
        paper_seconds=baseline.scaled_to(state.templates),
        speedup=baseline.scaled_to(state.templates) / p50,
    )
