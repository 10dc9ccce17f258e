"""The CUDA back end. Its modules need the `gpu` extra; this one does not."""

from veilface.errors import Explained


class CudaError(Explained):
    """There is no usable GPU, or it failed."""
