"""Choosing a back end at start."""

import os
from typing import Literal

import numpy as np

from veilface.sealing.keys import SEED_BYTES, SecretKey, streams
from veilface.sealing.schemes import RINGS
from veilface_gpucrypto.backends import Backend, cpu
from veilface_gpucrypto.backends.cpu import CpuBackend
from veilface_gpucrypto.backends.cuda import CudaError

BackendName = Literal["auto", "cuda", "avx2", "portable"]


def choose(name: BackendName, threads: int | None = None) -> Backend:
    """`auto` falls back to the CPU, and says why in the description. A back end asked for by name does not."""
    if name in ("avx2", "portable"):
        return CpuBackend(name, threads)
    try:
        return _cuda()
    except CudaError as error:
        if name == "cuda":
            raise CudaError(f"The CUDA back end was asked for, but cannot be used. {error}") from error
        backend = CpuBackend(cpu.supported()[0], threads)
        backend.description += f". No GPU is used: {error}"
        return backend


def _cuda() -> Backend:
    try:
        from veilface_gpucrypto.backends.cuda.backend import CudaBackend
    except ImportError:
        raise CudaError("Veilface's `gpu` extra is not installed.") from None
    backend = CudaBackend()
    _check_against_cpu(backend)
    return backend


def _check_against_cpu(backend: Backend) -> None:
    """A wrong seal would be found only when the photo is needed, and by then it is lost."""
    reference = CpuBackend("portable")
    for ring in RINGS.values():
        key, noise = SecretKey(ring, os.urandom(SEED_BYTES)), streams([os.urandom(SEED_BYTES)], [2])
        messages = np.frombuffer(os.urandom(2 * ring.message_bytes), np.uint8).reshape(2, -1)
        expected = reference.encrypt(key.public, messages, noise)
        changed = expected.copy()
        changed[1, -1] ^= 1
        if not (
            np.array_equal(backend.encrypt(key.public, messages, noise), expected)
            and np.array_equal(backend.decrypt(key, expected), messages)
            and backend.compare(key.public, messages, noise, changed).astype(bool).tolist() == [False, True]
        ):
            raise CudaError("The GPU's results differ from the CPU's.")
