"""Turn a submitted face into a unit vector for each engine that is to see it."""

import os
import threading
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from veilface.api import Face
from veilface.ckks.packing import Vectors
from veilface.errors import Problem
from veilface.faces import quality
from veilface.faces.decoding import Picture, decode
from veilface.faces.finding import MIN_FACE_PIXELS, Sighting, every_face, find
from veilface.faces.model import FaceModel
from veilface.models.catalogue import DEFAULT_MODEL, HOW_TO_GET_ONE, PUBLISHED
from veilface.timing import Stopwatch
from veilface_edge.intake.embeddings import Embedding
from veilface_rpc.v1.auth_pb2 import AuthoriseResponse

Engine = AuthoriseResponse.Engine

NO_MODEL = f"No face model is installed, so only embeddings can be used. {HOW_TO_GET_ONE}"

_CLEAR, _MOST_FACES = 0.98, 6


@dataclass(frozen=True, repr=False)
class Reading:
    vectors: list[Vectors]
    face: Face | None = None
    picture: Picture | None = None


class Vectoriser:
    def __init__(self, models: Mapping[str, FaceModel]) -> None:
        self.models = models
        # A decoded photo can take hundreds of megabytes, and more at once than there are cores gains nothing.
        self._turn = threading.Semaphore(os.cpu_count() or 1)

    def read(
        self, face: bytes | Embedding, engines: Sequence[Engine], stopwatch: Stopwatch, *, enrolling: bool
    ) -> Reading:
        if isinstance(face, Embedding):
            return Reading([face.for_engine(engine) for engine in engines])
        models = [self.model_of(engine) for engine in engines]
        with self._turn:
            # One face serves every engine.
            sighting = find((models[0] if models else self._any_model()).detector, face, stopwatch)
            if enrolling:
                quality.check(sighting)
            with stopwatch.stage("embed"):
                vectors = {model: model.template(sighting) for model in set(models)}
        return Reading([vectors[model] for model in models], sighting.describe(), sighting.picture)

    def read_each(self, frame: bytes, engine: Engine, stopwatch: Stopwatch) -> list[Reading]:
        """The clear faces in a camera's frame, the most prominent first."""
        model = self.model_of(engine)
        with self._turn:
            first = find(model.detector, frame, stopwatch)
            clear = [face for face in first.others if face.score >= _CLEAR and min(face.sides) >= MIN_FACE_PIXELS]
            sightings = [first, *(Sighting(first.picture, face, []) for face in clear[: _MOST_FACES - 1])]
            with stopwatch.stage("embed"):
                return [Reading([model.template(sighting)], sighting.describe()) for sighting in sightings]

    def boxes(self, frame: bytes, smallest: int) -> list[list[float]]:
        with self._turn:
            picture = decode(frame)
            found = every_face(self._any_model().detector, picture.image, smallest)
        return [(face.box * picture.zoom).tolist() for face in found]

    def check_image(self, content: bytes) -> None:
        with self._turn:
            decode(content)

    def model_of(self, engine: Engine) -> FaceModel:
        model = self.models.get(engine.model)
        if model is not None and model.manifest.dimension == engine.dimension:
            return model
        if model is None and engine.model in PUBLISHED:
            which = "" if engine.model == DEFAULT_MODEL else f" Its name for `pull` is {engine.model}."
            raise Problem("unavailable", f"The face model {engine.model} is not installed. {HOW_TO_GET_ONE}{which}")
        raise Problem(
            "invalid_request",
            f"Engine {engine.id} takes only embeddings, since its model is not installed here. "
            "Send `embedding` and `model`.",
        )

    def _any_model(self) -> FaceModel:
        if not self.models:
            raise Problem("unavailable", NO_MODEL)
        return next(iter(self.models.values()))
