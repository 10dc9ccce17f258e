"""Secret keys stay unwrapped for a few seconds at a time."""

import threading
from collections.abc import Callable
from typing import Generic, TypeVar

K = TypeVar("K")


class Loans(Generic[K]):
    """Use does not extend a loan, so an HSM that withdraws its key stops even a busy service.

    A call in progress keeps its key until it returns.
    """

    def __init__(self, unwrap: Callable[[str], tuple[K, float]], clock: Callable[[], float]) -> None:
        """`unwrap` gives a key, and for how many seconds it may be kept."""
        self._unwrap = unwrap
        self._clock = clock
        self._lock = threading.Lock()
        self._held: dict[str, tuple[K, float]] = {}

    def borrow(self, key_id: str) -> K:
        self.expire()
        if (loan := self._held.get(key_id)) is None:
            started = self._clock()
            key, seconds = self._unwrap(key_id)  # With no lock held: a slow one must not delay another's expiry.
            with self._lock:
                loan = self._held.setdefault(key_id, (key, started + seconds))
        return loan[0]

    def drop(self, key_id: str) -> None:
        with self._lock:
            self._held.pop(key_id, None)

    def expire(self) -> None:
        with self._lock:
            now = self._clock()
            self._held = {key_id: loan for key_id, loan in self._held.items() if loan[1] > now}
