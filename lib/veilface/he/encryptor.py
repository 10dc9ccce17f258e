from collections import deque

from veilface.he import seal
from veilface.he.arithmetic import add_slots
from veilface.he.ciphertexts import Ciphertexts, Kind, Words
from veilface.he.packing import Shape, Vectors, pack, spread

_SPARES = 4


class Encryptor:
    """Holds an engine's public key. Each ciphertext is 64 KB, whether it carries one vector or a row of a block.

    To encrypt is to add the slots to a fresh encryption of zero, a *blank*, which SEAL makes and which takes nearly
    all the time. So blanks can be made ahead. Each is used once: twice would give away the difference of two vectors.
    """

    def __init__(self, key_id: str, public_key: bytes) -> None:
        self._key_id = key_id
        self._encrypt_zero = seal.public_encryptor(public_key).encrypt_zero
        self._spares = deque[Words](maxlen=_SPARES)

    def make_spare(self) -> None:
        """For a later `vector`."""
        if len(self._spares) < _SPARES:
            self._spares.append(seal.blanks(self._encrypt_zero, 1))

    def vector(self, vector: Vectors) -> Ciphertexts:
        """A probe, which is also a depth-1 block with the vector in place 0: an enrolment, searchable at once."""
        try:
            blank = self._spares.pop()
        except IndexError:
            blank = seal.blanks(self._encrypt_zero, 1)
        return Ciphertexts(self._key_id, Kind.TEMPLATES, add_slots(blank, spread(vector)[None]))

    def block(self, templates: Vectors, shape: Shape) -> Ciphertexts:
        blanks = seal.blanks(self._encrypt_zero, shape.depth)
        return Ciphertexts(self._key_id, Kind.TEMPLATES, add_slots(blanks, pack(templates, shape)))
