"""SEAL's own evaluator, encoder and decryptor on our arrays, as the answers that ours are held to."""

import struct

import numpy as np
from tenseal import sealapi

from veilface.he import seal
from veilface.he.ciphertexts import Kind
from veilface.he.parameters import DEGREE, SCALE

encoder, evaluator = sealapi.CKKSEncoder(seal.context), sealapi.Evaluator(seal.context)


def _framed(payload):
    """Magic, header size, major and minor version, no compression, reserved, and the size with this header."""
    return struct.pack("<HBBBBHQ", 0xA15E, 16, 4, 3, 0, 0, 16 + len(payload)) + payload


def from_words(words, kind=Kind.TEMPLATES):
    # Parameter id, NTT form, polynomials, degree, primes, scale, correction factor.
    fields = struct.pack("<4Q?QQQdQ", *seal.context.first_parms_id(), True, len(words), DEGREE, 1, kind.scale, 1)
    return seal.load(sealapi.Ciphertext(), _framed(fields + _framed(struct.pack("<Q", words.size) + words.tobytes())))


def sum_of_products(block, probe):
    products, total = [], sealapi.Ciphertext()
    for left, right in zip(block, probe, strict=False):
        products.append(from_words(left))
        evaluator.multiply_inplace(products[-1], from_words(right))
    evaluator.add_many(products, total)
    return seal.to_words(total)


def with_slots(words, slots):
    ciphertext, plaintext = from_words(words), sealapi.Plaintext()
    encoder.encode(slots.tolist(), SCALE, plaintext)
    evaluator.add_plain_inplace(ciphertext, plaintext)
    return seal.to_words(ciphertext)


class Reference:
    def __init__(self, keys):
        self.keys = keys
        self._relinearisation = seal.load(sealapi.RelinKeys(), keys.relinearisation)
        self._rotation = seal.load(sealapi.GaloisKeys(), keys.rotation)
        self._decryptor = sealapi.Decryptor(seal.context, seal.load(sealapi.SecretKey(), keys.secret))

    def _rotated(self, ciphertext, step):
        rotated = sealapi.Ciphertext()
        evaluator.rotate_vector(ciphertext, step, self._rotation, rotated)
        return rotated

    def rotations(self, probe, step, depth):
        rows = [from_words(probe)]
        while len(rows) < depth:
            rows += [self._rotated(row, step * len(rows)) for row in rows]
        return np.array([seal.to_words(row) for row in rows])

    def folded(self, words, folds):
        total = from_words(words, Kind.SCORES)
        evaluator.relinearize_inplace(total, self._relinearisation)
        for step in (1024 >> fold for fold in range(folds)):
            evaluator.add_inplace(total, self._rotated(total, step))
        return seal.to_words(total)

    def decrypted(self, words, kind):
        plaintext = sealapi.Plaintext()
        self._decryptor.decrypt(from_words(words, kind), plaintext)
        return np.array(encoder.decode_complex(plaintext))
