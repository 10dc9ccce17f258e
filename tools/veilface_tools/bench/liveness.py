"""What the passive liveness check adds to an identify: two engines with the same people, asked in turns."""

import itertools
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np
from pydantic import BaseModel

from veilface.api import Liveness
from veilface.client import Client, Face, TimedDecision
from veilface.errors import Explained
from veilface.models import catalogue
from veilface_tools.bench import galleries, machine
from veilface_tools.bench.timing import medians
from veilface_tools.embedded.scratch import scratch_services

_MODES: tuple[Liveness, ...] = ("off", "passive")


class Run(BaseModel):
    liveness: Liveness
    p50_seconds: float
    p95_seconds: float
    stage_milliseconds: dict[str, float]


class Report(machine.Report):
    templates: int
    rounds: int
    photos: int
    # Too close, not live or faceless. They are timed in neither mode.
    photos_refused: int
    runs: list[Run]
    share_added: float


def measure(size: int, rounds: int, photos: Path | None, model_dir: Path | None, say: Callable[[str], None]) -> Report:
    folders = catalogue.installed(model_dir)
    if catalogue.FACENET not in folders:
        raise Explained(f"This times FaceNet. Run `veilface models pull {catalogue.FACENET}`.")
    if not any(folder.manifest.liveness for folder in folders.values()):
        raise Explained("The liveness model is not installed. Run `veilface models pull liveness`.")
    with scratch_services(model_dir, say) as services:
        client = services.client
        say(f"Filling two galleries of {size:,}")
        for mode in _MODES:
            client.create_engine(
                mode, model=catalogue.FACENET, threshold=galleries.threshold(catalogue.FACENET), liveness=mode
            )
            probes = galleries.enrol_photos(client, mode, photos, min(size, rounds))
            galleries.fill(client, mode, np.random.default_rng(0), size - len(probes), 0)
        for mode in _MODES:
            client.wait_until_compacted(mode, timeout=86_400)
        # This also warms both engines up.
        faces = [face for face, _ in probes if all(galleries.identify(client, mode, face) for mode in _MODES)]
        if not faces:
            raise Explained("Every photo was refused as too close or not live, so there is nothing to time.")
        # Each mode goes first in every other round.
        timings = [
            {mode: _timed(client, mode, face) for mode in _MODES[:: (-1) ** number]}
            for number, face in zip(range(rounds), itertools.cycle(faces))
        ]
    off, passive = (_run(mode, [each[mode] for each in timings]) for mode in _MODES)
    return Report(
        templates=size,
        rounds=rounds,
        photos=len(faces),
        photos_refused=len(probes) - len(faces),
        runs=[off, passive],
        share_added=passive.p50_seconds / off.p50_seconds - 1,
    )


def _timed(client: Client, mode: Liveness, face: Face) -> tuple[float, TimedDecision]:
    started = time.perf_counter()
    decision = client.identify(mode, face)
    seconds = time.perf_counter() - started
    if decision.liveness != ("not_checked" if mode == "off" else "passed"):
        raise Explained(f"With liveness {mode}, a decision's was {decision.liveness}, so its time means nothing.")
    return seconds, decision


def _run(mode: Liveness, timings: list[tuple[float, TimedDecision]]) -> Run:
    p50, p95 = np.percentile([seconds for seconds, _ in timings], [50, 95])
    stages = medians([decision.milliseconds for _, decision in timings])
    return Run(liveness=mode, p50_seconds=p50, p95_seconds=p95, stage_milliseconds=stages)
