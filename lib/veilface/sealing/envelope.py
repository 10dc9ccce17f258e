"""The one container for a sealed image. Integers are little-endian.

    "VFIM" | version: 1 | scheme: 1 | channels: 1 | reserved: 1 | key id: 16 | width: 4 | height: 4 | body

The header fixes the body's length exactly. It is authenticated together with a context, which is not stored.
Anyone with the public key can seal, so an envelope does not prove who made it.
"""

import struct
from dataclasses import dataclass, field
from typing import Self

import numpy as np
from numpy.typing import NDArray

from veilface._newhope import KEM_CIPHERTEXT_BYTES
from veilface.errors import Explained, Problem
from veilface.sealing.schemes import RINGS, Scheme

VERSION = 1
_MAGIC = b"VFIM"
_HEADER = struct.Struct("<4sBBBB16sII")

COIN_BYTES = 32
ENCAPSULATION_BYTES = KEM_CIPHERTEXT_BYTES + 32
_TAG_BYTES = 16

MAX_HYBRID_BYTES = 32 << 20
MAX_LATTICE_BYTES = 4 << 20  # Its envelope is 28 times that.
MAX_ENVELOPE_BYTES = 113 << 20


class CannotOpen(Explained):
    """The one answer to every fault, since telling them apart would help someone probe for the key."""

    def __init__(self) -> None:
        super().__init__("This cannot be opened. It is damaged, or was sealed under another key or for another use.")


@dataclass(frozen=True)
class Layout:
    """8-bit planes, one after another. With no channels, it is a file of `width` bytes."""

    width: int
    height: int = 1
    channels: int = 0

    @property
    def length(self) -> int:
        return self.width * self.height * max(self.channels, 1)

    @property
    def is_valid(self) -> bool:
        return self.length > 0 and self.channels <= 4 and (self.channels > 0 or self.height == 1)


@dataclass(frozen=True)
class Image:
    layout: Layout
    data: bytes = field(repr=False)

    @classmethod
    def from_file(cls, content: bytes) -> Self:
        return cls(Layout(len(content)), content)

    @classmethod
    def from_pixels(cls, pixels: NDArray[np.uint8]) -> Self:
        """Rows by columns, or rows by columns by channels."""
        if pixels.dtype != np.uint8 or pixels.ndim not in (2, 3):
            raise ValueError("pixels are a uint8 array of two or three dimensions")
        planes = np.atleast_3d(pixels).transpose(2, 0, 1)
        return cls(Layout(*reversed(planes.shape)), planes.tobytes())

    def pixels(self) -> NDArray[np.uint8]:
        planes = np.frombuffer(self.data, np.uint8).reshape(self.layout.channels, self.layout.height, self.layout.width)
        return planes[0] if len(planes) == 1 else planes.transpose(1, 2, 0)


@dataclass(frozen=True)
class Header:
    scheme: Scheme
    key_id: str
    layout: Layout

    @classmethod
    def of(cls, scheme: Scheme, key_id: str, image: Image) -> Self:
        if not image.layout.is_valid or image.layout.length != len(image.data):
            raise Problem(
                "invalid_image", "The image is empty, or its bytes do not fit its width, height and channels."
            )
        if len(image.data) > _limit(scheme):
            advice = "" if scheme is Scheme.HYBRID else " Use the hybrid scheme."
            raise Problem("too_large", f"The {scheme.label} scheme seals at most {_limit(scheme) >> 20} MB.{advice}")
        return cls(scheme, key_id, image.layout)

    @property
    def body_length(self) -> int:
        if self.scheme is Scheme.HYBRID:
            return ENCAPSULATION_BYTES + self.layout.length + _TAG_BYTES
        ring = RINGS[self.scheme]
        return ring.polynomials(COIN_BYTES + self.layout.length) * ring.ciphertext_bytes

    def to_bytes(self) -> bytes:
        layout, key = self.layout, bytes.fromhex(self.key_id)
        return _HEADER.pack(_MAGIC, VERSION, self.scheme, layout.channels, 0, key, layout.width, layout.height)

    def bound_to(self, context: bytes) -> bytes:
        """What each scheme authenticates. The length keeps a context from running on into what follows."""
        return self.to_bytes() + struct.pack("<Q", len(context)) + context


@dataclass(frozen=True)
class Envelope:
    header: Header
    body: memoryview = field(repr=False)

    @classmethod
    def parse(cls, data: bytes) -> Self:
        """Allocates nothing that depends on what the header claims."""
        if len(data) < _HEADER.size:
            raise CannotOpen
        magic, version, scheme, channels, reserved, key, width, height = _HEADER.unpack_from(data)
        if (magic, version, reserved) != (_MAGIC, VERSION, 0) or scheme not in list(Scheme):
            raise CannotOpen
        header = Header(Scheme(scheme), key.hex(), Layout(width, height, channels))
        fits = header.layout.is_valid and header.layout.length <= _limit(header.scheme)
        if not fits or len(data) != _HEADER.size + header.body_length:
            raise CannotOpen
        return cls(header, memoryview(data)[_HEADER.size :])


def _limit(scheme: Scheme) -> int:
    return MAX_HYBRID_BYTES if scheme is Scheme.HYBRID else MAX_LATTICE_BYTES
