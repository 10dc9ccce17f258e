from collections.abc import Callable
from typing import TypeVar

from anyio import CapacityLimiter, to_thread

from veilface.errors import Problem

T = TypeVar("T")


class Admission:
    """Bounds the requests at work. A longer queue would only answer everyone after they had given up.

    A request counts from when its body has arrived, so a slow upload holds no place.
    """

    def __init__(self, limit: int) -> None:
        self._limit = limit
        self._threads = CapacityLimiter(limit)
        self._working = 0

    async def run(self, work: Callable[[], T]) -> T:
        if self._working >= self._limit:
            raise Problem("rate_limited", "Veilface has more work than it can finish in time. Try again shortly.")
        self._working += 1
        try:
            return await to_thread.run_sync(work, limiter=self._threads)
        finally:
            self._working -= 1
