"""Reading a block's encrypted scores."""

import numpy as np
from numpy.typing import NDArray

from veilface.errors import Problem
from veilface.he.ciphertexts import Ciphertexts, Kind
from veilface.he.packing import Vectors, from_bitmap
from veilface.he.parameters import SLOTS
from veilface_keyvault.decryptor import Decryptor

_MAX_PRODUCT = 1.01  # Of two unit vectors, with room for noise.


def products(decryptor: Decryptor, ciphertexts: bytes) -> Vectors:
    """One for each place: a slot's real and imaginary parts are an even and an odd one."""
    scores = Ciphertexts.parse(ciphertexts, decryptor.key_id, Kind.SCORES, count=1)
    values: Vectors = decryptor.decrypt(scores).view(np.float64)[0]
    if not np.all(np.abs(values) <= _MAX_PRODUCT):
        raise Problem("invalid_request", "A score is out of range: a block is corrupt or under another key.")
    return values


def live_places(bitmap: bytes) -> NDArray[np.int64]:
    if len(bitmap) > 2 * SLOTS // 8:
        raise Problem("invalid_request", "A result has more places than a block can.")
    return np.flatnonzero(from_bitmap(bitmap))
