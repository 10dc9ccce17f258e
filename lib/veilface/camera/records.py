"""What a connection carries after its handshake. There is no input or output here.

    length: 4, little-endian | Ascon-AEAD128 of (kind: 1 | payload), with the length as associated data

Each direction has a key of its own, for this connection only, and the nonce is the count of records before. It is never
sent, so a record that is replayed, reordered or left out makes the next one fail.
"""

import struct
from enum import IntEnum

from cryptography.exceptions import InvalidTag

from veilface import _ascon
from veilface.errors import Explained

MAX_PAYLOAD_BYTES = 2 << 20
# The most that is buffered for a peer who has not yet shown that they hold the key.
_MAX_FIRST_BYTES = 512
_LENGTH = struct.Struct("<I")
# In front of a frame's JPEG: when it was taken, in milliseconds on the camera's own clock.
TAKEN_AT = struct.Struct("<Q")


class Kind(IntEnum):
    # From the camera. Its first record has its key.
    KEY, FRAME, PING, END = 1, 2, 3, 4
    # From edge: one ACK for each record, or the reason why there will be no more.
    ACK, REFUSAL, REPLACED = 5, 6, 7


class Broken(Explained):
    """The connection cannot go on, though a new one may do."""


class Replaced(Broken):
    """A newer connection has the same key."""


class Refused(Explained):
    """Edge will not have this camera."""


class Channel:
    def __init__(self, sending_key: bytes, receiving_key: bytes) -> None:
        self._sending_key, self._receiving_key = sending_key, receiving_key
        self._sent = self._received = 0
        self._buffer = bytearray()

    def seal(self, kind: Kind, payload: bytes = b"") -> bytes:
        length, nonce = _LENGTH.pack(1 + len(payload) + _ascon.TAG_BYTES), _nonce(self._sent)
        self._sent += 1
        return length + _ascon.seal(self._sending_key, nonce, length, bytes([kind]) + payload)

    def feed(self, data: bytes) -> None:
        self._buffer += data

    def take(self) -> tuple[Kind, bytes] | None:
        """The next record, if all of it has been fed. A bad one stays in the way, so none after it is ever given."""
        if len(self._buffer) < _LENGTH.size:
            return None
        (length,) = _LENGTH.unpack_from(self._buffer)
        if not 0 <= length - 1 - _ascon.TAG_BYTES <= (MAX_PAYLOAD_BYTES if self._received else _MAX_FIRST_BYTES):
            raise Broken("A record is too large or too small.")
        if len(self._buffer) < (end := _LENGTH.size + length):
            return None
        sealed = bytes(self._buffer[_LENGTH.size : end])
        try:
            record = _ascon.open(self._receiving_key, _nonce(self._received), _LENGTH.pack(length), sealed)
            kind = Kind(record[0])
        except (InvalidTag, ValueError):
            raise Broken("A record was altered, replayed or out of order, or is under another key.") from None
        del self._buffer[:end]
        self._received += 1
        return kind, record[1:]


def _nonce(count: int) -> bytes:
    return count.to_bytes(16, "little")
