"""What a fixed camera sees behind its visitors. A picture that fills the frame hides all of it.

A scene is compared in cells, by their fine detail, which a change of light leaves as it is.
"""

import threading
from collections.abc import Sequence
from dataclasses import dataclass

import cv2
import numpy as np
from numpy.typing import NDArray
from PIL import Image

from veilface.faces.boxes import overlap
from veilface.faces.decoding import decode
from veilface.faces.network import Floats

Cells = NDArray[np.bool_]

_COLUMNS, _ROWS, _CELL = 12, 9, 8
# Levels of grey, of 255. A camera's grain is well below this once a frame has been shrunk.
_LEAST_DETAIL = 1.5
_SAME_DETAIL = 0.75
# Fewer cells than this tell nothing.
_FEW = 6
# The share of cells that must agree: for a scene to be recognised behind people, and to count as unchanged.
_RECOGNISED, _UNCHANGED = 0.25, 0.7
# A plain cell's colour may drift this far, and its brightness by this factor, as the camera adjusts to a visitor.
_SAME_TINT, _SAME_LIGHT = 0.05, 1.6
_DARK = 40
# A new scene must stand still for this long. A plain one may be a hand or a sheet of paper, so it takes longer.
LEARNING_SECONDS, PLAIN_SECONDS = 3, 60
_MOST_SCENES = 8


@dataclass(frozen=True, repr=False, eq=False)
class Glimpse:
    """One frame, by cell. It holds nothing of the cells that a person covers."""

    # Rows of unit length.
    detail: Floats
    colour: Floats
    is_clear: Cells
    has_detail: Cells
    # In cells.
    faces: list[list[float]]

    @classmethod
    def of(cls, frame: bytes, boxes: Sequence[Sequence[float]]) -> "Glimpse":
        """`boxes` are the faces, in the frame's pixels."""
        picture, size = decode(frame, _COLUMNS * _CELL), (_COLUMNS * _CELL, _ROWS * _CELL)
        scale = np.tile(np.array([_COLUMNS, _ROWS]) / picture.image.size / picture.zoom, 2)
        faces = [(scale * box).tolist() for box in boxes]
        pixels = np.asarray(picture.image.resize(size, Image.Resampling.BILINEAR), np.float32)
        grey, is_clear = pixels.mean(axis=2), ~_covered(faces)
        detail = _by_cell(grey - cv2.GaussianBlur(grey, (0, 0), 2))[..., 0]
        detail = (detail - detail.mean(axis=1, keepdims=True)) * is_clear[:, None]
        strength = np.linalg.norm(detail, axis=1)
        colour = _by_cell(pixels).mean(axis=1) * is_clear[:, None]
        return cls(detail / (strength[:, None] + 1e-6), colour, is_clear, strength > _LEAST_DETAIL * _CELL, faces)

    @property
    def is_plain(self) -> bool:
        return int(self.has_detail.sum()) < _FEW

    @property
    def is_dark(self) -> bool:
        return bool(self.colour.sum() < 3 * _DARK * self.is_clear.sum())

    def shows(self, scene: "Glimpse", share: float, *, by_colour: bool) -> bool:
        """Colour proves little, so it is used only where people leave too little detail in view."""
        if (marked := scene.has_detail & self.is_clear).sum() >= _FEW:
            alike = (scene.detail * self.detail).sum(axis=1)[marked] > _SAME_DETAIL
            return bool(alike.sum() >= max(_FEW / 2, share * marked.sum()))
        plain = scene.is_clear & ~scene.has_detail & self.is_clear
        alike = plain & ~self.has_detail & _same_colour(scene.colour, self.colour)
        return by_colour and bool(alike.sum() >= max(_FEW, max(share, 0.5) * plain.sum()))


class Surroundings:
    """The scenes that one camera has been seen to face, such as a room by day and by lamplight.

    The first frame is taken on trust. After that, a scene is learnt by standing still with no face where one first was:
    the face in a picture stays with its background.
    """

    def __init__(self) -> None:
        self._lock = threading.Lock()
        # The latest first.
        self._known: list[Glimpse] = []
        self._steady: Glimpse | None = None
        self._steady_since = 0.0

    def are_in(self, glimpse: Glimpse, moment: float) -> bool:
        with self._lock:
            self._known = self._known or [glimpse]
            if self._has_proven(glimpse, moment):
                others = [scene for scene in self._known if not (scene.faces or _is_unchanged(scene, glimpse))]
                self._known, self._steady = [glimpse, *others][:_MOST_SCENES], None
        return self._shows_one(glimpse)

    def stand_still(self, before: Glimpse, after: Glimpse) -> bool:
        """Behind a head that turns. A picture that is folded to have a nose takes its background along."""
        return self._shows_one(after) or after.shows(before, _UNCHANGED, by_colour=False)

    def _shows_one(self, glimpse: Glimpse) -> bool:
        """A dark scene counts only while it lasts, or by day it would do for any picture with a black background."""
        known = self._known
        by_colour = (scene is known[0] or (scene.is_plain and not scene.is_dark) for scene in known)
        return any(
            glimpse.shows(scene, _RECOGNISED, by_colour=may) for scene, may in zip(known, by_colour, strict=True)
        )

    def _has_proven(self, glimpse: Glimpse, moment: float) -> bool:
        first = self._steady
        # A picture with a plain background can be moved about unnoticed.
        if (
            first is None
            or (glimpse.faces and (first.is_plain or not first.faces))
            or not _is_unchanged(first, glimpse)
        ):
            first, self._steady, self._steady_since = glimpse, glimpse, moment
        # The whole time counts, so that a frame in which a picture's face is missed proves nothing.
        if any(overlap(one, other) for one in first.faces for other in glimpse.faces):
            self._steady_since = moment
        is_doubtful = glimpse.is_plain and not self._known[0].is_plain
        return moment - self._steady_since >= (PLAIN_SECONDS if is_doubtful else LEARNING_SECONDS)


def _is_unchanged(before: Glimpse, after: Glimpse) -> bool:
    return after.shows(before, _UNCHANGED, by_colour=before.is_plain)


def _by_cell(pixels: Floats) -> Floats:
    return pixels.reshape(_ROWS, _CELL, _COLUMNS, _CELL, -1).swapaxes(1, 2).reshape(_ROWS * _COLUMNS, _CELL**2, -1)


def _covered(faces: Sequence[Sequence[float]]) -> Cells:
    """By each face's head, and by the shoulders below it."""
    down, across = np.mgrid[:_ROWS, :_COLUMNS].reshape(2, -1) + 0.5
    covered = np.zeros(_ROWS * _COLUMNS, np.bool_)
    for left, top, right, bottom in faces:
        reach = (right - left) * np.where(down < bottom, 0.75, 1.5) + 0.5
        covered |= (np.abs(across - (left + right) / 2) < reach) & (down > top - 0.4 * (bottom - top) - 0.5)
    return covered


def _same_colour(one: Floats, other: Floats) -> Cells:
    # Raised a little, since black has no tint.
    lifted = np.array([one, other]) + 8
    light = lifted.sum(axis=2, keepdims=True)
    tint = np.abs(np.diff(lifted / light, axis=0))[0].max(axis=1)
    return np.asarray((tint < _SAME_TINT) & (light.max(axis=0) < _SAME_LIGHT * light.min(axis=0))[:, 0])
