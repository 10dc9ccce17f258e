"""What each face model costs, from a camera's frame to an embedding, as edge runs it."""

import io
from pathlib import Path

from PIL import Image
from pydantic import BaseModel

from veilface.faces import samples
from veilface.faces.finding import find
from veilface.faces.model import FaceModel
from veilface.faces.trial import tried
from veilface.models import catalogue
from veilface.runtime.timing import Stopwatch
from veilface_tools.bench import machine
from veilface_tools.bench.timing import medians


class Run(BaseModel):
    model: str
    milliseconds: float
    stage_milliseconds: dict[str, float]
    # Null where FaceNet is not installed.
    of_facenet: float | None


class Report(machine.Report):
    runs: list[Run]


def measure(repeats: int, model_dir: Path | None) -> Report:
    models = {name: tried(folder) for name, folder in catalogue.required(model_dir).items()}
    with Image.open(samples.portraits()["Eileen Collins"]) as portrait:
        portrait.resize((640, 480), box=(20, 0, 420, 300)).save(frame := io.BytesIO(), "JPEG", quality=90)
    # In turn, so that a busy moment slows them all.
    rounds = [{name: _timed(model, frame.getvalue()) for name, model in models.items()} for _ in range(repeats)]
    by_model = {name: medians([each[name] for each in rounds]) for name in models}
    totals = {name: stages.pop("total") for name, stages in by_model.items()}
    facenet = totals.get(catalogue.FACENET)
    runs = [
        Run(model=name, milliseconds=total, stage_milliseconds=by_model[name], of_facenet=facenet and total / facenet)
        for name, total in totals.items()
    ]
    return Report(runs=runs)


def _timed(model: FaceModel, frame: bytes) -> dict[str, float]:
    sighting = find(model.detector, frame, stopwatch := Stopwatch())
    with stopwatch.stage("embed"):
        model.template(sighting)
    return {stage: 1000 * seconds for stage, seconds in (stopwatch.seconds | {"total": stopwatch.elapsed()}).items()}
