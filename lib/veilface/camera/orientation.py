"""How a player turns and mirrors a stored frame."""

import struct
from dataclasses import dataclass
from typing import Self

import av
import numpy as np
from numpy.typing import NDArray

Box = tuple[float, float, float, float]


@dataclass(frozen=True)
class Orientation:
    # FFmpeg's display matrix. Its angle alone would take a mirror for a half turn.
    matrix: tuple[int, ...] | None = None

    @classmethod
    def of(cls, frame: av.VideoFrame) -> Self:
        found = frame.side_data.get("DISPLAYMATRIX")
        return cls(None if found is None else struct.unpack("=9i", bytes(found)))

    def upright(self, pixels: NDArray[np.uint8]) -> NDArray[np.uint8]:
        swaps, across, down = self._steps()
        return (pixels.swapaxes(0, 1) if swaps else pixels)[::down, ::across]

    def stored(self, box: Box, upright_size: tuple[int, int]) -> Box:
        """Where a box of the upright picture lies in the stored one."""
        (left, top, right, bottom), (width, height), (swaps, across, down) = box, upright_size, self._steps()
        left, right = (left, right) if across > 0 else (width - right, width - left)
        top, bottom = (top, bottom) if down > 0 else (height - bottom, height - top)
        return (top, left, bottom, right) if swaps else (left, top, right, bottom)

    def _steps(self) -> tuple[bool, int, int]:
        a, b, _, c, d, *_ = self.matrix or (1, 0, 0, 0, 1)
        swaps = abs(b) > abs(a)
        return swaps, -1 if (c if swaps else a) < 0 else 1, -1 if (b if swaps else d) < 0 else 1
