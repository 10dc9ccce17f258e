"""The cores, as they are checked, and Verilator's and Yosys's work on them, which is kept in .cache/hardware."""

import ctypes
import hashlib
import itertools
import json
import shutil
import subprocess
import tempfile
import weakref
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from veilface.errors import Explained

_HERE = Path(__file__).parent
_RTL, _HARNESS, _CACHE = _HERE / "rtl", _HERE / "harness", _HERE.parent / ".cache/hardware"
_PACKAGES = {"verilator": "verilator", "yosys": "yosys", "g++": "g++"}
_COMPILE = ["g++", "-std=c++20", "-fPIC"]
_WARNINGS = ["-Wall", "-Wextra", "-Wconversion", "-Wshadow", "-Werror"]
# The LUTs that each kind of cell takes on a 7-series part. Those that shift or store count too.
_LUTS = {f"LUT{inputs}": 1 for inputs in range(1, 7)} | {"INV": 1, "SRL16E": 1, "SRLC32E": 1, "RAM64X1S": 1}
_LUTS |= {"RAM32M": 4, "RAM64M": 4, "RAM64X1D": 2, "RAM128X1S": 2, "RAM128X1D": 4, "RAM256X1S": 4}
_seeds = itertools.count(1)
_WIRING = {"CARRY4", "MUXF7", "MUXF8"}


@dataclass(frozen=True)
class Core:
    top: str
    harness: str
    parameters: tuple[tuple[str, int], ...] = ()

    def __str__(self) -> str:
        return "-".join([self.top, *(str(value) for _, value in self.parameters)])


ASCON = {rounds: Core("ascon", "axi", (("ROUNDS", rounds),)) for rounds in (1, 2, 4, 8)}
RLWE = Core("rlwe", "axi")
MULTIPLIER = Core("integer_multiplier", "memories", (("DIGIT", 24), ("GROUP", 1024)))
# The paper's digits, with each product transformed back by itself.
UNSUMMED = Core("integer_multiplier", "memories", (("DIGIT", 28), ("GROUP", 1)))
ALL = (*ASCON.values(), RLWE, MULTIPLIER, UNSUMMED)


@dataclass(frozen=True)
class Cells:
    luts: int
    flip_flops: int
    dsps: int
    block_rams: float


class Simulation:
    """One instance of a core, fresh from its reset. `library` has its harness's functions, which take `handle`."""

    def __init__(self, core: Core, seed: int | None = None) -> None:
        """`seed` decides what its registers hold before the reset. By default, each instance has another."""
        self.library = ctypes.CDLL(str(_made(f"{core}.so", partial(_build, core))))
        self.library.create.restype = ctypes.c_void_p
        self.handle = ctypes.c_void_p(self.library.create(seed or next(_seeds)))
        weakref.finalize(self, self.library.destroy, self.handle)
        self.reset()

    def reset(self) -> None:
        self.library.reset(self.handle)


def require(*programs: str) -> None:
    if missing := [_PACKAGES[program] for program in programs if not shutil.which(program)]:
        raise Explained(f"This needs {' and '.join(missing)}. On Debian or Ubuntu: apt-get install {' '.join(missing)}")


def lint(core: Core) -> None:
    _verilate(core, "--lint-only")


def synthesise(core: Core) -> Cells:
    """For Xilinx's 7 series. A latch, or any other cell that this cannot count, is an error."""

    def make(folder: Path, out: Path) -> None:
        settings = " ".join(f"-chparam {name} {value}" for name, value in core.parameters)
        script = (
            f"read_verilog -sv -defer {' '.join(file.name for file in sorted(_RTL.glob('*.sv')))}; "
            f"hierarchy -top {core.top} {settings}; synth_xilinx -family xc7 -noiopad -noclkbuf -top {core.top}; "
            "flatten; check -assert; tee -q -o cells.json stat -json"
        )
        shutil.copytree(_RTL, folder, dirs_exist_ok=True)  # A script of Yosys's cannot name a path with a space.
        _run(["yosys", "-q", "-p", script], folder)
        (folder / "cells.json").replace(out)

    found = Counter[str](json.loads(_made(f"{core}.json", make).read_text())["design"]["num_cells_by_type"])
    luts = sum(found.pop(kind, 0) * size for kind, size in _LUTS.items())
    flip_flops = sum(found.pop(kind, 0) for kind in ("FDRE", "FDSE"))
    cells = Cells(luts, flip_flops, found.pop("DSP48E1", 0), found.pop("RAMB36E1", 0) + found.pop("RAMB18E1", 0) / 2)
    if others := found.keys() - _WIRING:
        raise Explained(f"Yosys mapped {core} to a latch, or to cells that are not counted: {', '.join(others)}.")
    return cells


def _build(core: Core, folder: Path, out: Path) -> None:
    root = Path(_run(["verilator", "--getenv", "VERILATOR_ROOT"]).strip()) / "include"
    compiler = [*_COMPILE, *(f"-isystem{path}" for path in (root, root / "vltstd", folder))]

    def together(sources: Sequence[Path], level: str) -> Callable[[Path, Path], None]:
        """As one unit, since Verilator's headers take longer to read than most of its files."""

        def make(scratch: Path, target: Path) -> None:
            (unit := scratch / "unit.cpp").write_text("".join(f'#include "{source}"\n' for source in sources))
            _run([*compiler, level, "-w", "-c", unit, "-o", target])

        return make

    runtime = _made("verilated.o", together([root / "verilated.cpp", root / "verilated_threads.cpp"], "-O0"))
    _verilate(core, "--cc", "--prefix", "Vcore", "--x-initial", "unique", "-O3", "--Mdir", folder)
    level = "-O3" if core.top == MULTIPLIER.top else "-O1"  # Only its runs take longer than its compiling.
    together(sorted(folder.glob("Vcore*.cpp")), level)(folder, model := folder / "model.o")
    _run([*compiler, "-O1", *_WARNINGS, "-shared", _HARNESS / f"{core.harness}.cpp", model, runtime, "-o", out])


def _verilate(core: Core, *options: str | Path) -> None:
    settings = [f"-G{name}={value}" for name, value in core.parameters]
    _run(["verilator", "-Wall", *options, *settings, "-y", ".", f"{core.top}.sv"], _RTL)


def _made(name: str, make: Callable[[Path, Path], None]) -> Path:
    """`make` is given an empty folder and a file to write, unless that has been made from these same sources."""
    sources = [Path(__file__), *sorted(_RTL.iterdir()), *sorted(_HARNESS.iterdir())]
    digest = hashlib.sha256(b"".join(source.read_bytes() for source in sources)).hexdigest()[:12]
    if not (path := _CACHE / digest / name).exists():
        path.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=path.parent) as folder:
            make(Path(folder), made := Path(folder, "made"))
            made.replace(path)
    return path


def _run(command: Sequence[str | Path], folder: Path | None = None) -> str:
    require(str(command[0]))
    done = subprocess.run(command, cwd=folder, capture_output=True, text=True, check=False)
    if done.returncode:
        raise Explained(f"{command[0]} failed:\n{done.stdout}{done.stderr}")
    return done.stdout
