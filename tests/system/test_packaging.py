"""An installed copy works with no checkout beside it."""

import json
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from tests.support.photos import ASTRONAUT
from tests.support.stack import running
from veilface.faces.samples import altered

ROOT = Path(__file__).parents[2]


def run(*command, **options):
    return subprocess.run(command, check=True, capture_output=True, text=True, **options).stdout


@pytest.fixture
def source(request, tmp_path):
    """A repository of the working tree, so that uncommitted changes are tested too."""
    if not request.config.getoption("--packaging"):
        pytest.skip("building the package takes minutes: run with --packaging")
    copy = tmp_path / "source"
    for name in run("git", "ls-files", "--cached", "--others", "--exclude-standard", cwd=ROOT).splitlines():
        if (ROOT / name).exists():
            (copy / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(ROOT / name, copy / name)
    for arguments in (["init"], ["add", "."], ["-c", "user.name=test", "-c", "user.email=", "commit", "-m", "copy"]):
        run("git", *arguments, cwd=copy)
    return copy


def test_a_wheel_built_from_a_git_url_enrols_and_identifies(source, tmp_path, model_dir):
    run(sys.executable, "-m", "venv", tmp_path / "venv")
    pip = tmp_path / "venv/bin/pip"
    run(pip, "wheel", "--no-deps", "--wheel-dir", tmp_path, f"git+{source.as_uri()}")
    (target,) = tmp_path.glob("veilface-*.whl")
    run(pip, "install", "--no-compile", "--constraint", ROOT / "constraints.txt", target)
    shutil.rmtree(source)
    (tmp_path / "first.png").write_bytes(ASTRONAUT)
    (tmp_path / "second.jpg").write_bytes(altered(ASTRONAUT))
    with running(tmp_path / "data", [tmp_path / "venv/bin/veilface"], VEILFACE_MODEL_DIR=model_dir) as stack:
        assert stack.run("engines", "create", "office").returncode == 0
        person = json.loads(stack.run("enroll", "first.png", "--engine", "office", "--json").stdout)["id"]
        assert person in stack.run("identify", "second.jpg", "--engine", "office").stdout
    shutil.rmtree(tmp_path / "venv")
