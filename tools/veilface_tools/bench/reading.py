"""The least that an exact search could take: every core reading its share of the gallery's bytes, once."""

import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np

from veilface.runtime.cores import cores

_REPEATS = 9


def seconds_to_read(size: int) -> float:
    """The median. The largest byte is what NumPy finds fastest, and it asks for huge pages, as a gallery does."""
    shares = np.array_split(np.ones(size, np.uint8), cores())
    times = []
    with ThreadPoolExecutor(len(shares)) as pool:
        for _ in range(_REPEATS):
            started = time.perf_counter()
            list(pool.map(np.max, shares))
            times.append(time.perf_counter() - started)
    return float(np.median(times))
