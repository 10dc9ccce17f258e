"""The lattice scheme's arithmetic, on any number of polynomials. Every back end gives the same bytes."""

from collections.abc import Sequence
from typing import Protocol

import numpy as np
from numpy.typing import NDArray

from veilface.sealing.keys import PublicKey, SecretKey, Streams

# A row of bytes for each polynomial.
Rows = NDArray[np.uint8]


class Backend(Protocol):
    """Threads may share one. On its own this resists only passive attack: use veilface_gpucrypto.lattice."""

    name: str
    description: str

    def encrypt(self, key: PublicKey, messages: Rows, streams: Streams) -> Rows: ...

    def decrypt(self, key: SecretKey, ciphertexts: Rows) -> Rows: ...

    def compare(self, key: PublicKey, messages: Rows, streams: Streams, ciphertexts: Rows) -> NDArray[np.uint32]:
        """For each polynomial, zero if and only if encrypting its message again gives its ciphertext."""

    def gather(self, parts: Sequence[Rows]) -> Rows:
        """The parts in one array, in the memory that this back end reads fastest."""
