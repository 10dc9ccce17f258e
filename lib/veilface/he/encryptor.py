from veilface.he import seal
from veilface.he.ciphertexts import Ciphertexts, Kind
from veilface.he.packing import Shape, Vectors, pack, spread


class Encryptor:
    """Holds an engine's public key. Each ciphertext is 64 KB, whether it carries one vector or a row of a block."""

    def __init__(self, key_id: str, public_key: bytes) -> None:
        self._key_id = key_id
        self._encrypt = seal.public_encryptor(public_key).encrypt

    def vector(self, vector: Vectors) -> Ciphertexts:
        """A probe, which is also a depth-1 block with the vector in place 0: an enrolment, searchable at once."""
        return Ciphertexts(self._key_id, Kind.TEMPLATES, seal.encrypt_rows(self._encrypt, spread(vector)[None]))

    def block(self, templates: Vectors, shape: Shape) -> Ciphertexts:
        return Ciphertexts(self._key_id, Kind.TEMPLATES, seal.encrypt_rows(self._encrypt, pack(templates, shape)))
