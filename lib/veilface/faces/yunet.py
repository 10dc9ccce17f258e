"""YuNet (Wu, Peng and Yu, 2023): one network that predicts a box and landmarks for each cell of three grids."""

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
_LEAST_PIXELS = 20
# Sides of the squares in which one face is looked at again, and the share of a side that it fills.
_CLOSE_LOOK, _GLANCE, _FILLED = 160, 96, 0.7
_MIRRORED = [1, 0, 2, 4, 3]


class YuNet:
    sure = 0.85

    def __init__(self, folder: ModelFolder) -> None:
        self._network = Network(folder.read("yunet.onnx"), parallel=False)

    def detect(self, pixels: Pixels, smallest: float = SMALLEST, *, eager: bool = False) -> list[Detection]:
        scale = min(1.0, _LEAST_PIXELS / smallest)
        if min(pixels.shape[:2]) * scale < _LEAST_PIXELS:
            return []
        if scale < 1:
            pixels = np.asarray(cv2.resize(pixels, None, fx=scale, fy=scale, interpolation=cv2.INTER_AREA), np.uint8)
        return [face.moved(1 / scale) for face in self._faces(pixels, _EAGER if eager else _USUAL)]

    def refined(self, image: Image.Image, face: Detection) -> Detection:
        """The mean of a level, close look and its mirror image: six more of LFW's people in a hundred then match."""
        marks = points(face.landmarks)
        across = np.exp(1j * np.angle(marks[3:].mean() - marks[:2].mean())) / 1j
        patch, origin, step = _patch(image, face, _CLOSE_LOOK, complex(across))
        plain, mirrored = self._central(patch), self._central(patch[:, ::-1])
        if plain is None or mirrored is None:
            return face
        marks = (
            origin + step * (points(plain.landmarks) + _CLOSE_LOOK - points(mirrored.landmarks[_MIRRORED]).conj()) / 2
        )
        return Detection(face.box, np.column_stack([marks.real, marks.imag]).astype(np.float32), face.score)

    def odds(self, image: Image.Image, face: Detection, turns: int) -> list[float]:
        patch = _patch(image, face, _GLANCE, 1)[0]
        found = (self._central(np.rot90(patch, turn)) for turn in range(turns))
        # Its scores are no probabilities: 0.93 for an upright face, and often 0.85 for one that is upside down.
        return [50 * ((seen.score if seen else _EAGER) - 0.8) for seen in found]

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
            mean = np.average(alike, axis=0, weights=alike[:, 14] ** 4)
            found.append(Detection(mean[:4], mean[4:14].reshape(5, 2), float(cells[row, 14])))
        return found

    def _cells(self, pixels: Pixels) -> Floats:
        """Rows of a box, five landmarks and a score. The network takes BGR from 0 to 255."""
        height, width = (-(-side // _STRIDES[-1]) * _STRIDES[-1] for side in pixels.shape[:2])
        planes = np.zeros((1, 3, height, width), np.float32)
        planes[0, :, : pixels.shape[0], : pixels.shape[1]] = pixels.transpose(2, 0, 1)[::-1]
        outputs, rows = self._network(planes), []
        for level, stride in enumerate(_STRIDES):
            kind, presence, boxes, marks = (output[0] for output in outputs[level :: len(_STRIDES)])
            scores = np.sqrt(kind.clip(0, 1) * presence.clip(0, 1))
            kept = np.flatnonzero(scores >= _EAGER)
            corners = np.column_stack(np.divmod(kept, width // stride)[::-1])
            centres, halves = corners + boxes[kept, :2], np.exp(boxes[kept, 2:]) / 2
            places = np.hstack([centres - halves, centres + halves, marks[kept] + np.tile(corners, 5)])
            rows.append(np.hstack([stride * places, scores[kept]]))
        return np.concatenate(rows, dtype=np.float32)


def _patch(image: Image.Image, face: Detection, side: int, across: complex) -> tuple[Pixels, complex, complex]:
    """A square around the face, with its origin and step."""
    step = across * float(max(face.sides)) / (_FILLED * side)
    origin = complex(points(face.centre)) - step * complex(side, side) / 2
    return np.asarray(square(image, origin, step, side)), origin, step
