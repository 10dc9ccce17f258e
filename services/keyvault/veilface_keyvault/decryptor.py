"""The only code that makes or uses a CKKS secret key. PKCS#11 has no CKKS, so this runs in keyvault's memory."""

import hmac
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from tenseal import sealapi

from veilface.errors import Problem
from veilface.he import seal
from veilface.he.ciphertexts import Ciphertexts, Kind
from veilface.he.packing import Slots, Vectors, from_bitmap
from veilface.he.parameters import DEGREE, SLOTS
from veilface_keyvault.wrapping.software import SoftwareKey

_MAX_PRODUCT = 1.01  # Of two unit vectors, with room for noise.


@dataclass(frozen=True, repr=False)
class GeneratedKeys:
    secret: bytes
    public: bytes
    relinearisation: bytes
    rotation: bytes


def generate_keys() -> GeneratedKeys:
    generator = sealapi.KeyGenerator(seal.context)
    public, relinearisation, rotation = sealapi.PublicKey(), sealapi.RelinKeys(), sealapi.GaloisKeys()
    generator.create_public_key(public)
    generator.create_relin_keys(relinearisation)
    # Galois elements, not steps: 3^step rotates by step. Every step that a search takes is a power of two.
    elements = [pow(3, 1 << power, 2 * DEGREE) for power in range(SLOTS.bit_length() - 1)]
    generator.create_galois_keys(elements, rotation)
    return GeneratedKeys(*map(seal.save, (generator.secret_key(), public, relinearisation, rotation)))


class Decryptor:
    """An unwrapped secret key. SEAL wipes its copies when this object is dropped."""

    def __init__(self, key_id: str, secret_key: bytes) -> None:
        key = seal.load(sealapi.SecretKey(), secret_key)
        self._key_id = key_id
        # For what must go when this key does, and stay when the wrapping key does.
        self.sealing_key = SoftwareKey(hmac.digest(secret_key, b"veilface clustering", "sha256"))
        self.layout_key = hmac.digest(secret_key, b"veilface layout", "sha256")
        self._decryptor = sealapi.Decryptor(seal.context, key)
        self._encryptor = sealapi.Encryptor(seal.context, key)

    def decrypt(self, ciphertexts: Ciphertexts) -> Slots:
        slots = np.empty((len(ciphertexts), SLOTS), np.complex128)
        plaintext = sealapi.Plaintext()
        try:
            for row, words in enumerate(ciphertexts.words):
                self._decryptor.decrypt(seal.from_words(words, ciphertexts.kind), plaintext)
                slots[row] = seal.encoder.decode_complex(plaintext)
        finally:
            plaintext.set_zero()  # SEAL's pool would otherwise keep it.
        return slots

    def products(self, ciphertexts: bytes) -> Vectors:
        """One for each place: a slot's real and imaginary parts are an even and an odd one."""
        scores = Ciphertexts.parse(ciphertexts, self._key_id, Kind.SCORES, count=1)
        values: Vectors = self.decrypt(scores).view(np.float64)[0]
        if not np.all(np.abs(values) <= _MAX_PRODUCT):
            raise Problem("invalid_request", "A score is out of range: a block is corrupt or under another key.")
        return values

    def encrypt(self, slots: Slots) -> Ciphertexts:
        """With the secret key, which is three times as fast as with the public one and adds less noise."""
        return Ciphertexts(self._key_id, Kind.TEMPLATES, seal.encrypt_rows(self._encryptor.encrypt_symmetric, slots))


def live_places(bitmap: bytes) -> NDArray[np.int64]:
    if len(bitmap) > 2 * SLOTS // 8:
        raise Problem("invalid_request", "A result has more places than a block can.")
    return np.flatnonzero(from_bitmap(bitmap))
