"""Sealing one 190 by 190 colour face, on each back end, from bytes in host memory to bytes in host memory."""

import os
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np
from pydantic import BaseModel

from veilface.errors import Explained
from veilface.runtime.cores import cores
from veilface.sealing import hybrid
from veilface.sealing.envelope import Envelope, Image, Layout
from veilface.sealing.keys import SEED_BYTES, SecretKey, streams
from veilface.sealing.schemes import RINGS, Ring
from veilface_gpucrypto import lattice
from veilface_gpucrypto.backends import Backend, cpu
from veilface_gpucrypto.backends.choice import choose
from veilface_gpucrypto.backends.cpu import CpuBackend
from veilface_gpucrypto.backends.cuda import CudaError
from veilface_tools.bench import machine
from veilface_tools.bench.timing import Steps, in_turns

FACE = Layout(190, 190, 3)
_PAPER_SETS = {"paper1024": Ring(1024, 16), "paper2048": Ring(2048, 16)}
SETS = {scheme.label: ring for scheme, ring in RINGS.items()} | _PAPER_SETS
_GPU_BATCH = 32
_KEY_ID = "0" * 32


class Published(BaseModel):
    hardware: str
    n: int
    encrypt_ms: float
    decrypt_ms: float


# Duong-Ngoc, Nguyen Tan and Lee (2020), with k = 16 and no check.
PAPER = [
    Published(hardware="Core i9", n=1024, encrypt_ms=95, decrypt_ms=58),
    Published(hardware="Core i9", n=2048, encrypt_ms=112, decrypt_ms=64),
    Published(hardware="RTX 2080 Ti", n=1024, encrypt_ms=1.5, decrypt_ms=0.7),
    Published(hardware="RTX 2080 Ti", n=2048, encrypt_ms=1.8, decrypt_ms=0.9),
]


class Run(BaseModel):
    """Median milliseconds for each face. No envelope can name the paper's sets, so they have no seal or open."""

    set: str
    n: int
    k: int
    backend: str
    threads: int | None
    faces: int
    encrypt_ms: float
    decrypt_ms: float
    seal_ms: float | None = None
    open_ms: float | None = None
    times_portable: float = 0


class Report(machine.Report):
    gpu: str
    runs: list[Run]
    hybrid_seal_ms: float
    hybrid_open_ms: float
    paper: list[Published] = PAPER


@dataclass(frozen=True)
class _Setup:
    backend: Backend
    threads: int | None
    faces: int = 1


def measure(repeats: int, report: Callable[[str], None]) -> Report:
    counts = sorted({1, min(2, cores()), cores()})
    setups = [_Setup(CpuBackend(name, count), count) for name in reversed(cpu.supported()) for count in counts]
    try:
        gpu = choose("cuda")
        setups += [_Setup(gpu, None), _Setup(gpu, None, _GPU_BATCH)]
        about_gpu = gpu.description
    except CudaError as error:
        about_gpu = str(error.__cause__)
    face = Image(FACE, os.urandom(FACE.length))  # The time does not depend on the pixels.
    runs = []
    for name, ring in SETS.items():
        report(f"Timing {name}")
        key = SecretKey(ring, os.urandom(SEED_BYTES))
        timings = in_turns([_steps(setup, key, face) for setup in setups], repeats)
        portable = timings[0]["encrypt_ms"] + timings[0]["decrypt_ms"]
        for setup, whole in zip(setups, timings, strict=True):
            each = {step: milliseconds / setup.faces for step, milliseconds in whole.items()}
            about = {"backend": setup.backend.name, "threads": setup.threads, "faces": setup.faces}
            speed = {"times_portable": portable / (each["encrypt_ms"] + each["decrypt_ms"])}
            runs.append(Run.model_validate({"set": name, "n": ring.n, "k": ring.k} | about | each | speed))
    (timed,) = in_turns([_hybrid_steps(face)], repeats)
    return Report(gpu=about_gpu, runs=runs, hybrid_seal_ms=timed["seal"], hybrid_open_ms=timed["open"])


def _steps(setup: _Setup, key: SecretKey, face: Image) -> Steps:
    backend, ring = setup.backend, key.public.ring
    count = ring.polynomials(FACE.length)
    messages = np.resize(np.frombuffer(face.data, np.uint8), (setup.faces * count, ring.message_bytes))

    def encrypt() -> np.ndarray:
        noise = streams([os.urandom(SEED_BYTES) for _ in range(setup.faces)], [count] * setup.faces)
        return backend.encrypt(key.public, messages, noise)

    ciphertexts = encrypt()
    # A few wrong bytes are the paper's own failure rate at n = 2048.
    _expect(np.count_nonzero(backend.decrypt(key, ciphertexts) != messages) <= 2 * (ring not in RINGS.values()))
    steps: Steps = {"encrypt_ms": encrypt, "decrypt_ms": lambda: backend.decrypt(key, ciphertexts)}
    if ring in RINGS.values():
        items = [(face, b"")] * setup.faces
        sealed = lattice.seal(backend, _KEY_ID, key.public, items)
        steps["seal_ms"] = lambda: lattice.seal(backend, _KEY_ID, key.public, items)
        steps["open_ms"] = lambda: lattice.open_all(backend, key, [(Envelope.parse(data), b"") for data in sealed])
        _expect(steps["open_ms"]() == [face] * setup.faces)
    return steps


def _hybrid_steps(face: Image) -> Steps:
    public, secret = hybrid.generate()
    sealed = hybrid.seal(_KEY_ID, public, face, b"")

    def open_it() -> Image:
        return hybrid.unseal(Envelope.parse(sealed), b"", partial(hybrid.decapsulate, secret))

    _expect(open_it() == face)
    return {"seal": lambda: hybrid.seal(_KEY_ID, public, face, b""), "open": open_it}


def _expect(right: bool | np.bool_) -> None:
    if not right:
        raise Explained("An image did not come back as it went in, so its time means nothing.")
