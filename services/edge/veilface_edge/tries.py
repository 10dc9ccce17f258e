"""A stranger who stays in front of a kiosk or a camera gets few searches, since each is one more chance.

Only edge sees which face is whose, so it remembers the faces that did not match: in memory, for a few minutes.
"""

import math
import threading
import time
from collections.abc import Callable, Hashable
from dataclasses import dataclass, field

import numpy as np

from veilface import api
from veilface.errors import CHALLENGE_REQUIRED, Problem
from veilface.he.packing import Vectors

FREE_TRIES, WAIT_SECONDS = 5, 30
REMEMBERED_SECONDS = 300
TOO_MANY = "too_many_tries"
_MOST_FACES, _MOST_LOOKS = 64, 24
# A look is kept if it is this share of `same_face` from the others, so a head that turns stays one face.
_NEW_LOOK = 0.5


@dataclass(repr=False, eq=False)
class _Face:
    looks: list[Vectors]
    seen_at: float
    tried_at: list[float] = field(default_factory=list)


@dataclass(frozen=True, repr=False)
class Viewpoint:
    """One kiosk or camera, for as long as its engine has the same model."""

    name: Hashable
    # Looks that lie further apart are of different people.
    same_face: float


class Tries:
    def __init__(self, clock: Callable[[], float] = time.monotonic) -> None:
        self._clock = clock
        self._lock = threading.Lock()
        self._faces: dict[Hashable, list[_Face]] = {}

    def follow(self, viewpoint: Viewpoint, look: Vectors) -> None:
        """For a frame that is not searched."""
        with self._lock:
            self._recognise(viewpoint, look)

    def search(
        self, viewpoint: Viewpoint, look: Vectors, decide: Callable[[], api.Decision], *, may_wait: bool = True
    ) -> api.Decision:
        """A try is counted before it is made, and given back if it ends in an error. A match clears the count."""
        with self._lock:
            moment, faces = self._clock(), self._faces.setdefault(viewpoint.name, [])
            if (face := self._recognise(viewpoint, look)) is None:
                faces.sort(key=lambda other: other.seen_at)
                faces[:] = [*faces[1 - _MOST_FACES :], face := _Face([look], moment)]
            has_to_wait = may_wait and len(face.tried_at) >= FREE_TRIES
            if has_to_wait and (wait := math.ceil(face.tried_at[-1] + WAIT_SECONDS - moment)) > 0:
                raise Problem("rate_limited", f"This face was not recognised. Try again in {wait} s.", TOO_MANY, wait)
            face.tried_at = [*face.tried_at[-FREE_TRIES:], moment]
        try:
            decision = decide()
        except Problem as problem:
            if problem.reason != CHALLENGE_REQUIRED:  # Which may follow a search, for those who are exempt.
                with self._lock:
                    face.tried_at = [other for other in face.tried_at if other is not moment]
            raise
        if decision.is_recognised:
            with self._lock:
                faces[:] = [other for other in faces if other is not face]
        return decision

    def forget_old(self) -> None:
        with self._lock:
            oldest = self._clock() - REMEMBERED_SECONDS
            for name, faces in list(self._faces.items()):
                faces[:] = [face for face in faces if face.seen_at > oldest]
                if not faces:
                    del self._faces[name]

    def _recognise(self, viewpoint: Viewpoint, look: Vectors) -> _Face | None:
        faces = self._faces.get(viewpoint.name, [])
        apart = {face: np.linalg.norm(np.array(face.looks) - look, axis=1).min() for face in faces}
        near = [face for face in faces if apart[face] <= viewpoint.same_face]
        if not near:
            return None
        # A look that is near to several faces shows that they are one.
        face, *others = near
        for other in others:
            face.looks, face.tried_at = face.looks + other.looks, sorted(face.tried_at + other.tried_at)
            faces.remove(other)
        is_new = min(apart.values()) > _NEW_LOOK * viewpoint.same_face
        face.looks, face.seen_at = [*face.looks, *[look] * int(is_new)][-_MOST_LOOKS:], self._clock()
        return face
