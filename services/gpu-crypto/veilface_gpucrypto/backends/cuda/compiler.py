"""The kernels are compiled at start, for the GPU that is there, so a wheel needs no CUDA toolkit to build."""

from functools import partial
from typing import Any

from cuda.bindings import nvrtc

from veilface._newhope import CUDA_SOURCES
from veilface_gpucrypto.backends.cuda import CudaError, checked

_MAIN = "kernels.cu"
_call = partial(checked, "NVRTC cannot be loaded. Install Veilface's `gpu` extra.")


def compile_kernels(architecture: int) -> bytes:
    """For compute capability 9.0, say 90. Gives machine code, or PTX for a GPU newer than this NVRTC."""
    known = [candidate for candidate in _call(nvrtc.nvrtcGetSupportedArchs) if candidate <= architecture]
    if not known:
        raise CudaError(f"NVRTC no longer compiles for sm_{architecture}.")
    exact = architecture in known
    headers = {name.encode(): text.encode() for name, text in CUDA_SOURCES.items() if name != _MAIN}
    source = CUDA_SOURCES[_MAIN].encode()
    program = _call(
        nvrtc.nvrtcCreateProgram, source, _MAIN.encode(), len(headers), list(headers.values()), list(headers)
    )
    target = f"--gpu-architecture={'sm' if exact else 'compute'}_{max(known)}".encode()
    options = [target, b"--std=c++20", b"--device-as-default-execution-space"]
    try:
        (status,) = nvrtc.nvrtcCompileProgram(program, len(options), options)
        log = _read(program, nvrtc.nvrtcGetProgramLogSize, nvrtc.nvrtcGetProgramLog).decode().strip("\0 \n")
        if status != nvrtc.nvrtcResult.NVRTC_SUCCESS:
            raise CudaError(f"The kernels do not compile: {log}")
        if exact:
            return _read(program, nvrtc.nvrtcGetCUBINSize, nvrtc.nvrtcGetCUBIN)
        return _read(program, nvrtc.nvrtcGetPTXSize, nvrtc.nvrtcGetPTX)
    finally:
        nvrtc.nvrtcDestroyProgram(program)


def _read(program: Any, size: Any, content: Any) -> bytes:
    buffer = bytearray(_call(size, program))
    _call(content, program, buffer)
    return bytes(buffer)
