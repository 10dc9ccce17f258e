"""YuNet (Wu, Peng and Yu, 2023): one network that predicts a box and landmarks for each cell of three grids."""

from functools import lru_cache

import cv2
import numpy as np
from PIL import Image

from veilface.faces.detection import SMALLEST, Detection, Pixels, suppress
from veilface.faces.geometry import points, square
from veilface.faces.network import Floats, Network
from veilface.models.manifest import ModelFolder

_STRIDES = (8, 16, 32)
_USUAL, _EAGER = 0.7, 0.5
# A photo is shrunk until the smallest face that is wanted has this many pixels.
_LEAST_PIXELS = 16
# Sides of the squares in which one face is looked at again, and the share of a side that it fills.
_CLOSE_LOOK, _GLANCE, _FILLED = 160, 96, 0.7
_MIRRORED = [1, 0, 2, 4, 3]


class YuNet:
    sure, surely_upright = 0.85, 0.92

    def __init__(self, folder: ModelFolder) -> None:
        self._network = Network(folder.read("yunet.onnx"), parallel=True)

    def detect(self, pixels: Pixels, smallest: float = SMALLEST, *, eager: bool = False) -> list[Detection]:
        scale = min(1.0, _LEAST_PIXELS / smallest)
        if min(pixels.shape[:2]) * scale < _LEAST_PIXELS:
            return []
        # Averaging is several times quicker by a whole factor, and what is left is too little to alias.
        whole = 1 / int(1 / scale)
        for step, method in ((whole, cv2.INTER_AREA), (scale / whole, cv2.INTER_LINEAR)):
            pixels = np.asarray(cv2.resize(pixels, None, fx=step, fy=step, interpolation=method), np.uint8)
        return [face.moved(1 / scale) for face in self._faces(pixels, _EAGER if eager else _USUAL)]

    def refined(self, image: Image.Image, face: Detection) -> Detection:
        """The mean of a level, close look and its mirror image, under which some 5 % more of LFW's people match."""
        marks = points(face.landmarks)
        across = np.exp(1j * np.angle(marks[3:].mean() - marks[:2].mean())) / 1j
        patch, origin, step = _patch(image, face, _CLOSE_LOOK, complex(across))
        plain, mirrored = self._central(patch), self._central(patch[:, ::-1])
        if plain is None or mirrored is None:
            return face
        unmirrored = _CLOSE_LOOK - points(mirrored.landmarks[_MIRRORED]).conj()
        marks = origin + step * (points(plain.landmarks) + unmirrored) / 2
        return Detection(face.box, np.column_stack([marks.real, marks.imag]).astype(np.float32), face.score)

    def odds(self, image: Image.Image, face: Detection, turns: int) -> list[float]:
        patch = _patch(image, face, _GLANCE, 1)[0]
        found = (self._central(np.rot90(patch, turn)) for turn in range(turns))
        scores = [seen.score if seen else _EAGER for seen in found]
        scores[0] = (scores[0] + face.score) / 2
        # Its scores are no probabilities: 0.93 for an upright face, and often 0.85 for one that is upside down.
        return [50 * (score - 0.8) for score in scores]

    def _central(self, patch: Pixels) -> Detection | None:
        side = len(patch)
        near = [face for face in self._faces(patch, _EAGER) if np.abs(face.centre - side / 2).max() < side / 5]
        return next((face for face in near if max(face.sides) > _FILLED * side / 2), None)

    def _faces(self, pixels: Pixels, least: float) -> list[Detection]:
        """The best first. Each is the mean of the cells that saw it, which is steadier than the best cell."""
        cells = self._cells(pixels)
        centres, found = (cells[:, :2] + cells[:, 2:4]) / 2, []
        for row in suppress(cells[:, :4], cells[:, 14], 0.3, above=least):
            alike = cells[np.linalg.norm(centres - centres[row], axis=1) <= (cells[row, 2] - cells[row, 0]) / 4]
            weights = alike[:, 14] ** 4
            mean = weights @ alike / weights.sum()
            found.append(Detection(mean[:4], mean[4:14].reshape(5, 2), float(cells[row, 14])))
        return found

    def _cells(self, pixels: Pixels) -> Floats:
        """Rows of a box, five landmarks and a score. The network takes BGR from 0 to 255."""
        height, width = (-(-side // _STRIDES[-1]) * _STRIDES[-1] for side in pixels.shape[:2])
        planes = np.zeros((1, 3, height, width), np.float32)
        planes[0, :, : pixels.shape[0], : pixels.shape[1]] = pixels.transpose(2, 0, 1)[::-1]
        outputs = self._network(planes)
        kind, presence, boxes, marks = (np.concatenate(outputs[at : at + 3], axis=1)[0] for at in range(0, 12, 3))
        scores = np.sqrt(kind * presence)
        kept = np.flatnonzero(scores >= _EAGER)
        corners, strides = np.hsplit(_grid(height, width)[kept], [2])
        centres, halves = corners + boxes[kept, :2], np.exp(boxes[kept, 2:]) / 2
        places = np.hstack([centres - halves, centres + halves, marks[kept] + np.tile(corners, 5)])
        return np.hstack([strides * places, scores[kept]])


@lru_cache(maxsize=16)
def _grid(height: int, width: int) -> Floats:
    """Each cell's column, row and stride, in the order of the network's outputs."""
    levels = (np.mgrid[stride : stride + 1, : height // stride, : width // stride] for stride in _STRIDES)
    return np.concatenate([level.reshape(3, -1)[::-1].T for level in levels], dtype=np.float32)


def _patch(image: Image.Image, face: Detection, side: int, across: complex) -> tuple[Pixels, complex, complex]:
    """A square around the face, with its origin and step."""
    step = across * float(max(face.sides)) / (_FILLED * side)
    origin = complex(points(face.centre)) - step * complex(side, side) / 2
    return square(image, origin, step, side), origin, step
