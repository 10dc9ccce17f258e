"""The lattice scheme's keys. A prime marks the transform's domain.

A secret key is a seed of 32 bytes. SHAKE256 expands it to rho, which gives the uniform a', and to the stream that
gives s and e. A public key is rho, then b' = a' * s' + e' as little-endian 16-bit words.
"""

import hashlib
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from veilface import _newhope
from veilface.sealing.schemes import Q, Ring

SEED_BYTES = 32

# A row for each polynomial: its ChaCha20 key in eight words, then its nonce.
Streams = NDArray[np.uint32]
Values = NDArray[np.uint16]


class PublicKey:
    def __init__(self, ring: Ring, encoded: bytes) -> None:
        b = np.frombuffer(encoded[SEED_BYTES:], "<u2")
        if len(b) != ring.n or b.max() >= Q:
            raise ValueError("this is not a public key of that ring")
        self.ring = ring
        self.encoded = encoded
        self.digest = hashlib.sha256(encoded).digest()
        self.factors = np.stack([_prepared(uniform(ring, encoded[:SEED_BYTES]), False), _prepared(b, True)])


class SecretKey:
    def __init__(self, ring: Ring, seed: bytes) -> None:
        if len(seed) != SEED_BYTES:
            raise ValueError(f"a secret key is {SEED_BYTES} bytes")
        expanded = hashlib.shake_256(f"veilface lattice 1 {ring.n} {ring.k} ".encode() + seed).digest(2 * SEED_BYTES)
        rho, s, b = expanded[:SEED_BYTES], np.empty(ring.n, np.uint16), np.empty(ring.n, np.uint16)
        _newhope.generate(ring.k, uniform(ring, rho), streams([expanded[SEED_BYTES:]], [1]), s, b)
        self.factors = _prepared(s, True)
        self.public = PublicKey(ring, rho + b.tobytes())
        s.fill(0)

    def __del__(self) -> None:
        if hasattr(self, "factors"):
            self.factors.fill(0)


def uniform(ring: Ring, rho: bytes) -> Values:
    """The first n words below 5q. Fewer than n of 2n are with probability under 2^-1000."""
    words = np.frombuffer(hashlib.shake_256(rho).digest(4 * ring.n), "<u2")
    values: Values = words[words < 5 * Q][: ring.n] % np.uint16(Q)
    return values


def streams(seeds: Sequence[bytes], counts: Sequence[int]) -> Streams:
    """Each message's polynomials share its seed, and are numbered from 0."""
    table, first = np.empty((sum(counts), 9), np.uint32), 0
    for seed, count in zip(seeds, counts, strict=True):
        table[first : first + count, :8] = np.frombuffer(seed, "<u4")
        table[first : first + count, 8] = np.arange(count)
        first += count
    return table


def _prepared(values: Values, before_inverse: bool) -> NDArray[np.int16]:
    factors = np.empty((len(values), 2), np.int16)
    _newhope.prepare(values, before_inverse, factors)
    return factors
