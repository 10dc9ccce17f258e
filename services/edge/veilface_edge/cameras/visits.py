"""One decision for each visit, however many frames it lasts. A visit is a face that stays in view."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field

import numpy as np

from veilface import api
from veilface.errors import Problem
from veilface.faces import fusion
from veilface.faces.boxes import overlap
from veilface.he.packing import Vectors
from veilface_edge.tries import TOO_MANY, Tries, Viewpoint
from veilface_edge.vectors import Look

# Given the looks of one face, the latest first.
Decide = Callable[[Sequence[Look]], api.Decision]

GONE_SECONDS = 2
# A search fuses this many frames, or as many as came in this time.
_FRAMES, _GATHERING_SECONDS = 3, 0.3
# A first glimpse is often blurred, so a refusal is announced only after this many searches.
_QUICK_TRIES = 3
# The rest of a face's few tries are kept for when it has come nearer.
_LATER_SECONDS = 3
_SAME_PLACE = 0.2
_DENIED = "denied"


@dataclass(repr=False, eq=False)
class _Visit:
    seen: Look
    seen_at: float
    # The latest that have not been searched, all of one face.
    looks: list[Look] = field(default_factory=list)
    gathered_since: float = 0
    tried: list[Vectors] = field(default_factory=list)
    tried_at: float = -np.inf
    tries: int = 0
    # Searches in a row in which the present face did not match.
    misses: int = 0
    person: str | None = None
    # A refusal that is held back while a better frame may come.
    pending: api.Decision | None = None


class Visits:
    def __init__(self, tries: Tries, viewpoint: Viewpoint) -> None:
        self.viewpoint = viewpoint
        self._tries = tries
        self._visits: list[_Visit] = []

    def __bool__(self) -> bool:
        return bool(self._visits)

    @property
    def admitted(self) -> set[str]:
        """Those in view whose match has been announced."""
        return {visit.person for visit in self._visits if visit.person and visit.person != _DENIED}

    def see(self, looks: Sequence[Look], moment: float, decide: Decide) -> Iterator[api.Decision]:
        """The decisions to announce, given the faces of one frame."""
        unclaimed = list(self._visits)
        for look in looks:
            going_on = (visit for visit in unclaimed if self._continues(visit, look))
            if visit := min(going_on, key=lambda visit: _apart(visit.seen, look), default=None):
                unclaimed.remove(visit)
            else:
                self._visits.append(visit := _Visit(look, moment))
            self._gather(visit, look, moment)
        for visit in list(self._visits):
            has_left = moment - visit.seen_at > GONE_SECONDS
            if has_left:
                self._visits.remove(visit)
            # Whoever has left gets a search only if they have had none.
            if self._is_due(visit, moment) and not (has_left and visit.tries):
                yield from self._search(visit, moment, decide)
            if has_left and visit.pending:
                yield visit.pending

    def _continues(self, visit: _Visit, look: Look) -> bool:
        in_place = visit.seen.face and look.face and overlap(visit.seen.face.box, look.face.box) > _SAME_PLACE
        return bool(in_place) or _apart(visit.seen, look) <= self.viewpoint.same_face

    def _gather(self, visit: _Visit, look: Look, moment: float) -> None:
        self._tries.follow(self.viewpoint, look.vector)
        kept = visit.looks[1 - _FRAMES :]
        agrees = fusion.agrees(look.vector, [other.vector for other in kept], self.viewpoint.same_face)
        visit.looks = [*kept, look] if agrees else [look]
        # Frames that never agree must not put a search off for ever.
        if len(visit.looks) == 1 and len(kept) != 1:
            visit.gathered_since = moment
        visit.seen, visit.seen_at = look, moment

    def _is_due(self, visit: _Visit, moment: float) -> bool:
        if not visit.looks or (len(visit.looks) < _FRAMES and moment - visit.gathered_since < _GATHERING_SECONDS):
            return False
        # Someone else may have stepped into the same place.
        has_changed = not fusion.agrees(visit.seen.vector, visit.tried, self.viewpoint.same_face)
        is_unknown = visit.person is None or visit.misses > 0
        return has_changed or (
            is_unknown and (visit.misses < _QUICK_TRIES or moment - visit.tried_at >= _LATER_SECONDS)
        )

    def _search(self, visit: _Visit, moment: float, decide: Decide) -> Iterator[api.Decision]:
        looks, visit.looks = visit.looks[::-1], []
        try:
            decision = decide(looks)
        except Problem as problem:
            if problem.reason != TOO_MANY:
                raise
            return
        probe = fusion.fuse([look.vector for look in looks], self.viewpoint.same_face)
        is_same = fusion.agrees(probe, visit.tried, self.viewpoint.same_face)
        visit.misses = 0 if decision.is_recognised else visit.misses + 1 if is_same else 1
        visit.tried, visit.tried_at, visit.tries, visit.pending = [probe], moment, visit.tries + 1, None
        if decision.is_recognised:
            # One who is denied is not named, so only this visit can know that they have been told.
            who, others = (decision.person.id, self._visits) if decision.person else (_DENIED, [])
            is_news = all(other.person != who for other in (visit, *others))
            visit.person = who
            yield from [decision] if is_news else []
        elif visit.person is None and visit.tries < _QUICK_TRIES:
            visit.pending = decision
        elif visit.person is None and visit.tries == _QUICK_TRIES:
            yield decision


def _apart(one: Look, other: Look) -> float:
    return float(np.linalg.norm(one.vector - other.vector))
