"""Keeping glibc from holding on to a repack's buffers, which would outweigh a gallery of 100,000."""

import ctypes

_libc = ctypes.CDLL(None)
_IS_GLIBC = hasattr(_libc, "malloc_trim")
_M_ARENA_MAX = -8


def use_one_heap() -> None:
    """Before any thread starts. Each would get a heap of its own, whose top cannot be given back."""
    if _IS_GLIBC:
        _libc.mallopt(_M_ARENA_MAX, 1)


def give_back_freed_memory() -> None:
    if _IS_GLIBC:
        _libc.malloc_trim(0)
