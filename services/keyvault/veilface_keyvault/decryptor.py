"""The only code that makes or uses a CKKS secret key. PKCS#11 has no CKKS, so this runs in keyvault's memory."""

import hmac
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from tenseal import sealapi

from veilface.errors import Problem
from veilface.he import seal
from veilface.he.arithmetic import add_slots, backend
from veilface.he.ciphertexts import Ciphertexts, Kind
from veilface.he.packing import Slots, Vectors, from_bitmap
from veilface.he.parameters import ROTATIONS, SLOTS
from veilface_decryption import SecretKey
from veilface_keyvault.wrapping.software import SoftwareKey

_BITMAP_BYTES = 2 * SLOTS // 8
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
    generator.create_galois_keys(ROTATIONS, rotation)
    return GeneratedKeys(*map(seal.save, (generator.secret_key(), public, relinearisation, rotation)))


class Decryptor:
    """An unwrapped secret key. Our copy and SEAL's are wiped when this object is dropped."""

    def __init__(self, key_id: str, secret_key: bytes) -> None:
        self._key_id = key_id
        # For what must go when this key does, and stay when the wrapping key does.
        self.sealing_key = SoftwareKey(hmac.digest(secret_key, b"veilface clustering", "sha256"))
        self.layout_key = hmac.digest(secret_key, b"veilface layout", "sha256")
        self._key = SecretKey(backend(), seal.secret_words(secret_key))
        self._encryptor = sealapi.Encryptor(seal.context, seal.load(sealapi.SecretKey(), secret_key))

    def decrypt(self, ciphertexts: Ciphertexts) -> Slots:
        slots = np.empty((len(ciphertexts), SLOTS), np.complex128)
        self._key.decrypt(ciphertexts.words, ciphertexts.folds, ciphertexts.kind.scale, slots.view(np.float64))
        return slots

    def products(self, ciphertexts: bytes, blocks: int) -> Vectors:
        """By block and place: a slot's real and imaginary parts are an even and an odd one."""
        values: Vectors = self.decrypt(Ciphertexts.parse(ciphertexts, self._key_id, Kind.SCORES, blocks)).view(float)
        if not -_MAX_PRODUCT <= values.min() <= values.max() <= _MAX_PRODUCT:
            raise Problem("invalid_request", "A score is out of range: a block is corrupt or under another key.")
        return values

    def encrypt(self, slots: Slots) -> Ciphertexts:
        """With the secret key, which is three times as fast as with the public one and adds less noise."""
        blanks = seal.blanks(self._encryptor.encrypt_zero_symmetric, len(slots))
        return Ciphertexts(self._key_id, Kind.TEMPLATES, add_slots(blanks, slots))


def live_flags(bitmaps: Sequence[bytes]) -> NDArray[np.bool_]:
    """A row for each block, as `Decryptor.products` has them."""
    if any(len(bitmap) > _BITMAP_BYTES for bitmap in bitmaps):
        raise Problem("invalid_request", "A result has more places than a block can.")
    return from_bitmap(b"".join(bitmap.ljust(_BITMAP_BYTES, b"\0") for bitmap in bitmaps)).reshape(-1, 2 * SLOTS)
