"""A crowd can hide all of a camera's scene, as a picture does. Unlike a picture's, its faces move among each other."""

import itertools
import math
from collections import deque
from collections.abc import Sequence

import numpy as np

from veilface_edge.vectors import Look

_SECONDS, _FRAMES = 3, 32
# Two faces have moved once the gap between them, in their own widths, has changed by this much and by this share.
_WIDTHS, _SHARE = 0.5, 0.25
# So that a picture needs more than its holder's own face beside it, or a card that is slid across it.
_LEAST_FACES, _LEAST_SIZE = 3, 0.5


class Crowd:
    def __init__(self) -> None:
        self._recent: deque[tuple[float, Sequence[Look]]] = deque(maxlen=_FRAMES)

    def is_moving(self, looks: Sequence[Look], moment: float, same_face: float) -> bool:
        """`looks` are those that look live."""
        widest = max((look.box[2] - look.box[0] for look in looks), default=0)
        looks = [look for look in looks if look.box[2] - look.box[0] >= _LEAST_SIZE * widest]
        while self._recent and moment - self._recent[0][0] > _SECONDS:
            self._recent.popleft()
        has_moved = any(_have_moved(earlier, looks, same_face) for _, earlier in self._recent)
        self._recent.append((moment, looks))
        return has_moved


def _have_moved(earlier: Sequence[Look], looks: Sequence[Look], same_face: float) -> bool:
    followed = []
    for look in looks:
        alike = [other for other in earlier if np.linalg.norm(other.vector - look.vector) <= same_face]
        if len(alike) == 1:  # A picture can show one face twice.
            followed.append((alike[0], look))
    groups = itertools.combinations(followed, _LEAST_FACES)
    return any(all(_have_parted(*pair) for pair in itertools.combinations(group, 2)) for group in groups)


def _have_parted(one: tuple[Look, Look], other: tuple[Look, Look]) -> bool:
    """Each is a face as it was, and as it is."""
    before, after = map(_gap, one, other)
    return one[0] is not other[0] and not math.isclose(before, after, rel_tol=_SHARE, abs_tol=_WIDTHS)


def _gap(one: Look, other: Look) -> float:
    first, second = (np.reshape(look.box, (2, 2)) for look in (one, other))
    width = (np.ptp(first[:, 0]) + np.ptp(second[:, 0])) / 2
    return float(np.linalg.norm(first.mean(axis=0) - second.mean(axis=0)) / width)
