"""Looking at one camera's frames. Every method blocks."""

import io
import math
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from veilface import api
from veilface.errors import Problem
from veilface.runtime.timing import Stopwatch
from veilface_edge.call import Call
from veilface_edge.cameras.crowd import Crowd
from veilface_edge.cameras.visits import Visits
from veilface_edge.parts import Parts
from veilface_edge.vectors import Look
from veilface_edge.workflows import liveness, probes
from veilface_rpc.v1.auth_pb2 import Caller

# An empty scene costs the detector most, so it is searched only when it changes, or this often.
_STILL_SECONDS = 2
_THUMBNAIL, _STIRRED = (40, 30), 12
_MAX_PIXELS = 4096 * 4096


class Watcher:
    def __init__(self, parts: Parts, key: str, engine_id: str) -> None:
        self._parts, self._key, self._engine_id = parts, key, engine_id
        self._scene, self._searched_at = np.zeros(_THUMBNAIL[::-1], np.int16), -math.inf
        self._crowd = Crowd()
        self.check()
        self._visits = Visits(parts.tries, probes.viewpoint(self._call))

    def check(self) -> None:
        """Raises a Problem unless the camera may still ask, and its engine can read photos."""
        call = Call(self._parts, Caller(api_key=self._key, from_camera=True))
        call.authorise("identify", [self._engine_id])
        self._call = call  # Replaced whole, since `look` may be using the last one on another thread.
        self._parts.vectoriser.model_of(call.engine)
        self._parts.vectoriser.passive_if(liveness.is_wanted(call))

    def look(self, jpeg: bytes | None, moment: float, announce: Callable[[api.Decision], None]) -> None:
        """With no frame, it only searches what has been gathered, and lets visits end."""
        call = self._call
        call.stopwatch = Stopwatch()
        engine, viewpoint = call.engine, probes.viewpoint(call)
        if viewpoint.name != self._visits.viewpoint.name:  # The engine has another model.
            self._visits = Visits(self._parts.tries, viewpoint)
        self._visits.viewpoint = viewpoint
        is_wanted = jpeg is not None and self._is_worth_searching(jpeg, moment)
        in_view = self._faces_in(call, jpeg, moment) if jpeg and is_wanted else []
        in_view = [replace(look, seen_at=moment) for look in in_view]

        def decide(looks: Sequence[Look]) -> api.Decision:
            if (call.engine.model, call.engine.model_fingerprints) != (engine.model, engine.model_fingerprints):
                raise Problem("unavailable", "The engine has just moved to another model.")
            evidence = liveness.evidence(call, looks)
            decision = probes.decide(call, looks, evidence, limit_tries=True, admitted=self._visits.admitted)
            self._parts.stages.observe("camera", call.stopwatch)
            call.stopwatch = Stopwatch()  # For the frame's next face.
            return decision

        for decision in self._visits.see(in_view, moment, lambda looks: call.through_rotation(partial(decide, looks))):
            announce(decision)

    def _faces_in(self, call: Call, jpeg: bytes, moment: float) -> list[Look]:
        judge = liveness.is_wanted(call)
        try:
            looks = self._parts.vectoriser.look_at_scene(jpeg, call.engine, call.stopwatch, judge=judge)
        except Problem as problem:  # It has no usable face.
            if judge:
                liveness.note_empty(call, jpeg, problem, moment)
            return []
        if not judge:
            return looks
        marked = liveness.in_their_scene(call, jpeg, looks, moment)
        live = [look for look in looks if liveness.evidence(call, [look]).looks_live]
        return looks if self._crowd.is_moving(live, moment, call.engine.same_face) else marked

    def _is_worth_searching(self, jpeg: bytes, moment: float) -> bool:
        scene = _thumbnail(jpeg)
        if scene is None:
            return False
        is_still = np.abs(scene - self._scene).max() < _STIRRED and moment - self._searched_at < _STILL_SECONDS
        if is_still and not self._visits:
            return False
        self._scene, self._searched_at = scene, moment
        return True


def _thumbnail(jpeg: bytes) -> NDArray[np.int16] | None:
    try:
        with Image.open(io.BytesIO(jpeg), formats=["JPEG"]) as image:
            if image.width * image.height > _MAX_PIXELS:
                return None
            image.draft("L", _THUMBNAIL)
            return np.asarray(image.convert("L").resize(_THUMBNAIL, Image.Resampling.BOX), np.int16)
    except Exception:  # Pillow's decoders raise whatever the damage leads them to.
        return None
