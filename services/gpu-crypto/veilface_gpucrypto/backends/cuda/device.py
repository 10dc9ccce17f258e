"""One GPU: its context, its memory, and pinned memory on the host."""

import ctypes
import math
import weakref
from collections import deque
from functools import partial
from typing import Any

import numpy as np
from cuda.bindings import driver
from numpy.typing import NDArray

from veilface_gpucrypto.backends.cuda import checked

_MAX_IDLE_PINNED_BYTES = 512 << 20
call = partial(checked, "No NVIDIA driver that is new enough is installed.")


def _capacity(size: int) -> int:
    return max(4096, 1 << (size - 1).bit_length())


class Device:
    """Not for two threads at once. A thread calls `enter` before anything else."""

    def __init__(self) -> None:
        call(driver.cuInit, 0)
        handle = call(driver.cuDeviceGet, 0)
        attribute = driver.CUdevice_attribute
        major = call(driver.cuDeviceGetAttribute, attribute.CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR, handle)
        minor = call(driver.cuDeviceGetAttribute, attribute.CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR, handle)
        self.architecture: int = 10 * major + minor
        self.name: str = call(driver.cuDeviceGetName, 128, handle).partition(b"\0")[0].decode()
        self._context = call(driver.cuDevicePrimaryCtxRetain, handle)
        self.enter()
        self.stream = call(driver.cuStreamCreate, 0)
        self._buffers: dict[str, tuple[int, int]] = {}
        self._pinned: dict[int, int] = {}
        self._idle: deque[int] = deque()

    def enter(self) -> None:
        call(driver.cuCtxSetCurrent, self._context)

    def buffer(self, role: str, size: int) -> int:
        """Device memory that is kept for the next call, since allocation waits for the whole GPU."""
        if self._buffers.get(role, (0, -1))[1] < size:
            if role in self._buffers:
                call(driver.cuMemFree, self._buffers.pop(role)[0])
            self._buffers[role] = int(call(driver.cuMemAlloc, _capacity(size))), _capacity(size)
        return self._buffers[role][0]

    def pinned(self, *shape: int) -> NDArray[np.uint8]:
        """Host memory that the GPU can reach directly. Pinning takes milliseconds, so it is used again once dropped."""
        size = math.prod(shape)
        address = next((a for a in list(self._idle) if self._pinned[a] == _capacity(size)), None)
        if address is not None:
            self._idle.remove(address)
        else:
            while sum(self._pinned[a] for a in list(self._idle)) > _MAX_IDLE_PINNED_BYTES:
                del self._pinned[oldest := self._idle.popleft()]
                call(driver.cuMemFreeHost, oldest)
            address = int(call(driver.cuMemHostAlloc, _capacity(size), 0))
            self._pinned[address] = _capacity(size)
        memory: Any = (ctypes.c_uint8 * _capacity(size)).from_address(address)
        # This runs on whichever thread drops the last view, so it does no more than append.
        weakref.finalize(memory, self._idle.append, address)
        return np.frombuffer(memory, np.uint8, size).reshape(shape)

    def is_pinned(self, array: NDArray[Any]) -> bool:
        return array.flags.c_contiguous and array.ctypes.data in self._pinned
