"""What a driver of the Ascon core does."""

import struct

import numpy as np

from hardware import cores
from hardware.streams import BEAT, Beats, Refused, Streams

KEY, NONCE, ASSOCIATED, ASSOCIATED_BYTES, COMMAND = 0x00, 0x10, 0x20, 0x40, 0x44
SEAL, OPEN = 1, 2


class Ascon(Streams):
    def __init__(self, rounds: int, stalls: int = 0) -> None:
        super().__init__(cores.ASCON[rounds], stalls)
        # Of the latest message, from its first beat in to its last beat out.
        self.cycles = 0

    def seal(self, key: bytes, nonce: bytes, associated: bytes, plaintext: bytes) -> bytes:
        self.prepare(key, nonce, associated)
        return self.run(SEAL, plaintext)

    def open(self, key: bytes, nonce: bytes, associated: bytes, sealed: bytes) -> bytes:
        self.prepare(key, nonce, associated)
        return self.run(OPEN, sealed)

    def prepare(self, key: bytes, nonce: bytes, associated: bytes) -> None:
        self.write(ASSOCIATED_BYTES, len(associated))
        for address, content in ((KEY, key), (NONCE, nonce), (ASSOCIATED, associated + bytes(-len(associated) % 4))):
            for index, (word,) in enumerate(struct.iter_unpack("<I", content)):
                self.write(address + 4 * index, word)

    def write(self, address: int, word: int) -> None:
        if not self.access(address, word)[0]:
            raise Refused(f"The core refused a write to {address:#x}.")

    def run(self, command: int, message: bytes) -> bytes:
        self.write(COMMAND, command)
        received = self.exchange(sent := to_beats(message), 1)
        self.cycles = int(received["cycle"][-1] - sent["cycle"][0]) + 1
        if received["user"][-1]:
            raise Refused("The tag is wrong, or the message is malformed.")
        return from_beats(received)


def to_beats(message: bytes) -> Beats:
    """The bytes that are not kept are not zero, since a core must ignore them."""
    beats = np.zeros(count := max(1, -(-len(message) // 16)), BEAT)
    beats["data"] = np.frombuffer(message.ljust(16 * count, b"\xa5"), np.uint8).reshape(count, 16)
    beats["keep"] = 0xFFFF
    beats["keep"][-1], beats["last"][-1] = (1 << len(message) - 16 * (count - 1)) - 1, 1
    return beats


def from_beats(beats: Beats) -> bytes:
    kept = beats["keep"][:, None] >> np.arange(16) & 1
    return bytes(beats["data"][kept == 1].tobytes())
