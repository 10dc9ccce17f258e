"""Locks between processes. Each ends with its holder, however that dies."""

import fcntl
import os
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from veilface.errors import Explained

# The services of a supervisor that was killed take a moment to follow it.
_PATIENCE_SECONDS = 3


@contextmanager
def holding(path: Path, refusal: Explained, seconds: float = _PATIENCE_SECONDS) -> Iterator[int]:
    """Of a folder, or of a file that is made if need be. Gives the descriptor, for a child to inherit."""
    deadline = time.monotonic() + seconds
    file = os.open(path, os.O_RDONLY if path.is_dir() else os.O_RDWR | os.O_CREAT, 0o600)
    try:
        while True:
            try:
                fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
                break
            except BlockingIOError:
                if time.monotonic() > deadline:
                    raise refusal from None
                time.sleep(0.05)
        yield file
    finally:
        os.close(file)
