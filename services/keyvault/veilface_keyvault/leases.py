"""Secret keys stay unwrapped for a few seconds at a time."""

import threading
from collections.abc import Callable

from veilface_keyvault.decryptor import Decryptor


class Leases:
    """Use does not extend a lease, so an HSM that withdraws its key stops even a busy keyvault.

    A call in progress keeps its key until it returns.
    """

    def __init__(self, unwrap: Callable[[str], Decryptor], seconds: float, clock: Callable[[], float]) -> None:
        self._unwrap = unwrap
        self._seconds = seconds
        self._clock = clock
        self._lock = threading.Lock()
        self._held: dict[str, tuple[Decryptor, float]] = {}

    def borrow(self, key_id: str) -> Decryptor:
        self.expire()
        with self._lock:
            if key_id not in self._held:
                self._held[key_id] = self._unwrap(key_id), self._clock() + self._seconds
            return self._held[key_id][0]

    def expire(self) -> None:
        with self._lock:
            now = self._clock()
            self._held = {key_id: lease for key_id, lease in self._held.items() if lease[1] > now}
