"""Each way to install, in a new environment, with no checkout beside it. The native code is compiled once."""

import re
import shutil
import subprocess
import sys
import zipfile
from fractions import Fraction
from pathlib import Path

import pytest

from tests.support.photos import ADMIRAL
from tests.support.stack import environment, eventually, on_one_database, run_command
from tests.support.videos import scene, write_video
from tests.support.walkthrough import walk_through

ROOT = Path(__file__).parents[2]
# Taken now: while a stack runs, the environment names a proxy that no one may call, and pip needs its index.
FOR_PIP = environment()
# These act when they are imported, or run in another environment.
SCRIPTS = ("veilface_tools/__main__.py", "/env.py", "/models/export.py")
IMPORT_EACH = """
import importlib, sys
for module in sys.argv[1:]:
    try:
        importlib.import_module(module)
    except ModuleNotFoundError as error:
        print(error.name)
"""

pytestmark = pytest.mark.skipif("not config.getoption('--packaging')", reason="run with --packaging")


def run(*command, cwd=None, env=None):
    done = subprocess.run(command, capture_output=True, text=True, cwd=cwd, env=env or environment())
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def pip(python, *arguments, **settings):
    return run(sys.executable, "-m", "pip", "--python", python, *arguments, env=FOR_PIP | settings)


def install(python, *arguments, **settings):
    pip(python, "install", "--constraint", ROOT / "constraints.txt", *arguments, **settings)


@pytest.fixture
def python(tmp_path):
    """Of an empty environment."""
    run(sys.executable, "-m", "venv", "--without-pip", tmp_path / "venv")
    yield tmp_path / "venv/bin/python"
    shutil.rmtree(tmp_path / "venv")


def copy_of_the_source(copy):
    """Of the working tree, so that uncommitted changes are tested too."""
    for name in run("git", "ls-files", "--cached", "--others", "--exclude-standard", cwd=ROOT).splitlines():
        if (ROOT / name).exists():
            (copy / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(ROOT / name, copy / name)
    return copy


@pytest.fixture(scope="module")
def wheel(tmp_path_factory):
    """What `pip install git+URL` builds, and then installs as it would any wheel."""
    folder = tmp_path_factory.mktemp("wheel")
    source = copy_of_the_source(folder / "source")
    for arguments in (["init"], ["add", "."], ["-c", "user.name=test", "-c", "user.email=", "commit", "-m", "copy"]):
        run("git", *arguments, cwd=source)
    pip(sys.executable, "wheel", "--no-deps", "--wheel-dir", folder, f"git+{source.as_uri()}")
    shutil.rmtree(source)
    (built,) = folder.glob("veilface-*.whl")
    return built


@on_one_database
def test_the_client_alone_is_small_needs_no_compiler_and_walks_through(stack, python, tmp_path, tell):
    source = copy_of_the_source(tmp_path / "source")
    install(python, "--only-binary", ":all:", source / "packages/client", CC="false", CXX="false")
    shutil.rmtree(source)
    size = sum(path.stat().st_size for path in (tmp_path / "venv/lib").rglob("*") if path.is_file())
    tell(f"The client takes {size / 1e6:.1f} MB, with its dependencies and their bytecode.")
    assert size < 15e6
    walk_through(stack, tmp_path, ROOT / "docs/walkthrough.md", "python", python)


def test_the_wheel_holds_every_package_of_ours_and_asks_no_index_for_one(wheel):
    with zipfile.ZipFile(wheel) as opened:
        names = set(opened.namelist())
        (metadata,) = (opened.read(name).decode() for name in names if name.endswith(".dist-info/METADATA"))
    assert not re.search(r"(?im)^Requires-Dist: veilface", metadata)
    tracked = run("git", "ls-files", "lib", "packages", "services", "tools", cwd=ROOT).splitlines()
    ours = {found[1] for name in tracked if (found := re.search(r"/(veilface\w*/.*)", name)) and (ROOT / name).exists()}
    assert ours - names == set() != ours


def test_the_wheel_runs_the_demo_and_lacks_only_the_extras(wheel, python, tmp_path, model_dir):
    install(python, "--no-compile", wheel)
    command = [python.with_name("veilface")]
    done = run_command(tmp_path, "demo", "--model", "sface", command=command, VEILFACE_MODEL_DIR=model_dir / "sface")
    assert done.returncode == 0, done.stderr
    for line in ("match Eileen Collins", "Grace Hopper, never enrolled: no_match", ": purged"):
        assert line in done.stdout
    # Elsewhere, what is installed for the tests would hide a dependency that is not declared.
    with zipfile.ZipFile(wheel) as opened:
        files = [name for name in opened.namelist() if name.endswith(".py") and not name.endswith(SCRIPTS)]
    modules = [name.removesuffix(".py").removesuffix("/__init__").replace("/", ".") for name in files]
    assert set(run(python, "-c", IMPORT_EACH, *modules, cwd=tmp_path).split()) <= {"cuda", "ray"}


@on_one_database
def test_the_camera_sender_streams_with_only_what_its_page_installs(stack, wheel, python, tmp_path):
    engine = stack.new_engine(liveness="off")  # Its frames are a pasted portrait.
    (needed,) = re.findall(r"pip install (.*) && pip install --no-deps \.", (ROOT / "docs/cameras.md").read_text())
    install(python, "--no-compile", "--no-deps", "--no-index", wheel)
    run(python, "-c", "import veilface.camera, veilface.errors, veilface.files", cwd=tmp_path)
    install(python, "--no-compile", *needed.split())
    person, camera = stack.client.enroll(ADMIRAL, engines=[engine]), stack.client.add_camera(engine)
    (tmp_path / "door.key").write_text(camera.key)
    write_video(tmp_path / "door.mp4", [scene(ADMIRAL, size=(640, 480))] * 30, [Fraction(1, 10)] * 30)
    sending = ["door.mp4", "--key-file", "door.key", "--to", stack.camera_address]
    run(python, "-m", "veilface.camera", *sending, cwd=tmp_path)
    (decision,) = eventually(lambda: list(stack.client.audit_log(actor=camera.id, action="decision")))
    assert decision.person_id == person.id
