"""Lint, simulate and synthesise every core, and print their cycles and cells beside the papers'."""

import os
import random
import subprocess
import sys
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import astuple
from pathlib import Path

import numpy as np

from hardware import cores, integer_scheme, multiplier, rlwe
from hardware.ascon import Ascon
from hardware.cores import Core
from veilface import _ascon
from veilface.errors import Explained
from veilface.runtime.cores import cores as processor_cores
from veilface.sealing.keys import SecretKey, streams
from veilface_tools.cli.output import say, table, warn

# A core, what it did, its cycles, how they were got, and the paper's figure.
Row = tuple[Core, str, str, str, str]
_FRAME_BYTES = 24_000  # The Ascon paper's JPEG.
_BLOCKS = 8


def main() -> None:
    cores.require("verilator", "yosys", "g++")
    if not Path(os.environ.get("VEILFACE_TEST_DATA", ""), "kat/ascon-aead128.txt").exists():
        warn("VEILFACE_TEST_DATA has no kat/ascon-aead128.txt, so Ascon is held only to Veilface's own software.")
    warn("Linting")
    for core in cores.ALL:
        cores.lint(core)
    tests = [sys.executable, "-m", "pytest", "--thorough", "--quiet", "--numprocesses=auto", "tests/hardware"]
    warn("Simulating and synthesising, which takes some minutes")
    if subprocess.run(tests, cwd=Path(__file__).parents[1], check=False).returncode:
        raise Explained("A core failed its tests.")
    with ThreadPoolExecutor(processor_cores()) as pool:
        jobs = [pool.submit(list, rows) for rows in (_multiplier(), _ascon_rows(), _ring_lwe())]
        cells = dict(zip(cores.ALL, pool.map(cores.synthesise, cores.ALL), strict=True))
    lines, before = [], None
    for core, *figures, paper in (row for job in (*jobs[1:], jobs[0]) for row in job.result()):
        counts = [f"{count:,g}" for count in astuple(cells[core])] if core != before else [""] * 4
        lines.append([str(core) if core != before else "", *figures, *counts, paper])
        before = core
    table(["core", "job", "cycles", "from", "LUTs", "flip-flops", "DSPs", "block RAMs", "the paper"], lines)
    say("No core has met a board or a timing analysis, so there is no frequency.")


def _ascon_rows() -> Iterator[Row]:
    key, nonce, frame = os.urandom(16), os.urandom(16), os.urandom(_FRAME_BYTES)
    for rounds, core in cores.ASCON.items():
        simulated = Ascon(rounds)
        _require(simulated.seal(key, nonce, b"head", frame) == _ascon.seal(key, nonce, b"head", frame))
        paper = "488 MB/s with 3 rounds" if rounds == 4 else ""
        yield core, f"seal {_FRAME_BYTES:,} bytes", f"{simulated.cycles:,}", "simulation", paper


def _ring_lwe() -> Iterator[Row]:
    core, key = rlwe.Rlwe(), SecretKey(rlwe.RING, os.urandom(32))
    messages = np.frombuffer(os.urandom(_BLOCKS * 64), np.uint8).reshape(_BLOCKS, 64)
    core.exchange(np.concatenate([rlwe.public_key(key.public), rlwe.secret_key(key)]), 0)
    encrypting = rlwe.encryptions(messages, rlwe.noise(streams([os.urandom(32)], [_BLOCKS])))
    encrypted = core.exchange(encrypting, _BLOCKS)
    decrypting = rlwe.frames(rlwe.Job.DECRYPT, rlwe.ciphertexts_in(encrypted))
    decrypted = core.exchange(decrypting, _BLOCKS)
    _require(np.array_equal(rlwe.messages_in(decrypted), messages))
    for job, sent, received, paper in (
        ("encrypt", encrypting, encrypted, "242; 61,258 LUTs"),
        ("decrypt", decrypting, decrypted, "235"),
    ):
        ends = received["cycle"][received["last"] == 1]
        yield cores.RLWE, f"{job} each block", str(np.diff(ends).max()), "simulation", paper
        yield cores.RLWE, f"{job}, latency", str(ends[0] - sent["cycle"][0] + 1), "simulation", ""


def _multiplier() -> Iterator[Row]:
    bits = random.SystemRandom().getrandbits
    for core, simulated in ((cores.MULTIPLIER, ("Toy", "Small")), (cores.UNSUMMED, ("Toy",))):
        for name, sizes in integer_scheme.SETS.items():
            count = multiplier.cycles(core, multiplier.encryption_shape(core, sizes))
            if name in simulated:
                (_, key), coins = integer_scheme.generate(sizes, bits), integer_scheme.draw(sizes, bits)
                running = multiplier.Multiplier(core)
                _require(running.encrypt(key, 1, coins) == integer_scheme.encrypt(key, 1, coins))
                count = running.cycles
            yield core, f"encrypt, {name}", f"{count:,}", "simulation" if name in simulated else "formula", ""


def _require(is_right: bool) -> None:
    if not is_right:
        raise Explained("A core gave a wrong answer, so its cycles mean nothing.")


if __name__ == "__main__":
    try:
        main()
    except Explained as error:
        sys.exit(str(error))
