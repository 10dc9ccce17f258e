"""Says what this machine lacks, before pip fails on it less clearly. It must itself run on an old Python."""

import importlib.util
import platform
import sys
import sysconfig
from collections.abc import Iterator
from pathlib import Path


def lacking() -> "Iterator[str]":
    version = f"{sys.version_info[0]}.{sys.version_info[1]}"
    if not (3, 11) <= sys.version_info[:2] <= (3, 14) or sysconfig.get_config_var("Py_GIL_DISABLED"):
        yield "Python 3.11 to 3.14, and not a free-threaded build. Name one: make PYTHON=python3.12 ..."
        return
    if platform.system() == "Linux":
        library, release = platform.libc_ver()
        if platform.machine() not in ("x86_64", "aarch64") or sys.maxsize < 2**32:
            yield "a 64-bit system on x86-64 or ARM, since its dependencies have wheels for no other."
        elif library != "glibc" or tuple(map(int, release.split(".")[:2])) < (2, 28):
            yield "glibc 2.28 or newer, since its dependencies have wheels for no other C library."
    if not importlib.util.find_spec("ensurepip"):
        yield f"Python's venv module. On Debian or Ubuntu: apt install python{version}-venv"
    if not Path(sysconfig.get_path("include"), "Python.h").exists():
        yield f"Python's headers. On Debian or Ubuntu: apt install python{version}-dev"


if __name__ == "__main__":
    sys.exit("\n".join(f"Veilface needs {need}" for need in lacking()) or 0)
