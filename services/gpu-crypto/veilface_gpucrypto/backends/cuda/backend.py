import ctypes
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import numpy as np
from cuda.bindings import driver
from numpy.typing import NDArray

from veilface._newhope import TWIDDLES
from veilface.sealing.keys import PublicKey, SecretKey, Streams
from veilface.sealing.schemes import Ring
from veilface_gpucrypto.backends import Rows
from veilface_gpucrypto.backends.cuda.compiler import compile_kernels
from veilface_gpucrypto.backends.cuda.device import Device, call

_THREADS_PER_BLOCK = 256


class CudaBackend:
    """Each call is one launch, with a block for each polynomial. A ciphertext stays in pinned memory, uncopied."""

    name = "cuda"

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._device = Device()
        self.description = f"cuda, {self._device.name}"
        module = call(driver.cuModuleLoadData, compile_kernels(self._device.architecture))
        self._kernels = {
            name: call(driver.cuModuleGetFunction, module, f"lattice_{name}".encode())
            for name in ("encrypt", "decrypt", "compare")
        }
        with self._queue() as queue:
            self._twiddles = queue.upload("twiddles", np.frombuffer(TWIDDLES, np.uint8))

    def encrypt(self, key: PublicKey, messages: Rows, streams: Streams) -> Rows:
        count, ring = len(messages), key.ring
        with self._queue() as queue:
            inputs = _upload_plain(queue, key, messages, streams)
            output = queue.reserve("ciphertexts", count * ring.ciphertext_bytes)
            self._launch("encrypt", ring, count, *inputs, output)
            return queue.download(output, count, ring.ciphertext_bytes)

    def decrypt(self, key: SecretKey, ciphertexts: Rows) -> Rows:
        count, ring = len(ciphertexts), key.public.ring
        _check(ciphertexts, count, ring.ciphertext_bytes)
        with self._queue() as queue:
            inputs = queue.upload("key", key.factors, secret=True), queue.upload("ciphertexts", ciphertexts)
            output = queue.reserve("messages", count * ring.message_bytes, secret=True)
            self._launch("decrypt", ring, count, *inputs, output)
            return queue.download(output, count, ring.message_bytes)

    def compare(self, key: PublicKey, messages: Rows, streams: Streams, ciphertexts: Rows) -> NDArray[np.uint32]:
        count = len(messages)
        _check(ciphertexts, count, key.ring.ciphertext_bytes)
        with self._queue() as queue:
            inputs = *_upload_plain(queue, key, messages, streams), queue.upload("ciphertexts", ciphertexts)
            output = queue.reserve("differences", 4 * count, secret=True)
            self._launch("compare", key.ring, count, *inputs, output)
            return queue.download(output, 4 * count).view(np.uint32)

    def gather(self, parts: Sequence[Rows]) -> Rows:
        with self._lock:
            self._device.enter()
            joined = self._device.pinned(sum(map(len, parts)), parts[0].shape[1])
        return np.concatenate(parts, out=joined)

    def _launch(self, kernel: str, ring: Ring, count: int, *pointers: int) -> None:
        values = (ring.n.bit_length() - 1, ring.k, self._twiddles, *pointers)
        types = (ctypes.c_int, ctypes.c_int, *[ctypes.c_void_p] * (1 + len(pointers)))
        geometry = (count, 1, 1, _THREADS_PER_BLOCK, 1, 1)
        if count:
            call(driver.cuLaunchKernel, self._kernels[kernel], *geometry, 0, self._device.stream, (values, types), 0)

    @contextmanager
    def _queue(self) -> Iterator["_Queue"]:
        with self._lock:
            self._device.enter()
            queue = _Queue(self._device)
            try:
                yield queue
            finally:
                queue.finish()


class _Queue:
    """Work on the device's stream. Nothing has happened, and no download may be read, until `finish` returns."""

    def __init__(self, device: Device) -> None:
        self._device = device
        self._staged: list[tuple[Rows, bool]] = []
        self._secrets: list[tuple[int, int]] = []

    def reserve(self, role: str, size: int, *, secret: bool = False) -> int:
        pointer = self._device.buffer(role, size)
        if secret:
            self._secrets.append((pointer, size))
        return pointer

    def upload(self, role: str, array: NDArray[Any], *, secret: bool = False) -> int:
        pointer = self.reserve(role, array.nbytes, secret=secret)
        if not self._device.is_pinned(array):
            staging = self._device.pinned(array.nbytes)
            staging.view(array.dtype).reshape(array.shape)[...] = array
            self._staged.append((staging, secret))
            array = staging
        call(driver.cuMemcpyHtoDAsync, pointer, array.ctypes.data, array.nbytes, self._device.stream)
        return pointer

    def download(self, pointer: int, *shape: int) -> Rows:
        array = self._device.pinned(*shape)
        call(driver.cuMemcpyDtoHAsync, array.ctypes.data, pointer, array.nbytes, self._device.stream)
        return array

    def finish(self) -> None:
        try:
            for pointer, size in self._secrets:
                call(driver.cuMemsetD8Async, pointer, 0, size, self._device.stream)
            call(driver.cuStreamSynchronize, self._device.stream)
        finally:
            for staging, secret in self._staged:
                if secret:
                    staging.fill(0)


def _upload_plain(queue: _Queue, key: PublicKey, messages: Rows, streams: Streams) -> tuple[int, int, int]:
    _check(messages, len(streams), key.ring.message_bytes)
    _check(streams, len(streams), 9, np.uint32)
    return (
        queue.upload("key", key.factors),
        queue.upload("messages", messages, secret=True),
        queue.upload("streams", streams, secret=True),
    )


def _check(array: NDArray[Any], rows: int, width: int, kind: type = np.uint8) -> None:
    """A kernel would read past the end."""
    if array.shape != (rows, width) or array.dtype != kind:
        raise ValueError("an argument has the wrong size")
