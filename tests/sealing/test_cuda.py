"""The CUDA back end without a GPU, and the few tests that only a real one is quick enough for."""

import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from tests.support.calls import refusal
from tests.support.photos import encoded
from tests.support.stack import eventually, running
from veilface.sealing.keys import SecretKey, streams
from veilface.sealing.schemes import RINGS
from veilface_gpucrypto.backends.cpu import CpuBackend

pytest.importorskip("cuda.bindings", reason="the `gpu` extra is not installed")

ROOT = Path(__file__).parents[2]

BATCH_SCRIPT = """
import ctypes, os
from veilface_gpucrypto import lattice
from veilface_gpucrypto.backends.choice import choose
from veilface.sealing.envelope import Envelope, Image
from veilface.sealing.keys import SecretKey
from veilface.sealing.schemes import RINGS, Scheme

backend, shim = choose("auto"), ctypes.CDLL("libcuda.so.1")
shim.shim_device_holds.restype = ctypes.c_bool
key, items = SecretKey(RINGS[Scheme.LATTICE], os.urandom(32)), [(Image.from_file(os.urandom(64)), b"")] * 5
held = lambda data: shim.shim_device_holds(data, ctypes.c_size_t(len(data)))
before = shim.shim_launches()
sealed = lattice.seal(backend, "0" * 32, key.public, items)
print(backend.description, shim.shim_launches() - before)
lattice.open_all(backend, key, [(Envelope.parse(data), b"") for data in sealed])
print(shim.shim_launches() - before, held(sealed[0][-64:]), held(items[0][0].data), held(key.factors.tobytes()[:64]))
"""


@pytest.fixture(scope="module")
def shim(tmp_path_factory):
    folder = tmp_path_factory.mktemp("shim")
    flags = ["-std=c++20", "-O2", "-Wall", "-Wextra", "-Wconversion", "-Wshadow", "-Werror", "-shared", "-fPIC"]
    flags += ["-fsanitize=undefined", "-fsanitize-undefined-trap-on-error", "-Wl,-soname,libcuda.so.1"]
    source = [f"-I{ROOT}/native/newhope", ROOT / "native/tests/cuda_shim/driver.cpp"]
    subprocess.run([os.environ.get("CXX", "c++"), *flags, *source, "-o", folder / "libcuda.so.1"], check=True)
    return folder


@pytest.fixture
def on_shim(shim):
    def run(*arguments, **variables):
        variables = os.environ | {"LD_LIBRARY_PATH": str(shim), "VEILFACE_TEST_REQUIRE_GPU": "1"} | variables
        done = subprocess.run([sys.executable, *arguments], env=variables, cwd=ROOT, capture_output=True, text=True)
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout

    return run


@pytest.mark.parametrize(("architecture", "start"), [(75, b"\x7fELF"), (90, b"\x7fELF"), (990, b"//")])
def test_the_kernels_compile(architecture, start):
    from veilface_gpucrypto.backends.cuda.compiler import compile_kernels

    image = compile_kernels(architecture)
    assert image.startswith(start)
    assert all(f"lattice_{name}".encode() in image for name in ("encrypt", "decrypt", "compare"))


def test_the_back_end_suite_passes_on_the_shim(on_shim):
    summary = on_shim("-m", "pytest", "-q", "-p", "no:cacheprovider", "tests/sealing/test_backends.py", "-k", "cuda")
    assert "passed" in summary
    assert "skipped" not in summary


def test_a_batch_is_one_launch_and_leaves_no_secret_on_the_device(on_shim):
    assert on_shim("-c", BATCH_SCRIPT).splitlines() == ["cuda, CPU shim 1", "3 True False False"]


def test_a_gpu_that_computes_wrongly_is_not_used(on_shim):
    script = "from veilface_gpucrypto.backends.choice import choose; print(choose('auto').description)"
    assert "No GPU is used: The GPU's results differ" in on_shim("-c", script, CUDA_SHIM_BROKEN="1")


@pytest.mark.slow
def test_the_service_seals_on_cuda_and_is_restarted_after_a_fault(shim, tmp_path):
    settings = {"VEILFACE_CRYPTO_BACKEND": "cuda", "LD_LIBRARY_PATH": shim, "CUDA_SHIM_FAULT_FILE": tmp_path / "fault"}
    with running(tmp_path / "data", **settings) as stack:
        image, first = encoded(Image.new("L", (9, 9)), "PNG"), stack.pid("gpu-crypto")
        envelope = stack.client.seal_image(image, "lattice")
        (tmp_path / "fault").touch()
        assert refusal(stack.http.post("/v1/images/open", content=envelope)) == (503, "unavailable")
        eventually(lambda: stack.pid("gpu-crypto") != first and stack.is_ready())
        assert stack.client.open_image(envelope) == image


@pytest.mark.parametrize("ring", RINGS.values(), ids=str)
def test_a_real_gpu_agrees_on_a_large_batch(cuda, ring, rng):
    key, counts = SecretKey(ring, rng.bytes(32)), [ring.polynomials(190 * 190 * 3)] * 32
    messages = rng.integers(256, size=(sum(counts), ring.message_bytes), dtype="u1")
    noise = streams([rng.bytes(32) for _ in counts], counts)
    ciphertexts = cuda.encrypt(key.public, messages, noise)
    assert np.array_equal(ciphertexts, CpuBackend("portable").encrypt(key.public, messages, noise))
    assert np.array_equal(cuda.decrypt(key, ciphertexts), messages)
    assert not cuda.compare(key.public, messages, noise, ciphertexts).any()
