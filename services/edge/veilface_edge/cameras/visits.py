"""One decision for each visit, however many frames it lasts. A visit is a face that stays in view."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from veilface import api
from veilface.boxes import overlap
from veilface_edge.vectors import Reading

GONE_SECONDS = 2
# A first glimpse is often blurred. But each try is also one more chance for a stranger.
_TRIES, _SECONDS_BETWEEN = 3, 0.3
# A face this far from the one that was last tried may be someone else, who has stepped into the same place.
_OTHER_FACE, _SECONDS_BEFORE_OTHER = 1.0, 1
_SAME_FACE, _SAME_PLACE = 0.7, 0.2


@dataclass(repr=False, eq=False)
class _Visit:
    seen: Reading
    seen_at: float
    tried: Reading
    tried_at: float = -np.inf
    tries: int = 0
    person: str | None = None
    # A refusal that is held back while a better frame may come.
    pending: api.Decision | None = None


class Visits:
    def __init__(self) -> None:
        self._visits: list[_Visit] = []

    def __bool__(self) -> bool:
        return bool(self._visits)

    def see(
        self, faces: Sequence[Reading], moment: float, decide: Callable[[Reading], api.Decision]
    ) -> Iterator[api.Decision]:
        """The decisions to announce, given the faces of one frame."""
        unclaimed = list(self._visits)
        for face in faces:
            visit = min((v for v in unclaimed if _continues(v, face)), key=lambda v: _apart(v.seen, face), default=None)
            if visit is None:
                self._visits.append(visit := _Visit(face, moment, face))
            else:
                unclaimed.remove(visit)
            visit.seen, visit.seen_at = face, moment
            if _is_due(visit, moment):
                yield from self._settle(visit, decide(face), moment)
        for visit in unclaimed:
            if moment - visit.seen_at > GONE_SECONDS:
                self._visits.remove(visit)
                yield from [visit.pending] if visit.pending else []

    def _settle(self, visit: _Visit, decision: api.Decision, moment: float) -> Iterator[api.Decision]:
        visit.tried, visit.tried_at, visit.tries, visit.pending = visit.seen, moment, visit.tries + 1, None
        if decision.person:
            is_news = all(other.person != decision.person.id for other in self._visits)
            visit.person = decision.person.id
            yield from [decision] if is_news else []
        elif visit.person is None and visit.tries < _TRIES:
            visit.pending = decision
        elif visit.person is None and visit.tries == _TRIES:
            yield decision


def _is_due(visit: _Visit, moment: float) -> bool:
    if visit.person is None and visit.tries < _TRIES:
        return moment - visit.tried_at >= _SECONDS_BETWEEN
    return moment - visit.tried_at >= _SECONDS_BEFORE_OTHER and _apart(visit.tried, visit.seen) > _OTHER_FACE


def _continues(visit: _Visit, face: Reading) -> bool:
    in_place = visit.seen.face and face.face and overlap(visit.seen.face.box, face.face.box) > _SAME_PLACE
    return bool(in_place) or _apart(visit.seen, face) < _SAME_FACE


def _apart(one: Reading, other: Reading) -> float:
    first, second = one.vectors[0], other.vectors[0]
    return float(np.linalg.norm(first - second)) if first.shape == second.shape else np.inf  # After a change of model.
