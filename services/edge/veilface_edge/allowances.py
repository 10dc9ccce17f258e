"""What callers can make edge hold: bodies, replies and streams. Only the event loop uses it."""

import asyncio
import time
from collections import Counter
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from veilface.errors import Problem

# A door's frames are less. They have room of their own, which no large upload and no enrolment can take.
SMALL_BYTES = 2 << 20
WAIT_SECONDS = 10


class Allowance:
    """More is given while less than the limit is out, so that nothing is too large to be given at all."""

    def __init__(self, what: str, *, in_all: int, for_a_key: int, waits: bool = False) -> None:
        self._what, self._in_all, self._for_a_key, self._waits = what, in_all, for_a_key, waits
        self._held = Counter[str]()

    @asynccontextmanager
    async def holding(self, key: str, amount: int) -> AsyncIterator[None]:
        deadline = time.monotonic() + WAIT_SECONDS * self._waits
        while (is_own := self._held[key] >= self._for_a_key) or self._held.total() >= self._in_all:
            if time.monotonic() >= deadline:
                who = "This key has" if is_own else "Veilface has"
                raise Problem("rate_limited", f"{who} too many {self._what} under way. Try again when one has ended.")
            await asyncio.sleep(0.05)
        self._held[key] += amount
        try:
            yield
        finally:
            self._held -= Counter({key: amount})


class Allowances:
    def __init__(self) -> None:
        self.attempts = Allowance("attempts", in_all=128 << 20, for_a_key=32 << 20, waits=True)
        self.small_bodies = Allowance("uploads", in_all=128 << 20, for_a_key=32 << 20, waits=True)
        self.large_bodies = Allowance("large uploads", in_all=128 << 20, for_a_key=64 << 20, waits=True)
        # A reply that waited would be held meanwhile.
        self.replies = Allowance("downloads", in_all=256 << 20, for_a_key=128 << 20)
        # Each asks auth about its key every second.
        self.streams = Allowance("streams", in_all=128, for_a_key=32)
