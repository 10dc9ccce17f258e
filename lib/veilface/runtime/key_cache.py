import threading
from collections import OrderedDict
from collections.abc import Callable, Set
from typing import Generic, TypeVar

T = TypeVar("T")

_MOST = 256


class KeyCache(Generic[T]):
    """What was fetched or made for the keys last used. Unlike `lru_cache`, it can let go of one that is retired."""

    def __init__(self) -> None:
        self._held = OrderedDict[str, T]()
        self._lock = threading.Lock()

    def get(self, key_id: str, make: Callable[[], T]) -> T:
        with self._lock:
            if key_id in self._held:
                self._held.move_to_end(key_id)
                return self._held[key_id]
        made = make()
        with self._lock:
            made = self._held.setdefault(key_id, made)
            if len(self._held) > _MOST:
                self._held.popitem(last=False)
        return made

    def keep_only(self, key_ids: Set[str]) -> None:
        with self._lock:
            for key_id in self._held.keys() - key_ids:
                del self._held[key_id]
