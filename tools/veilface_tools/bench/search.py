"""Round trips through REST, edge, auth and keyvault, one at a time."""

import time
from collections.abc import Callable, Sequence
from pathlib import Path

import numpy as np
from pydantic import BaseModel

from veilface.api import Liveness
from veilface.client import Client
from veilface.errors import Explained
from veilface.models.catalogue import FACENET, FACENET_DIMENSION
from veilface_tools.bench import galleries, machine, paper
from veilface_tools.bench.galleries import Probe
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
    from_photos: int
    blocks: int
    clusters: int
    import_seconds: float
    # From the end of the import until it is clustered, sorted and compacted.
    cluster_seconds: float
    disk_bytes: int
    # Over the same process with an empty gallery. Null where the system does not say.
    auth_bytes: int | None
    keyvault_peak_bytes: int | None


class Report(machine.Report):
    liveness: Liveness = "off"
    paper: paper.Baseline
    galleries: list[Gallery]
    runs: list[Run]


def measure(
    sizes: Sequence[int], count: int, photos: Path | None, model_dir: Path | None, say: Callable[[str], None]
) -> Report:
    rng = np.random.default_rng(0)
    say("Timing the paper's method")
    report = Report(paper=paper.measure(rng, FACENET_DIMENSION), galleries=[], runs=[])
    for size in dict.fromkeys(sizes):
        say(f"Filling, clustering and searching a gallery of {size:,}")
        with scratch_services(model_dir, say) as services:
            if FACENET not in services.readiness.models:
                say(f"{FACENET} is not installed, so no photo is timed. `veilface models pull {FACENET}` gets it.")
            _measure_size(report, services, rng, size, count, photos)
    return report


def _measure_size(
    report: Report, services: Scratch, rng: np.random.Generator, size: int, count: int, photos: Path | None
) -> None:
    client, pids = services.client, services.data.running().pids
    engine = client.create_engine("bench", model=FACENET, threshold=galleries.THRESHOLD, liveness=report.liveness).id
    auth, keyvault = (machine.memory(pids[name], "VmRSS") for name in ("auth", "keyvault"))
    from_photos = min(size if photos else max(1, size // 2), 500)
    real = galleries.enrol_photos(client, engine, photos, from_photos) if FACENET in services.readiness.models else []
    started = time.perf_counter()
    synthetic = galleries.fill(client, engine, rng, size - len(real), count)
    imported = time.perf_counter()
    state = client.wait_until_compacted(engine, timeout=86_400)
    settled = time.perf_counter()
    for probe_clusters in [None, *([round(state.cluster_count / 8)] if state.cluster_count >= 16 else [])]:
        client.change_engine(engine, probe_clusters=probe_clusters)
        for kind, probes in (("embedding", synthetic), ("photo", real)):
            if probes:
                run = _time(client, engine, [probes[i % len(probes)] for i in range(count)], report.paper, kind)
                if kind == "embedding" and probe_clusters is None and run.matched != count:
                    raise Explained("An exact search gave a wrong answer, so its time means nothing.")
                report.runs.append(run)
    auth_now, keyvault_peak = machine.memory(pids["auth"], "VmRSS"), machine.memory(pids["keyvault"], "VmHWM")
    report.galleries.append(
        Gallery(
            templates=state.templates,
            from_photos=len(real),
            blocks=state.blocks,
            clusters=state.cluster_count,
            import_seconds=imported - started,
            cluster_seconds=settled - imported,
            disk_bytes=sum(path.stat().st_size for path in services.data.database.parent.iterdir()),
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
