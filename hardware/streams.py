"""A simulated core's AXI ports."""

import ctypes
from typing import Any

import numpy as np
from numpy.typing import NDArray

from hardware.cores import Core, Simulation
from veilface.errors import Explained

BEAT = np.dtype([("data", "u1", 16), ("keep", "<u2"), ("last", "u1"), ("user", "u1"), ("cycle", "<u4")])
Beats = NDArray[Any]


class Refused(Explained):
    """The core answered with an error, or flagged its output."""


class Streams(Simulation):
    def __init__(self, core: Core, stalls: int = 0) -> None:
        """Each channel stalls at random, in `stalls` percent of the cycles."""
        super().__init__(core)
        self.stalls = stalls

    def exchange(self, sent: Beats, packets: int) -> Beats:
        """Until this many packets have come back. Every beat, sent or received, is stamped with its cycle."""
        received = np.zeros(len(sent) + 2, BEAT)
        count = self.library.stream(
            self.handle, sent.ctypes, len(sent), received.ctypes, len(received), packets, self.stalls
        )
        if count < 0:
            raise Explained("The core hung, sent too much, or changed a beat that it had offered.")
        return received[:count]

    def access(self, address: int, word: int | None = None, strobes: int = 0b1111) -> tuple[bool, int]:
        """Writes a word, or with None reads one. Gives whether the answer was OKAY, and the read data lines."""
        lines = ctypes.c_uint32(word or 0)
        response = self.library.access_register(
            self.handle, word is not None, address, strobes, ctypes.byref(lines), self.stalls
        )
        if response < 0:
            raise Explained("The core did not answer on AXI4-Lite, or answered too early.")
        return response == 0, lines.value
