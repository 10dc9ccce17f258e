"""Work that is done again and again on threads of its own, whatever goes wrong."""

import logging
import threading
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager

from veilface.errors import Problem

log = logging.getLogger(__name__)

_AFTER_FAILURE_SECONDS = 1

# What to do, and how many seconds to wait in between.
Chore = tuple[Callable[[], object], float]


@contextmanager
def repeating(chores: Mapping[str, Chore], *, wait_first: bool = False) -> Iterator[None]:
    stopping = threading.Event()

    def repeat(name: str, work: Callable[[], object], seconds: float) -> None:
        pause = seconds if wait_first else 0
        while not stopping.wait(pause):
            try:
                work()
                pause = seconds
            except Exception as error:
                report(name, error)
                pause = _AFTER_FAILURE_SECONDS

    threads = [threading.Thread(target=repeat, args=(n, *chore), name=n, daemon=True) for n, chore in chores.items()]
    for thread in threads:
        thread.start()
    try:
        yield
    finally:
        stopping.set()
        deadline = time.monotonic() + 1  # A step that is cut off commits nothing, and is taken again.
        for thread in threads:
            thread.join(max(deadline - time.monotonic(), 0))


def report(what: str, error: Exception) -> None:
    if isinstance(error, Problem):
        log.warning("%s failed, and will be tried again: %s", what, error.detail)
    else:
        log.error("%s failed, and will be tried again", what, exc_info=error)
