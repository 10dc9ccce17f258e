"""What is asked of the machine before installing, and how many of its cores are then used."""

import os
import runpy
import subprocess
import sys
import tomllib
from pathlib import Path
from unittest.mock import patch

import pytest
from packaging.requirements import Requirement
from packaging.specifiers import SpecifierSet

from veilface.he import seal

ROOT = Path(__file__).parents[2]
PROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
lacking = runpy.run_path(ROOT / "deploy/prerequisites.py")["lacking"]
COUNTS = "import cv2; from veilface.runtime.cores import cores; print(cores(), cv2.getNumThreads())"
# As a container with a limit of one core sees it.
LIMITED = 'mount -t tmpfs none /sys/fs/cgroup && echo 100000 100000 > /sys/fs/cgroup/cpu.max && exec "$@"'


@pytest.mark.parametrize("minor", range(10, 16))
def test_make_and_pip_take_the_same_pythons(minor):
    with patch("sys.version_info", (3, minor, 0)):
        is_refused = any("3.11 to 3.14" in need for need in lacking())
    assert is_refused == (f"3.{minor}.0" not in SpecifierSet(PROJECT["requires-python"])) == (minor in (10, 15))


@pytest.mark.parametrize(
    ("asked", "answer", "words"),
    [
        ("platform.machine", "armv7l", "64-bit"),
        ("platform.libc_ver", ("musl", "1"), "glibc 2.28"),
        ("platform.libc_ver", ("glibc", "2.17"), "glibc 2.28"),
        ("importlib.util.find_spec", None, "-venv"),
        ("sysconfig.get_path", "/nonexistent", "-dev"),
    ],
)
def test_what_a_machine_lacks_is_named(asked, answer, words):
    with patch(asked, return_value=answer):
        (need,) = lacking()
    assert words in need


def test_atheris_is_asked_for_only_where_it_has_wheels():
    (marker,) = (
        each.marker for each in map(Requirement, PROJECT["optional-dependencies"]["test"]) if each.name == "atheris"
    )
    machines = [(version, machine) for version in ("3.11", "3.13", "3.14") for machine in ("x86_64", "aarch64")]
    wanted = [(v, m) for v, m in machines if marker.evaluate({"python_version": v, "platform_machine": m})]
    assert wanted == [("3.11", "x86_64"), ("3.13", "x86_64")]


@pytest.mark.parametrize("limit", ["affinity", "quota"])
def test_threads_keep_to_the_cores_that_the_process_may_use(limit):
    within = {
        "affinity": ["taskset", "--cpu-list", str(min(os.sched_getaffinity(0)))],
        "quota": ["unshare", "--map-root-user", "--mount", "sh", "-c", LIMITED, "sh"],
    }[limit]
    if subprocess.run([*within, "true"], capture_output=True).returncode:
        pytest.skip(f"this system does not let a test set its own {limit}")
    assert subprocess.check_output([*within, sys.executable, "-c", COUNTS], text=True) == "1 1\n"


def test_keys_cross_in_memory_on_a_python_without_memfd_create(monkeypatch):
    monkeypatch.delattr(os, "memfd_create", raising=False)
    with seal._memory_file() as (file, path):
        assert str(Path(path).readlink()).startswith("/memfd:")
        assert not os.get_inheritable(file.fileno())


def test_nothing_counts_the_machine_s_cores_for_itself():
    sources = [file for folder in ("lib", "services", "tools") for file in (ROOT / folder).rglob("*.py")]
    counting = [file.name for file in sources if any(w in file.read_text() for w in ("cpu_count", "getaffinity"))]
    assert counting == ["cores.py"]
