"""The lattice scheme from its definition: schoolbook products, transforms by evaluation, and OpenSSL's ChaCha20."""

import hashlib
from functools import cache

import numpy as np
from cryptography.hazmat.primitives.ciphers import Cipher
from cryptography.hazmat.primitives.ciphers.algorithms import ChaCha20

Q = 12289
ROOT = next(x for x in range(Q) if x * x % Q == 7)


@cache
def evaluation(n):
    """Row p evaluates a polynomial at psi^(2 * reversed(p) + 1)."""
    powers = np.array([pow(ROOT, 2048 // n * exponent, Q) for exponent in range(2 * n)])
    order = np.array([int(f"{p:0{n.bit_length() - 1}b}"[::-1], 2) for p in range(n)])
    return powers[np.outer(2 * order + 1, np.arange(n)) % (2 * n)]


def transform(polynomial):
    return evaluation(len(polynomial)) @ polynomial % Q


def untransform(values):
    n = len(values)
    sums = values @ evaluation(n) % Q  # psi^-j is -psi^(n - j).
    return np.concatenate([sums[:1], -sums[:0:-1]]) * pow(n, -1, Q) % Q


def times(a, b):
    full = np.append(np.convolve(a, b), 0)
    return (full[: len(a)] - full[len(a) :]) % Q


def noise(ring, key, nonce, count):
    cipher = Cipher(ChaCha20(key, bytes(4) + nonce.to_bytes(12, "little")), None).encryptor()
    ones = np.bitwise_count(np.frombuffer(cipher.update(bytes(count * ring.n * ring.k // 4)), "u1")).astype(int)
    return (ones[0::2] - ones[1::2]).reshape(count, ring.n, -1).sum(axis=2)


def pack(values):
    return np.packbits((values[:, None] >> np.arange(14) & 1).astype("u1"), bitorder="little")


class Model:
    def __init__(self, ring, seed):
        expanded = hashlib.shake_256(f"veilface lattice 1 {ring.n} {ring.k} ".encode() + seed).digest(64)
        words = np.frombuffer(hashlib.shake_256(expanded[:32]).digest(4 * ring.n), "<u2").astype(int)
        self.ring, self.a = ring, untransform(words[words < 5 * Q][: ring.n] % Q)
        self.s, e = noise(ring, expanded[32:], 0, 2)
        self.b = (times(self.a, self.s) + e) % Q
        self.public = expanded[:32] + transform(self.b).astype("<u2").tobytes()

    def encrypt(self, message, key, nonce):
        e1, e2, e3 = noise(self.ring, key, nonce, 3)
        c2 = (times(self.b, e1) + e3 + Q // 2 * np.unpackbits(message, bitorder="little").astype(int)) % Q
        return pack(np.concatenate([transform(times(self.a, e1) + e2), c2]))

    def decrypt(self, ciphertext):
        c1, c2 = (np.unpackbits(ciphertext, bitorder="little").reshape(-1, 14) @ (1 << np.arange(14))).reshape(2, -1)
        noisy = (c2 - times(untransform(c1), self.s)) % Q
        return np.packbits((noisy >= Q / 4) & (noisy <= 3 * Q / 4), bitorder="little")
