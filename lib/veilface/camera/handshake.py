"""A connection's keys. Each side adds fresh randomness, so neither can be made to use a key twice.

    camera:  "VFCL" | version: 1 | camera id: 16 | a new hybrid public key
    edge:    status: 1 | an encapsulation to that key, if the status is OK

HKDF mixes the encapsulated secret with a binding, which takes the camera's secret and both messages. Whoever later
steals that secret cannot read what they recorded.
"""

import hashlib
import hmac
import re
import secrets
import uuid
from dataclasses import dataclass, field
from enum import IntEnum
from typing import Self

from cryptography.hazmat.primitives.hashes import SHA256
from cryptography.hazmat.primitives.kdf.hkdf import HKDF

from veilface.camera.records import Broken, Channel
from veilface.errors import Explained
from veilface.sealing import hybrid
from veilface.sealing.envelope import CannotOpen

PREAMBLE = b"VFCL\x01"
HELLO_BYTES = len(PREAMBLE) + 16 + hybrid.PUBLIC_KEY_BYTES


class Status(IntEnum):
    """Anyone on the path could forge it."""

    OK, UNKNOWN, UNAVAILABLE = 0, 1, 2


@dataclass(frozen=True)
class CameraKey:
    id: str
    text: str = field(repr=False)

    @classmethod
    def generate(cls, camera_id: str) -> Self:
        return cls(camera_id, cls.prefix(camera_id) + secrets.token_urlsafe(32))

    @staticmethod
    def prefix(camera_id: str) -> str:
        return f"vfc_{uuid.UUID(camera_id).hex}_"

    @classmethod
    def parse(cls, text: str) -> Self:
        if not (found := re.fullmatch(r"vfc_([0-9a-f]{32})_[\w-]{43}", text.strip(), re.ASCII)):
            raise Explained("That is not a camera's key, which starts with vfc_. `veilface camera add` makes one.")
        return cls(str(uuid.UUID(found[1])), found[0])

    @property
    def handshake_secret(self) -> bytes:
        """What auth keeps, sealed. The key itself cannot be had from it."""
        return hmac.digest(self.text.encode(), b"veilface camera link 1", "sha256")


def bind(handshake_secret: bytes, transcript_hash: bytes) -> bytes:
    return hmac.digest(handshake_secret, transcript_hash, "sha256")


class Greeting:
    """The camera's side."""

    def __init__(self, key: CameraKey) -> None:
        public, self._secret = hybrid.generate()
        self._key = key
        self.hello = PREAMBLE + uuid.UUID(key.id).bytes + public

    def finish(self, encapsulation: bytes) -> Channel:
        try:
            shared = hybrid.decapsulate(self._secret, encapsulation)
        except CannotOpen:
            raise Broken("The handshake's answer is damaged.") from None
        transcript_hash = hashlib.sha256(self.hello + encapsulation).digest()
        return Channel(*_keys(shared, bind(self._key.handshake_secret, transcript_hash)))


class Answer:
    """Edge's side."""

    def __init__(self, hello: bytes) -> None:
        try:
            if len(hello) != HELLO_BYTES or not hello.startswith(PREAMBLE):
                raise ValueError
            self.encapsulation, self._shared = hybrid.encapsulate(hello[-hybrid.PUBLIC_KEY_BYTES :])
        except ValueError:
            raise Broken("This is not the camera protocol's handshake, or is another version's.") from None
        self.camera_id = str(uuid.UUID(bytes=hello[len(PREAMBLE) : -hybrid.PUBLIC_KEY_BYTES]))
        self.transcript_hash = hashlib.sha256(hello + self.encapsulation).digest()

    def finish(self, binding: bytes) -> Channel:
        return Channel(*reversed(_keys(self._shared, binding)))


def _keys(shared: bytes, binding: bytes) -> tuple[bytes, bytes]:
    """The camera's sending key, then edge's."""
    both = HKDF(SHA256(), 32, salt=None, info=b"veilface camera keys 1").derive(shared + binding)
    return both[:16], both[16:]
