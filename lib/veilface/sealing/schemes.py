"""The schemes that an envelope can name, and the lattice scheme's parameter sets."""

from dataclasses import dataclass
from enum import IntEnum
from typing import Literal

Q = 12289


@dataclass(frozen=True)
class Ring:
    """Z_q[x]/(x^n + 1), with centred binomial noise of parameter k. A polynomial carries one bit a coefficient."""

    n: int
    k: int

    @property
    def message_bytes(self) -> int:
        return self.n // 8

    @property
    def ciphertext_bytes(self) -> int:
        return 2 * self.n * 14 // 8

    def polynomials(self, length: int) -> int:
        return -(-length // self.message_bytes)


SchemeName = Literal["hybrid", "lattice", "rlwe512", "newhope1024", "newhope2048"]


class Scheme(IntEnum):
    """The values are stored."""

    HYBRID = 1
    RLWE512 = 2
    NEWHOPE1024 = 3
    NEWHOPE2048 = 4
    LATTICE = NEWHOPE1024

    @classmethod
    def named(cls, name: str) -> "Scheme | None":
        return cls.__members__.get(name.upper())

    @property
    def label(self) -> str:
        return self.name.lower()


# A bit decrypts wrongly with probability 2^-102, 2^-201 and 2^-106. The paper's k = 16 fails at 2^-55 for
# n = 1024 and 2^-29 for n = 2048; failures leak the key, so no envelope can name those.
RINGS = {Scheme.RLWE512: Ring(512, 16), Scheme.NEWHOPE1024: Ring(1024, 8), Scheme.NEWHOPE2048: Ring(2048, 8)}
