"""The format in which ciphertexts are stored and sent. Integers are little-endian.

    "VFCT" | version: 1 | kind: 1 | polynomials: 2 | count: 4 | folds: 4 | key id: 16 | words

The words are [count][polynomials][DEGREE], 8 bytes each, in SEAL's NTT form. Input is checked here in full,
and SEAL's own parser never reads a ciphertext.
"""

import struct
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from enum import IntEnum
from typing import Self

import numpy as np
from numpy.typing import NDArray

from veilface.errors import Explained
from veilface.he.parameters import DEGREE, MODULUS, ROTATIONS, SCALE

Words = NDArray[np.uint64]

VERSION = 1
_MAGIC = b"VFCT"
_HEADER = struct.Struct("<4sBBHII16s")
_MOST_FOLDS = len(ROTATIONS)
_PER_MESSAGE = 16  # 1 MB: gRPC is slow with larger messages.


class Corrupt(Explained):
    """Not a well-formed ciphertext, or not the one expected."""


class Kind(IntEnum):
    TEMPLATES = 1
    SCORES = 2

    @property
    def scale(self) -> float:
        return SCALE if self is Kind.TEMPLATES else SCALE**2


@dataclass(frozen=True, eq=False)
class Ciphertexts:
    """A probe, a block or part of one, or a block's scores."""

    key_id: str
    kind: Kind
    words: Words
    # Of a shallow block's scores, which are never stored: see `Shape.folds`.
    folds: int = 0

    def __len__(self) -> int:
        return len(self.words)

    def to_bytes(self) -> bytes:
        count, polynomials, _ = self.words.shape
        header = _HEADER.pack(_MAGIC, VERSION, self.kind, polynomials, count, self.folds, bytes.fromhex(self.key_id))
        return b"".join([header, np.ascontiguousarray(self.words, "<u8").data])

    def messages(self) -> Iterator[bytes]:
        """Pieces for a stream, which `join` puts together again."""
        for first in range(0, len(self), _PER_MESSAGE):
            yield replace(self, words=self.words[first : first + _PER_MESSAGE]).to_bytes()

    @classmethod
    def join(cls, pieces: Sequence[Self]) -> Self:
        return replace(pieces[0], words=np.concatenate([piece.words for piece in pieces]))

    @staticmethod
    def key_of(data: bytes) -> str:
        """What the header claims, unchecked."""
        return data[_HEADER.size - 16 : _HEADER.size].hex()

    @classmethod
    def parse(cls, data: bytes, key_id: str, kind: Kind, count: int | None = None) -> Self:
        """A wrong key gives garbage scores and no error from SEAL, so the caller must say which it expects."""
        if len(data) < _HEADER.size or not data.startswith(_MAGIC):
            raise Corrupt("This is not a Veilface ciphertext.")
        _, version, found_kind, polynomials, found_count, folds, found_key = _HEADER.unpack_from(data)
        if version != VERSION or folds > (_MOST_FOLDS if found_kind == Kind.SCORES else 0):
            raise Corrupt("The ciphertext is in a format that this release does not read.")
        if found_key.hex() != key_id:
            raise Corrupt("The ciphertext is under another key.")
        if found_kind != kind or polynomials not in ((2,) if kind is Kind.TEMPLATES else (2, 3)):
            raise Corrupt("The ciphertext is of another kind.")
        whole = len(data) == _HEADER.size + found_count * polynomials * DEGREE * 8
        if not whole or not found_count or count not in (None, found_count):
            raise Corrupt("The ciphertext has the wrong length.")
        words = np.frombuffer(data, "<u8", offset=_HEADER.size).reshape(found_count, polynomials, DEGREE)
        largest = words.max(axis=2)
        if largest.max() >= MODULUS:
            raise Corrupt("The ciphertext holds a word that is out of range.")
        if largest.min() == 0:
            raise Corrupt("The ciphertext holds a zero polynomial, so it hides nothing.")
        return cls(key_id, kind, words, folds)
