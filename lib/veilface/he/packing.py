"""Where each template's coordinates sit among a block's slots.

Templates are padded to `width` coordinates, and R = SLOTS / width. A block of `depth` ciphertexts has
L = R * depth lanes, each carrying two templates, as the real and the imaginary part:

    block[d][s] = g[2l][j] + i * g[2l + 1][j]        l = s mod L,  j = (s div R + d) mod width

Multiplying block[d] by the probe rotated by R * d, summing over d, and adding the rotations by L, 2L, ...
leaves the whole inner products of lane (s mod L) in every slot s, and a partial sum in none.
"""

from dataclasses import dataclass
from functools import lru_cache

import numpy as np
from numpy.typing import NDArray

from veilface.he.parameters import SLOTS

Vectors = NDArray[np.float64]
Slots = NDArray[np.complex128]

MIN_WIDTH = 64
MAX_DEPTH = 512  # 32 MB a block.


@dataclass(frozen=True)
class Shape:
    """The geometry of a block. A depth that is no power of two gives garbage scores, so it is refused here."""

    dimension: int
    depth: int = 1

    def __post_init__(self) -> None:
        if not 1 <= self.dimension <= SLOTS:
            raise ValueError(f"a dimension is 1 to {SLOTS}")
        if self.depth not in self.depths:
            raise ValueError(f"a depth is a power of two up to {self.depths[-1]}")

    @property
    def width(self) -> int:
        return max(MIN_WIDTH, 1 << (self.dimension - 1).bit_length())

    @property
    def depths(self) -> list[int]:
        """Every depth that this dimension allows."""
        return [1 << power for power in range(min(self.width, MAX_DEPTH).bit_length())]

    @property
    def repeat(self) -> int:
        return SLOTS // self.width

    @property
    def lanes(self) -> int:
        return self.repeat * self.depth

    @property
    def places(self) -> int:
        return 2 * self.lanes

    @property
    def folds(self) -> int:
        """How many rotations complete a block's sums. A full block needs none."""
        return (SLOTS // self.lanes).bit_length() - 1


def smallest_shape(dimension: int, templates: int) -> Shape:
    """The shallowest block with room for this many templates, or else the deepest there is."""
    shapes = [Shape(dimension, depth) for depth in Shape(dimension).depths]
    return next((shape for shape in shapes if shape.places >= templates), shapes[-1])


def best_shape(dimension: int, templates: int) -> Shape:
    """The block that makes a gallery of this size cheapest to search.

    Costs are in key switches. A deeper block needs more rotations of the probe. Each block costs one to relinearise it,
    or a longer message without that, and three for its trip to keyvault and its decryption.
    """

    def cost(shape: Shape) -> float:
        return shape.depth - 1 + max(1, templates / shape.places) * 4

    return min((Shape(dimension, depth) for depth in Shape(dimension).depths), key=cost)


def spread(vector: Vectors) -> Vectors:
    """The slots of a probe, which are also those of a depth-1 block with the vector in every even place."""
    shape = Shape(len(vector))
    return np.repeat(np.pad(vector, (0, shape.width - len(vector))), shape.repeat)


def pack(templates: Vectors, shape: Shape) -> Slots:
    """Rows of `templates` fill the first places; the remaining places and coordinates are zero."""
    padded = np.zeros((shape.places, shape.width))
    padded[: len(templates), : templates.shape[1]] = templates
    return padded.take(_positions(shape)).view(np.complex128)


def unpack(slots: Slots, shape: Shape) -> Vectors:
    """One row of `width` coordinates for each place."""
    templates = np.empty(shape.places * shape.width)
    templates[_positions(shape)] = np.ascontiguousarray(slots, np.complex128).view(np.float64)
    return templates.reshape(shape.places, shape.width)


def to_bitmap(flags: NDArray[np.bool_]) -> bytes:
    return np.packbits(flags, bitorder="little").tobytes()


def from_bitmap(bitmap: bytes) -> NDArray[np.bool_]:
    """A flag for each place, then False up to a whole byte."""
    return np.unpackbits(np.frombuffer(bitmap, np.uint8), bitorder="little").astype(np.bool_)


@lru_cache(maxsize=8)
def _positions(shape: Shape) -> NDArray[np.int32]:
    """For each row, where in the flattened templates each slot's real and imaginary part is."""
    slot, part = np.divmod(np.arange(2 * SLOTS, dtype=np.int32), 2)
    coordinate = (slot // shape.repeat + np.arange(shape.depth, dtype=np.int32)[:, None]) % shape.width
    return np.asarray((2 * (slot % shape.lanes) + part) * shape.width + coordinate)
