import ctypes

# Only glibc has it, and only glibc needs it.
_trim = getattr(ctypes.CDLL(None), "malloc_trim", None)


def give_back_freed_memory() -> None:
    """A repack's buffers would otherwise stay with the process, and outweigh a gallery of 100,000."""
    if _trim is not None:
        _trim(0)
