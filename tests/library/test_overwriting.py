"""No command destroys a file that it did not make, unless it is told to."""

import json
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from typer.testing import CliRunner

from tests.library.test_calibration import crowd
from tests.support.build_models import publishers_files
from veilface.client import Client
from veilface.errors import Explained
from veilface.files import replacing, write_private
from veilface.models.manifest import EMBEDDER, FILE_NAME, ModelFolder, building
from veilface_tools.cli import app

ROOT = Path(__file__).parents[2]


@pytest.fixture(autouse=True)
def here(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("VEILFACE_API_KEY", "key")
    monkeypatch.setattr(Client, "_send", lambda *_: pytest.fail("It was not refused before it began."))


def veilface(*arguments):
    return CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False)


def contents(folder):
    return {path.name: path.read_bytes() for path in Path(folder).iterdir()}


def test_writers_have_private_files_of_their_own_and_spare_a_neighbour(tmp_path):
    (tmp_path / "clip.mov.partial").write_bytes(b"mine")
    with replacing(tmp_path / "clip.mov") as one, replacing(tmp_path / "clip.mov") as other:
        assert {(p.parent, p.suffix, p.stat().st_mode & 0o777) for p in (one, other)} == {(tmp_path, ".partial", 0o600)}
        one.write_bytes(b"last")
        other.write_bytes(b"first")
    assert contents(tmp_path) == {"clip.mov.partial": b"mine", "clip.mov": b"last"}


def test_the_longest_name_can_be_written(tmp_path):
    write_private(path := tmp_path / ("\U0001f600" * 63), b"new")
    assert contents(tmp_path) == {path.name: b"new"}


@pytest.mark.parametrize("has_hard_links", [True, False])
def test_a_file_that_appears_during_the_work_is_kept(tmp_path, monkeypatch, has_hard_links):
    def refuse(*_):
        raise PermissionError

    def seal_slowly(*_):
        Path("late").write_bytes(b"theirs")
        return b"sealed"

    if not has_hard_links:
        monkeypatch.setattr("os.link", refuse)
    monkeypatch.setattr(Client, "seal_image", seal_slowly)
    Path("in.jpg").write_bytes(b"photo")
    with pytest.raises(Explained, match="late exists"):
        veilface("image", "seal", "in.jpg", "late")
    veilface("image", "seal", "in.jpg", "out")
    assert contents(tmp_path) == {"in.jpg": b"photo", "late": b"theirs", "out": b"sealed"}


@pytest.mark.parametrize("command", ["image seal", "image open", "image analyze", "video seal", "video open"])
def test_in_is_never_out_under_any_name(command):
    Path("in.mov").write_bytes(b"mine")
    Path("hard.mov").hardlink_to("in.mov")
    Path("soft.mov").symlink_to("in.mov")
    for names in ("in.mov in.mov", "in.mov hard.mov", "in.mov soft.mov", "soft.mov in.mov"):
        for force in ("", "--force"):
            with pytest.raises(Explained, match="same file"):
                veilface(*f"{command} {names} {force}".split())
    assert contents(".") == dict.fromkeys(("in.mov", "hard.mov", "soft.mov"), b"mine")


@pytest.mark.parametrize("command", ["image seal in", "video open in", "audit export", "people export someone"])
def test_a_link_to_a_disk_that_is_not_mounted_is_kept(command):
    Path("out.mov").symlink_to("unmounted/out.mov")
    with pytest.raises(Explained, match="--force"):
        veilface(*command.split(), "out.mov")
    assert Path("out.mov").is_symlink()


@pytest.mark.parametrize("name", ["report.json", "curves.png"])
def test_calibrate_replaces_a_report_only_when_forced_and_not_through_a_link(model_dir, name, rng, monkeypatch):
    monkeypatch.setattr("veilface_tools.calibration.faces.embed_all", lambda *_: (crowd(rng, 60), {}))
    write_private(Path("photos", "Grace", "1.jpg"), b"photo")
    write_private(earlier := Path("calibration", name), b"earlier")
    Path("kept").hardlink_to(earlier)
    command = ("calibrate", "photos", "--model-dir", model_dir / "sface", "--dry-run")
    with pytest.raises(Explained, match=f"{name} exists.*--force"):
        veilface(*command)
    assert contents("calibration") == {name: b"earlier"}
    veilface(*command, "--force")
    written = contents("calibration")
    assert (json.loads(written["report.json"])["people"], written["curves.png"][1:4]) == (60, b"PNG")
    assert Path("kept").read_bytes() == b"earlier"


def test_a_pull_replaces_ones_own_network_only_when_forced(model_dir):
    write_private(Path("own", EMBEDDER), b"trained for a month")
    command = ("models", "pull", "sface", "--out", "own", "--from", publishers_files(model_dir))
    with pytest.raises(Explained, match="--force"):
        veilface(*command)
    assert contents("own") == {EMBEDDER: b"trained for a month"}
    veilface(*command, "--force")
    assert ModelFolder(Path("own")).manifest.id == "sface"


def test_what_is_put_in_a_models_folder_during_a_pull_is_kept(tmp_path):
    with pytest.raises(Explained, match="other files"), building(tmp_path / "model"):
        write_private(tmp_path / "model" / "notes.txt", b"mine")
    assert contents("model") == {"notes.txt": b"mine"}


def test_a_rewritten_manifest_spares_a_neighbour_and_stays_readable_to_the_services(model_dir, tmp_path):
    (manifest := Path(shutil.copy(model_dir / "sface" / FILE_NAME, tmp_path))).chmod(0o644)
    (neighbour := tmp_path / f".{FILE_NAME}.partial").write_bytes(b"mine")
    ModelFolder(tmp_path).rewrite(calibration=None)
    assert (neighbour.read_bytes(), manifest.stat().st_mode & 0o777) == (b"mine", 0o644)
    assert ModelFolder(tmp_path).manifest.calibration is None


def test_the_scripts_keep_earlier_results_and_a_link(tmp_path):
    (tmp_path / "round-trip.json").write_bytes(b"earlier")
    (tmp_path / "vendor.key").symlink_to("unmounted/vendor.key")
    for arguments, complaint in (
        (["loadtests.run", "--scenarios", "--sizes", "--out", tmp_path], "not empty"),
        (["examples.vendor", "keygen", tmp_path / "vendor.key"], "exists"),
    ):
        ran = subprocess.run([sys.executable, "-m", *arguments], cwd=ROOT, capture_output=True, text=True)
        assert (ran.returncode, complaint in ran.stderr, "Traceback" in ran.stderr) == (1, True, False)
    assert (tmp_path / "vendor.key").is_symlink()
