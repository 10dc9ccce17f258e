"""What a driver of the integer multiplier does, and how many cycles the core takes."""

import ctypes
from collections.abc import Sequence
from dataclasses import dataclass
from typing import TypeAlias

import gmpy2
import numpy as np
from gmpy2 import mpz
from numpy.typing import NDArray

from hardware.cores import MULTIPLIER, Core, Simulation
from hardware.integer_scheme import Coins, PublicKey, Sizes
from hardware.streams import Refused
from veilface.errors import Explained

Number: TypeAlias = int | mpz
_BLOCK, _SLOT, _EMPTY_SLOTS = 64, 128, 5


@dataclass(frozen=True)
class Shape:
    """The lengths in digits, which are all that the time depends on. With no modulus, nothing is reduced."""

    x: int
    b: int
    terms: int = 1
    noise: int = 0
    modulus: int = 0

    @property
    def out(self) -> int:
        return self.x + self.b + 1

    @property
    def estimate(self) -> int:
        """The sum's top digits, from which the quotient is estimated."""
        return self.out - self.modulus + 2 if self.modulus else 0


class Multiplier(Simulation):
    def __init__(self, core: Core = MULTIPLIER, seed: int | None = None) -> None:
        super().__init__(core, seed)
        self.core, self.digit = core, dict(core.parameters)["DIGIT"]
        self.library.run.restype = ctypes.c_int64
        # Of the latest run. The second is a hash of every address that it gave a memory.
        self.cycles = self.trace = 0
        # The cycles after which to give up. By default, twice what it should take.
        self.patience: int | None = None

    def multiply(self, x: Number, b: Number, modulus: Number = 0) -> mpz:
        x_digits, b_digits, modulus_digits = (_ceiling(each.bit_length(), self.digit) for each in (x, b, modulus))
        return self.run(
            Shape(max(x_digits, modulus_digits, 1), max(b_digits, 1), modulus=modulus_digits), [x], [b], modulus
        )

    def encrypt(self, key: PublicKey, bit: int, coins: Coins) -> mpz:
        shape = encryption_shape(self.core, key.sizes, key.modulus.bit_length())
        return self.run(shape, key.near_multiples, coins.multipliers, key.modulus, 2 * coins.noise + bit, doubled=True)

    def run(
        self,
        shape: Shape,
        xs: Sequence[Number],
        bs: Sequence[Number],
        modulus: Number = 0,
        noise: Number = 0,
        *,
        doubled: bool = False,
    ) -> mpz:
        reciprocal = (mpz(1) << self.digit * (shape.out + 1)) // modulus if modulus else 0
        regions = [
            self._digits(xs, shape.x),
            self._digits(bs, shape.b),
            self._digits([noise], shape.noise),
            self._digits([modulus], shape.modulus),
            self._digits([reciprocal], shape.estimate + 1),
            # Scratch and the result, which are not zero to begin with.
            self._digits([-1], 2 * shape.estimate),
            self._digits([-1], shape.out),
        ]
        at, memory = np.cumsum([0, *map(len, regions)]), np.concatenate(regions)
        arguments = np.array([shape.terms, doubled, shape.x, shape.b, shape.noise, shape.modulus, *at[:7]], np.uint64)
        spectra = _SLOT * max(shape.terms * _ceiling(shape.b, _BLOCK), _ceiling(shape.estimate + 1, _BLOCK))
        # The memory lies across address 2^32, which the largest set's key passes.
        sizes = map(ctypes.c_size_t, (2**32 - int(at[1]) // 2, len(memory), spectra))
        limits = *sizes, ctypes.c_int64(self.patience or 2 * abs(cycles(self.core, shape)))
        trace = ctypes.c_uint64()
        self.cycles = self.library.run(self.handle, arguments.ctypes, memory.ctypes, *limits, ctypes.byref(trace))
        self.trace = trace.value
        if self.cycles == -1:
            raise Refused("A length is out of range, or the sum is below zero.")
        if self.cycles < 0:
            raise Explained("The core hung, or wrote outside its memories.")
        return gmpy2.pack(memory[at[6] :][: shape.modulus + 1 if modulus else shape.out].tolist(), self.digit)

    def _digits(self, numbers: Sequence[Number], each: int) -> NDArray[np.uint32]:
        """In two's complement, the least first."""
        rows, limit = np.zeros((len(numbers), each), np.uint32), mpz(1) << self.digit * each
        for row, number in zip(rows, numbers, strict=True):
            if not -limit <= 2 * number < 2 * limit and number != -1:
                raise Explained(f"A number does not fit its {each} digits.")
            digits = gmpy2.unpack(number % limit, self.digit)[:each]
            row[: len(digits)] = digits
        return rows.ravel()


def encryption_shape(core: Core, sizes: Sizes, modulus_bits: int | None = None) -> Shape:
    lengths = sizes.public, sizes.coin, sizes.noise + sizes.coin + 2, modulus_bits or sizes.public
    x, b, noise, modulus = (_ceiling(bits, dict(core.parameters)["DIGIT"]) for bits in lengths)
    return Shape(x, b, sizes.terms, noise, modulus)


def cycles(core: Core, shape: Shape) -> int:
    """Exactly, as tests check against the simulation."""
    passes = [(shape.x, shape.b, shape.terms, shape.out)]
    if k := shape.modulus:
        estimate = shape.estimate
        passes += [(estimate, estimate + 1, 1, 2 * estimate), (k, estimate - 1, 1, k + 1), *[(k, 1, 1, k + 1)] * 2]
    return 1 + sum(_SLOT * _slots(dict(core.parameters)["GROUP"], *each) + 3 for each in passes)


def _slots(group: int, x: int, b: int, terms: int, out: int) -> int:
    x_blocks, b_blocks = _ceiling(x, _BLOCK), _ceiling(b, _BLOCK)
    columns = range(_ceiling(out, _BLOCK))
    products = [terms * max(1, min(c, b_blocks - 1) - max(0, c - x_blocks + 1) + 1) for c in columns]
    return terms * b_blocks + sum(count + _ceiling(count, group) for count in products) + _EMPTY_SLOTS


def _ceiling(count: int, unit: int) -> int:
    return -(-count // unit)
