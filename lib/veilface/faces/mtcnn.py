"""MTCNN (Zhang et al., 2016): three networks, each refining the boxes of the one before.

The rounding and the one-pixel offsets are those of facenet-pytorch, whose boxes the calibration was measured on.
"""

import math

import cv2
import numpy as np
from numpy.typing import NDArray
from PIL import Image

from veilface.faces.detection import SMALLEST, Detection, Indices, Pixels, suppress
from veilface.faces.network import Floats, Network
from veilface.models.manifest import ModelFolder

_PYRAMID_STEP = 0.709
_CELL, _STRIDE, _PATCH = 12, 2, 48
# The score that each network asks of a box.
_USUAL, _EAGER = (0.6, 0.7, 0.7), (0.55, 0.6, 0.6)
_MAX_PROPOSALS = 1024


class Mtcnn:
    sure, surely_upright = 0.98, np.inf

    def __init__(self, folder: ModelFolder) -> None:
        self._pnet, self._rnet, self._onet = (
            Network(folder.read(f"{name}.onnx"), parallel=False) for name in ("pnet", "rnet", "onet")
        )

    def detect(self, pixels: Pixels, smallest: float = SMALLEST, *, eager: bool = False) -> list[Detection]:
        image, least = _Resampler(pixels), _EAGER if eager else _USUAL
        boxes = image.visible(_square(self._propose(image, smallest, least[0])))
        if not len(boxes):
            return []
        offsets, scores = self._rnet(image.crops(boxes, 24))
        kept = suppress(boxes, scores[:, 1], 0.7, above=least[1])
        boxes = image.visible(_square(_shift(boxes[kept], offsets[kept], 1)))
        if not len(boxes):
            return []
        offsets, marks, scores = self._onet(image.crops(boxes, _PATCH))
        corners, sides = boxes[:, None, :2], boxes[:, None, 2:] - boxes[:, None, :2] + 1
        landmarks = marks.reshape(-1, 2, 5).transpose(0, 2, 1) * sides + corners - 1
        boxes = _shift(boxes, offsets, 1)
        kept = suppress(boxes, scores[:, 1], 0.7, above=least[2], of_smaller=True)
        return [Detection(boxes[row], landmarks[row], float(scores[row, 1])) for row in kept]

    def refined(self, image: Image.Image, face: Detection) -> Detection:
        """The last network has had its close look already."""
        return face

    def odds(self, image: Image.Image, face: Detection, turns: int) -> list[float]:
        half = max(face.sides) / 2
        left, top, right, bottom = (round(float(edge)) for edge in (*(face.centre - half), *(face.centre + half)))
        patch = np.asarray(image.crop((left, top, right, bottom)).resize((_PATCH, _PATCH), Image.Resampling.BOX))
        patches = np.stack([np.rot90(patch, turn) for turn in range(turns)]).transpose(0, 3, 1, 2)
        scores = self._onet((patches.astype(np.float32) - 127.5) / 128)[2].clip(1e-12)
        odds: list[float] = np.log(scores[:, 1] / scores[:, 0]).tolist()
        # The last network has also judged this face in a box of its own, which is the steadier opinion.
        odds[0] = (odds[0] + 2 * math.log(face.score / max(1 - face.score, 1e-7))) / 3
        return odds

    def _propose(self, image: "_Resampler", smallest: float, least: float) -> Floats:
        found = [np.empty((0, 9), np.float32)]
        scale = _CELL / smallest
        while min(image.height, image.width) * scale >= _CELL:
            offsets, scores = self._pnet(image.whole(scale))
            rows, columns = np.nonzero(scores[0, 1] >= least)
            corner = _STRIDE * np.stack([columns, rows], axis=1).astype(np.float32)
            boxes = np.floor(np.hstack([corner + 1, corner + _CELL]) / np.float32(scale))
            cells = np.column_stack([boxes, scores[0, 1, rows, columns], offsets[0][:, rows, columns].T])
            found.append(cells[suppress(cells[:, :4], cells[:, 4], 0.5)])
            scale *= _PYRAMID_STEP
        cells = np.concatenate(found)
        cells = cells[suppress(cells[:, :4], cells[:, 4], 0.7)[:_MAX_PROPOSALS]]
        return _shift(cells[:, :4], cells[:, 5:], 0)


class _Resampler:
    """Averages over whole pixels, as torch's "area" mode does, from one table of running sums."""

    def __init__(self, pixels: Pixels) -> None:
        self.height, self.width = pixels.shape[:2]
        self._sums = cv2.integral(pixels).reshape(-1, 3)

    def whole(self, scale: float) -> Floats:
        region = np.array([[0, 0, self.width, self.height]])
        return self._resample(region, int(self.height * scale + 1), int(self.width * scale + 1))

    def crops(self, boxes: Floats, size: int) -> Floats:
        return self._resample(self._regions(boxes), size, size)

    def visible(self, boxes: Floats) -> Floats:
        regions = self._regions(boxes)
        shown: Floats = boxes[np.all(regions[:, 2:] > regions[:, :2], axis=1)]
        return shown

    def _regions(self, boxes: Floats) -> Indices:
        whole = boxes.astype(np.int64)
        return np.hstack([np.maximum(whole[:, :2], 1) - 1, np.minimum(whole[:, 2:], [self.width, self.height])])

    def _resample(self, regions: Indices, height: int, width: int) -> Floats:
        left, right = (edge[:, None, :] for edge in _bins(regions[:, 0], regions[:, 2], width))
        top, bottom = (edge[:, :, None] for edge in _bins(regions[:, 1], regions[:, 3], height))

        def before(row: Indices, column: Indices) -> NDArray[np.int32]:
            return np.asarray(self._sums.take(row * (self.width + 1) + column, axis=0), np.int32)

        total = before(bottom, right) - before(top, right) - before(bottom, left) + before(top, left)
        area = ((bottom - top) * (right - left)).astype(np.float32)[:, None]
        mean = np.ascontiguousarray(total.transpose(0, 3, 1, 2), np.float32) / area
        return ((mean - 127.5) / 128).astype(np.float32, copy=False)


def _bins(start: Indices, stop: Indices, count: int) -> tuple[Indices, Indices]:
    edges = np.arange(count + 1) * (stop - start)[:, None]
    return start[:, None] + edges[:, :-1] // count, start[:, None] - (-edges[:, 1:] // count)


def _shift(boxes: Floats, offsets: Floats, extra: int) -> Floats:
    shifted: Floats = boxes + offsets * np.tile(boxes[:, 2:] - boxes[:, :2] + extra, 2)
    return shifted


def _square(boxes: Floats) -> Floats:
    sides = boxes[:, 2:] - boxes[:, :2]
    longest = sides.max(axis=1, keepdims=True)
    corner = boxes[:, :2] + sides / 2 - longest / 2
    return np.hstack([corner, corner + longest])
