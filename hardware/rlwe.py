"""What a driver of the ring-LWE core does. It is also a back end of the product's lattice scheme."""

from collections.abc import Sequence
from enum import IntEnum
from typing import Any

import numpy as np
from cryptography.hazmat.primitives.ciphers import Cipher
from cryptography.hazmat.primitives.ciphers.algorithms import ChaCha20
from numpy.typing import NDArray

from hardware import cores
from hardware.streams import BEAT, Beats, Refused, Streams
from veilface.sealing.keys import SEED_BYTES, PublicKey, SecretKey, uniform
from veilface.sealing.schemes import RINGS, Q, Scheme

RING = RINGS[Scheme.RLWE512]
Rows = NDArray[np.uint8]
Integers = NDArray[Any]
_BEATS, _BEAT_BYTES = 128, 14


class Job(IntEnum):
    ENCRYPT, DECRYPT, PUBLIC_KEY, SECRET_KEY = range(4)


class Rlwe(Streams):
    def __init__(self, stalls: int = 0) -> None:
        super().__init__(cores.RLWE, stalls)

    def encrypt(self, key: PublicKey, messages: Rows, streams: NDArray[np.uint32]) -> Rows:
        self.exchange(public_key(key), 0)
        return ciphertexts_in(self.exchange(encryptions(messages, noise(streams)), len(messages)))

    def decrypt(self, key: SecretKey, ciphertexts: Rows) -> Rows:
        self.exchange(secret_key(key), 0)
        return messages_in(self.exchange(frames(Job.DECRYPT, ciphertexts), len(ciphertexts)))

    def compare(self, key: PublicKey, messages: Rows, streams: NDArray[np.uint32], ciphertexts: Rows) -> Integers:
        return np.asarray(np.bitwise_or.reduce(self.encrypt(key, messages, streams) ^ ciphertexts, axis=1))

    def gather(self, parts: Sequence[Rows]) -> Rows:
        return np.concatenate(parts)


def frames(job: Job, packed: Rows) -> Beats:
    """A frame is 1,024 values of 14 bits, which is how the product stores a ciphertext."""
    beats = np.zeros(packed.size // _BEAT_BYTES, BEAT)
    beats["data"][:, :_BEAT_BYTES], beats["user"] = packed.reshape(-1, _BEAT_BYTES), job
    return beats


def pack(values: Integers) -> Rows:
    return np.packbits((values[..., None] >> np.arange(14) & 1).astype(np.uint8), bitorder="little")


def public_key(key: PublicKey) -> Beats:
    a, b = uniform(RING, key.encoded[:SEED_BYTES]), np.frombuffer(key.encoded[SEED_BYTES:], "<u2")
    return frames(Job.PUBLIC_KEY, pack(np.array([a, b])))


def secret_key(key: SecretKey) -> Beats:
    """The product keeps s' times 2^16 / n."""
    s = key.factors[:, 0].astype(int) * (RING.n * pow(2, -16, Q)) % Q
    return frames(Job.SECRET_KEY, pack(np.array([s, 0 * s])))


def noise(streams: NDArray[np.uint32]) -> Integers:
    """e1, e2 and e3 for each block, as native/newhope/sampler.hpp draws them."""
    drawn = b"".join(
        Cipher(ChaCha20(row[:8].tobytes(), bytes(4) + row[8:].tobytes() + bytes(8)), None)
        .encryptor()
        .update(bytes(3 * RING.n * RING.k // 4))
        for row in streams
    )
    ones = np.bitwise_count(np.frombuffer(drawn, np.uint8)).astype(np.int16)
    return np.asarray((ones[0::2] - ones[1::2]).reshape(len(streams), 3, RING.n, -1).sum(axis=3))


def encryptions(messages: Rows, errors: Integers) -> Beats:
    e1, e2, e3 = errors.swapaxes(0, 1) & 0b111111
    bits = np.unpackbits(messages, axis=1, bitorder="little").astype(int)
    return frames(Job.ENCRYPT, pack(np.stack([e1, e2 | e3 << 6 | bits << 12], axis=1)))


def ciphertexts_in(beats: Beats) -> Rows:
    return _checked(beats)[:, :_BEAT_BYTES].reshape(-1, _BEATS * _BEAT_BYTES)


def messages_in(beats: Beats) -> Rows:
    return _checked(beats)[:, 0].copy().reshape(-1, RING.message_bytes)


def _checked(beats: Beats) -> Rows:
    if beats["user"].any():
        raise Refused("The core has not been given the key for that.")
    return np.asarray(beats["data"])
