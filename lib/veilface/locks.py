"""Locks between processes. Each ends with its holder, however that dies."""

import fcntl
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from veilface.errors import Explained

# The services of a supervisor that was killed take a moment to follow it.
_PATIENCE_SECONDS = 3


@contextmanager
def holding(path: Path, refusal: Explained, seconds: float = _PATIENCE_SECONDS) -> Iterator[int]:
    """Gives the descriptor, for a child to inherit."""
    deadline = time.monotonic() + seconds
    with path.open("a") as file:
        path.chmod(0o600)
        while True:
            try:
                fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
                break
            except BlockingIOError:
                if time.monotonic() > deadline:
                    raise refusal from None
                time.sleep(0.05)
        yield file.fileno()
