"""Our own arithmetic on a ciphertext's words, and which of the processor's instructions it may use."""

import os
from functools import cache

import numpy as np

from veilface import _matching
from veilface.errors import Explained
from veilface.he.ciphertexts import Words
from veilface.he.packing import Slots, Vectors
from veilface.he.parameters import SCALE


@cache
def backend() -> str:
    """One for the whole process, since each keeps blocks in a form of its own."""
    wanted = os.environ.get("VEILFACE_MATCHING_BACKEND") or "auto"
    if wanted not in ("auto", *_matching.BACKENDS):
        raise Explained(
            f"On this processor, VEILFACE_MATCHING_BACKEND must be one of auto, {', '.join(_matching.BACKENDS)}."
        )
    return _matching.BACKENDS[-1] if wanted == "auto" else wanted


def add_slots(words: Words, rows: Slots | Vectors) -> Words:
    """Encodes a row of slots for each ciphertext, and adds it in place. Its time does not depend on the slots."""
    _matching.add_slots(backend(), np.ascontiguousarray(rows, np.complex128).view(np.float64), SCALE, words)
    return words
