"""Looking at one camera's frames. Every method blocks."""

import io
import math
from collections.abc import Callable
from contextlib import suppress
from functools import partial

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from veilface import api
from veilface.errors import Problem
from veilface.runtime.timing import Stopwatch
from veilface_edge.cameras.visits import Visits
from veilface_edge.pipeline import Call, Pipeline
from veilface_edge.vectors import Engine, Reading

# An empty scene costs the detector most, so it is searched only when it changes, or this often.
_STILL_SECONDS = 2
_THUMBNAIL, _STIRRED = (40, 30), 12
_MAX_PIXELS = 4096 * 4096


class Watcher:
    def __init__(self, pipeline: Pipeline, key: str, engine_id: str) -> None:
        self._pipeline, self._key, self._engine_id = pipeline, key, engine_id
        self._scene, self._searched_at = np.zeros(_THUMBNAIL[::-1], np.int16), -math.inf
        self.check()
        self._visits = Visits(pipeline.tries, self._known.viewpoint)

    def check(self) -> None:
        """Raises a Problem unless the camera may still ask, and its engine can read photos."""
        self._known = self._authorised()
        self._pipeline.vectoriser.model_of(self._known.engines[0])

    def look(self, jpeg: bytes | None, moment: float, announce: Callable[[api.Decision], None]) -> None:
        """With no frame, it only searches what has been gathered, and lets visits end."""
        known = self._known
        if known.viewpoint.name != self._visits.viewpoint.name:  # The engine has another model.
            self._visits = Visits(self._pipeline.tries, known.viewpoint)
        self._visits.viewpoint = known.viewpoint
        faces: list[Reading] = []
        if jpeg is not None and self._is_worth_searching(jpeg, moment):
            with suppress(Problem):  # It has no usable face.
                faces = self._pipeline.vectoriser.read_each(jpeg, known.engines[0], Stopwatch())
        for decision in self._visits.see(faces, moment, partial(self._decide, known.engines[0])):
            announce(decision)

    def _is_worth_searching(self, jpeg: bytes, moment: float) -> bool:
        scene = _thumbnail(jpeg)
        if scene is None:
            return False
        is_still = np.abs(scene - self._scene).max() < _STIRRED and moment - self._searched_at < _STILL_SECONDS
        if is_still and not self._visits:
            return False
        self._scene, self._searched_at = scene, moment
        return True

    def _decide(self, engine: Engine, face: Reading) -> api.Decision:
        call = self._authorised()

        def decide() -> api.Decision:
            if (call.engines[0].model, call.engines[0].model_fingerprints) != (engine.model, engine.model_fingerprints):
                raise Problem("unavailable", "The engine has just moved to another model.")
            return call.decide_on(face)

        return call.through_rotation(decide)

    def _authorised(self) -> Call:
        call = Call(self._pipeline, self._key, None, over_link=True)
        call.authorise("identify", [self._engine_id])
        return call


def _thumbnail(jpeg: bytes) -> NDArray[np.int16] | None:
    try:
        with Image.open(io.BytesIO(jpeg), formats=["JPEG"]) as image:
            if image.width * image.height > _MAX_PIXELS:
                return None
            image.draft("L", _THUMBNAIL)
            return np.asarray(image.convert("L").resize(_THUMBNAIL, Image.Resampling.BOX), np.int16)
    except Exception:  # Pillow's decoders raise whatever the damage leads them to.
        return None
