"""The CUDA back end. Its modules need the `gpu` extra; this one does not."""

from typing import Any

from veilface.errors import Explained


class CudaError(Explained):
    """There is no usable GPU, or it failed."""


def checked(if_missing: str, function: Any, *arguments: object) -> Any:
    """Each of NVIDIA's functions gives a status, which is 0 for success, and then its result."""
    try:
        status, *results = function(*arguments)
    except RuntimeError:
        raise CudaError(if_missing) from None
    if int(status):
        raise CudaError(f"{function.__name__} failed with {status.name}.")
    return results[0] if results else None
