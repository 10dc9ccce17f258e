"""From detections to the regions that are hidden, so that a frame in which the detector fails shows no face.

A lost face is followed by its looks for some seconds. Besides, each box covers the frames just before and after it.
"""

import itertools
from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import TypeVar

import cv2
import numpy as np
from numpy.typing import NDArray

from veilface.camera.orientation import Box
from veilface.faces.boxes import overlap
from veilface_tools.video.pixels import Region

T = TypeVar("T")
F = TypeVar("F")
Grey = NDArray[np.uint8]

_FOLLOW_SECONDS, _LIKENESS = 3, 0.5
SAME_FACE = 0.3
# As shares of a box's longer side: the margin for hair and chin, and what is added to it at the end of a box's reach.
_MARGIN, DRIFT = 0.35, 0.4
# An encoder's blocks, and a multiple of every chroma step.
_GRID = 16


@dataclass(frozen=True, repr=False)
class _Track:
    box: Box
    looks: Grey
    found_at: float


class Follower:
    def __init__(self) -> None:
        self._tracks: list[_Track] = []

    def step(self, picture: Grey, found: Sequence[Box], moment: float) -> list[Box]:
        """The boxes that were found, and where each face that was not seems to be."""
        tracks: list[_Track] = []
        for box in found:
            if not any(overlap(box, track.box) > 0.7 for track in tracks):
                tracks.append(_Track(box, _patch(picture, box)[0].copy(), moment))
        for old in self._tracks:
            is_lost = all(overlap(old.box, track.box) < SAME_FACE for track in tracks)
            if is_lost and moment - old.found_at <= _FOLLOW_SECONDS and (moved := _follow(picture, old)):
                tracks.append(_Track(moved, _patch(picture, moved)[0].copy(), old.found_at))
        self._tracks = tracks
        return [track.box for track in tracks]


def covered(
    frames: Iterable[tuple[T, Sequence[Box]]], reach: int, size: tuple[int, int]
) -> Iterator[tuple[T, list[Region]]]:
    """Each frame with regions that do not overlap. It holds `reach` frames back."""
    return ((frame, cover(near, size)) for frame, near in around(frames, reach))


def around(frames: Iterable[tuple[T, Sequence[F]]], reach: int) -> Iterator[tuple[T, list[Sequence[F]]]]:
    """Each frame with the faces of those from `reach` before it to `reach` after it. Its own are in the middle."""
    waiting: deque[T] = deque()
    near: deque[Sequence[F]] = deque([()] * reach, maxlen=2 * reach + 1)
    for item in itertools.chain(frames, [None] * reach):
        waiting.extend([item[0]] if item else [])
        near.append(item[1] if item else ())
        if waiting and len(near) == near.maxlen:
            yield waiting.popleft(), list(near)


def cover(near: Sequence[Sequence[Box]], size: tuple[int, int]) -> list[Region]:
    """What to hide in the middle frame."""
    reach, regions = len(near) // 2, []
    for offset, boxes in enumerate(near, -reach):
        for box in boxes:
            if offset == 0 or all(overlap(box, mine) < SAME_FACE for mine in near[reach]):
                regions.append(padded(box, _MARGIN + DRIFT * abs(offset) / reach, size))
    return _merged(regions)


def _patch(picture: Grey, box: Box, margin: float = 0) -> tuple[Grey, int, int]:
    grown = np.array(box) + margin * max(box[2] - box[0], box[3] - box[1]) * np.array([-1, -1, 1, 1])
    left, top, right, bottom = (max(round(edge), 0) for edge in grown)
    return picture[top:bottom, left:right], left, top


def _follow(picture: Grey, track: _Track) -> Box | None:
    nearby, left, top = _patch(picture, track.box, 0.75)
    if min(track.looks.shape) < 4 or any(a < b for a, b in zip(nearby.shape, track.looks.shape, strict=True)):
        return None
    _, likeness, _, (x, y) = cv2.minMaxLoc(cv2.matchTemplate(nearby, track.looks, cv2.TM_CCOEFF_NORMED))
    height, width = track.looks.shape
    return (left + x, top + y, left + x + width, top + y + height) if likeness >= _LIKENESS else None


def padded(box: Box, margin: float, size: tuple[int, int], grid: int = _GRID) -> Region:
    pad = margin * max(box[2] - box[0], box[3] - box[1])
    left, top = (max(0, int((edge - pad) // grid) * grid) for edge in box[:2])
    right, bottom = (min(most, -int(-(edge + pad) // grid) * grid) for edge, most in zip(box[2:], size, strict=True))
    return left, top, right, bottom


def _merged(regions: Iterable[Region]) -> list[Region]:
    merged: list[Region] = []
    for region in regions:
        while other := next((other for other in merged if overlap(region, other)), None):
            merged.remove(other)
            left, top, right, bottom = zip(region, other, strict=True)
            region = min(left), min(top), max(right), max(bottom)
        if region[0] < region[2] and region[1] < region[3]:
            merged.append(region)
    return sorted(merged)
