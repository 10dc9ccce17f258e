"""From photos and frames to unit vectors, each by the model of the engine that is to see it."""

import threading
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass, field, replace

import numpy as np

from veilface.api import Face
from veilface.errors import Problem
from veilface.faces import liveness
from veilface.faces.boxes import overlap
from veilface.faces.decoding import decode, is_slow
from veilface.faces.finding import MIN_FACE_PIXELS, Sighting, find
from veilface.faces.hiding import every_face
from veilface.faces.levelling import levelled
from veilface.faces.model import FaceModel
from veilface.faces.network import Floats
from veilface.he.packing import Vectors
from veilface.models.catalogue import NO_LIVENESS, PUBLISHED, how_to_get
from veilface.models.manifest import are_comparable, other_weights
from veilface.runtime.cores import cores
from veilface.runtime.timing import Stopwatch
from veilface_rpc.v1.auth_pb2 import Engine

# Raises a Problem for a photo that will not do.
Check = Callable[[Sighting], None]

NO_MODEL = f"No face model is installed, so only embeddings can be used. {how_to_get()}"

_MOST_FACES, _MOST_COMPARED, _MOST_SLOW = 6, 32, 8
# Two detectors' boxes around one face share more than this.
_SAME_BOX = 0.4


@dataclass(frozen=True, repr=False)
class Look:
    """One face in one frame. An embedding has no box."""

    vector: Vectors
    face: Face | None = None
    landmarks: Floats = field(default_factory=lambda: np.zeros((5, 2), np.float32))
    # The passive check's score, if it was made.
    live: float | None = None
    scene_replaced: bool = False
    # When a camera's frame was taken up, on the monotonic clock.
    seen_at: float | None = None

    @property
    def box(self) -> tuple[int, int, int, int]:
        return self.face.box if self.face else (0, 0, 0, 0)


class Vectoriser:
    def __init__(self, models: Mapping[str, FaceModel], passive: liveness.Passive | None = None) -> None:
        """The default model comes first."""
        self.models, self.passive = models, passive
        # A decoded photo can take hundreds of megabytes, and more at once than there are cores gains nothing.
        self._cores = threading.Semaphore(cores())
        # Those that take seconds queue by themselves, so that no door waits behind them.
        self._slow, self._slow_queue = threading.Lock(), threading.Semaphore(_MOST_SLOW)

    def warnings(self) -> list[str]:
        return [NO_MODEL] if not self.models else [NO_LIVENESS] if self.passive is None else []

    def read_to_enrol(
        self, photo: bytes, engines: Sequence[Engine], stopwatch: Stopwatch, check: Check | None = None
    ) -> tuple[Sighting, list[Vectors]]:
        """The default model's detector chooses the face and judges it, so that a photo fares alike in every engine."""
        models, judge = [self.model_of(engine) for engine in engines], self._default()
        with self._turn(photo):
            chosen = find(judge.detector, photo, stopwatch)
            with stopwatch.stage("check"):
                if check:
                    check(chosen)
            vectors = {}
            for model in set(models):
                sighting = chosen if model is judge else find(model.detector, photo, stopwatch)
                if overlap(sighting.describe().box, chosen.describe().box) < _SAME_BOX:
                    raise Problem("multiple_faces", "It is unclear which face is meant. Take the photo alone.")
                with stopwatch.stage("embed"):
                    vectors[model] = model.template(sighting)
        return chosen, [vectors[model] for model in models]

    def look_at_attempt(
        self, frames: Sequence[bytes], engine: Engine, stopwatch: Stopwatch, *, judge: bool, any_distance: bool = False
    ) -> list[Look]:
        """The most prominent face of each frame that has a usable one. `judge` adds the passive check."""
        model, passive, looks, refusals = self.model_of(engine), self.passive_if(judge), [], []
        for frame in frames:
            with self._turn(frame):
                try:
                    sighting = find(model.detector, frame, stopwatch)
                    if judge and not any_distance:
                        liveness.require_room(sighting)
                except Problem as problem:
                    if problem.status != 422:
                        raise
                    refusals.append(problem.with_traceback(None))
                    continue
                looks.append(_look(sighting, model, passive, stopwatch))
        if not looks:
            raise refusals[0]
        return looks

    def look_at_scene(self, frame: bytes, engine: Engine, stopwatch: Stopwatch, *, judge: bool) -> list[Look]:
        """The clear faces in a camera's frame, the most prominent first."""
        model, passive = self.model_of(engine), self.passive_if(judge)
        with self._turn(frame):
            first = find(model.detector, frame, stopwatch)
            clear = [face for face in first.others if min(face.sides) >= MIN_FACE_PIXELS][: _MOST_FACES - 1]
            others = (Sighting(first.picture, model.detector.refined(first.picture.image, face), []) for face in clear)
            return [_look(sighting, model, passive, stopwatch) for sighting in (first, *others)]

    def boxes(self, frame: bytes, smallest: int) -> list[list[float]]:
        with self._turn(frame):
            picture = decode(frame)
            found = every_face(self._default().detector, picture.image, smallest)
        return [(box * picture.zoom).tolist() for box in found]

    def boxes_with_looks(self, frame: bytes, smallest: int) -> list[tuple[list[float], Look | None]]:
        """Each of `boxes`, and the default model's look at it, if it holds a face that is clear enough to compare."""
        model, found = self._default(), list[tuple[list[float], Look | None]]()
        with self._turn(frame):
            picture = decode(frame)
            for rank, box in enumerate(every_face(model.detector, picture.image, smallest)):
                look, is_wanted = None, rank < _MOST_COMPARED and min(box[2:] - box[:2]) >= MIN_FACE_PIXELS
                if is_wanted and (level := levelled(model.detector, picture.image, box)):
                    look = Look(model.template(level[0]), Face(box=(level[1] * picture.zoom).round().tolist()))
                found.append(((box * picture.zoom).tolist(), look))
        return found

    def check_image(self, content: bytes) -> None:
        with self._turn(content):
            decode(content)

    def model_of(self, engine: Engine) -> FaceModel:
        model = self.models.get(engine.model)
        if model is not None and not are_comparable(engine.model_fingerprints, model.fingerprints):
            raise Problem("unavailable", other_weights(engine.id, engine.model))
        if model is not None and model.manifest.dimension == engine.dimension:
            return model
        if model is None and (engine.model in PUBLISHED or engine.model_fingerprints):
            advice = how_to_get(engine.model) if engine.model in PUBLISHED else "Put its folder back, and restart."
            raise Problem("unavailable", f"The face model {engine.model} is not installed. {advice}")
        raise Problem(
            "invalid_request",
            f"Engine {engine.id} takes only embeddings, since its model is not installed here. "
            "Send `embedding` and `model`.",
        )

    def passive_if(self, wanted: bool) -> liveness.Passive | None:
        if wanted and self.passive is None:
            raise Problem("unavailable", NO_LIVENESS, "no_liveness_model")
        return self.passive if wanted else None

    def default_engine(self) -> Engine:
        """A stand-in, for a face that no gallery is to see."""
        manifest = self._default().manifest
        return Engine(model=manifest.id, dimension=manifest.dimension)

    def _turn(self, photo: bytes) -> AbstractContextManager[object]:
        return self._slowly() if is_slow(photo) else self._cores

    @contextmanager
    def _slowly(self) -> Iterator[None]:
        if not self._slow_queue.acquire(blocking=False):  # Or they would take every place among the requests at work.
            raise Problem("rate_limited", "Veilface is busy with other very large pictures. Try again shortly.")
        try:
            with self._slow:
                yield
        finally:
            self._slow_queue.release()

    def _default(self) -> FaceModel:
        if not self.models:
            raise Problem("unavailable", NO_MODEL)
        return next(iter(self.models.values()))


def _look(sighting: Sighting, model: FaceModel, passive: liveness.Passive | None, stopwatch: Stopwatch) -> Look:
    with stopwatch.stage("embed"):
        look = Look(model.template(sighting), sighting.describe(), sighting.face.landmarks)
    if passive is None:
        return look
    with stopwatch.stage("liveness"):
        return replace(look, live=0 if liveness.is_too_close(sighting) else passive.score(sighting))
