"""Getting, adding and calibrating models, with the commands run in this process."""

import json
import shutil
import zipfile

import pytest

from tests.support.build_models import publishers_files
from tests.support.installing import install, veilface
from tests.support.models import ON_LFW
from tests.support.servers import free_port
from veilface.errors import Explained
from veilface.faces.trial import tried
from veilface.models import catalogue
from veilface.models.catalogue import FACENET, PUBLISHED, YUNET
from veilface.models.manifest import FILE_NAME, ModelFolder, Normalisation, are_comparable, file_hash
from veilface.models.tables import SHIPPED
from veilface_tools.models import sources

SFACE_FILE, BUFFALO_FILE = (PUBLISHED[model].weights.name for model in ("sface", "buffalo-s"))

pytestmark = pytest.mark.usefixtures("hub")


@pytest.fixture
def files(model_dir):
    return publishers_files(model_dir)


def left_at_home():
    return sorted(path.name for path in catalogue.home().glob("*"))


def test_a_pull_rides_out_an_interruption_and_goes_on_with_the_model_that_it_can_get(hub, model_dir):
    hub.faults = ["cut"]
    assert "Going on without facenet-casia" in veilface("models", "pull").stderr
    assert hub.asked[-1] == f"/opencv/face_detection_yunet/resolve/main/{YUNET.name}"
    without_liveness = ModelFolder(model_dir / "sface").manifest.model_copy(update={"liveness": None})
    assert catalogue.installed(None)["sface"].manifest == without_liveness
    assert "already" in veilface("models", "pull", "sface").stdout
    assert (left_at_home(), len(hub.asked)) == (["sface"], 3)


@pytest.mark.parametrize(
    ("faults", "cause"),
    [
        (["cut"] * 2, "interrupted"),
        ([404] * 2, "answered 404"),
        ([None, "altered"], YUNET.sha256),
        (None, "not answer"),
    ],
)
def test_a_failed_pull_names_its_cause_and_leaves_the_installed_model(hub, model_dir, monkeypatch, faults, cause):
    before = install(model_dir, "sface").manifest
    hub.faults = faults
    if faults is None:
        monkeypatch.setenv("HF_ENDPOINT", f"http://user:secret@127.0.0.1:{free_port()}")
    with pytest.raises(Explained, match=cause) as caught:
        veilface("models", "pull", "sface", "--force")
    assert "secret" not in str(caught.value)
    assert (left_at_home(), tried(catalogue.installed(None)["sface"]).manifest) == (["sface"], before)


def test_a_terminal_gets_a_progress_bar(tmp_path, capsys, monkeypatch):
    monkeypatch.setattr("sys.stderr.isatty", lambda: True)
    sources.obtain(YUNET, None, tmp_path)
    assert "100%" in capsys.readouterr().err


def test_research_weights_need_their_licence_accepted_and_come_from_a_folder_with_their_zip(hub, files, tmp_path):
    with pytest.raises(Explained, match="--accept-licence"):
        veilface("models", "pull", "buffalo-s")
    pull = ["models", "pull", "buffalo-s", "--accept-licence", "--from", tmp_path]
    with pytest.raises(Explained, match=r"has no w600k_mbf\.onnx or buffalo_sc\.zip"):
        veilface(*pull)
    (tmp_path / "buffalo_sc.zip").write_bytes(b"PK")
    with pytest.raises(Explained, match="damaged"):
        veilface(*pull)
    with zipfile.ZipFile(tmp_path / "buffalo_sc.zip", "w") as archive:
        archive.write(files / BUFFALO_FILE, f"buffalo_sc/{BUFFALO_FILE}")
    shutil.copy(files / YUNET.name, tmp_path)
    veilface(*pull)
    assert (catalogue.installed(None)["buffalo-s"].manifest.dimension, hub.asked) == (512, [])


def test_a_mismatch_shows_both_hashes_and_only_a_second_hand_one_can_be_overruled(tmp_path):
    (weights := tmp_path / "weights.pt").write_bytes(b"other")
    pinned, found = PUBLISHED[FACENET].weights, file_hash(weights)
    with pytest.raises(Explained, match=f"(?s){pinned.sha256}.*{found}.*--accept-hash {found}"):
        veilface("models", "pull", "--weights", weights)
    assert sources.obtain(pinned, weights, tmp_path, [found]) == weights
    with pytest.raises(Explained, match="another mirror"):
        sources.obtain(YUNET, weights, tmp_path, [found])


def test_a_pull_never_replaces_other_files(tmp_path):
    (tmp_path / "thesis.txt").touch()
    with pytest.raises(Explained, match="other files"):
        veilface("models", "pull", "sface", "--out", tmp_path)


@pytest.mark.parametrize(
    ("file", "right", "wrong"), [(SFACE_FILE, "sface", "arcface"), (BUFFALO_FILE, "arcface", "sface")]
)
def test_a_model_is_added_only_as_its_own_kind(model_dir, files, file, right, wrong):
    install(model_dir, "sface" if right == "sface" else FACENET)
    with pytest.raises(Explained, match=f"cannot tell people apart.*--kind {wrong}"):
        veilface("models", "add", files / file, "--id", "own", "--kind", wrong)
    assert len(left_at_home()) == 1
    assert "need a threshold" in veilface("models", "add", files / file, "--id", "own", "--kind", right).stdout
    assert list(catalogue.installed(None))[1] == "own"


def test_a_file_that_is_no_embedder_is_not_added(model_dir):
    folder = install(model_dir, "sface").path
    for file, cause in ((model_dir / FACENET / "embedder.onnx", "1, 3, 112, 112"), (folder / FILE_NAME, "not an ONNX")):
        with pytest.raises(Explained, match=cause):
            veilface("models", "add", file, "--id", "bad", "--kind", "sface")


def test_a_changed_network_a_wrong_normalisation_or_a_newer_manifest_is_refused(model_dir):
    folder = install(model_dir, "sface")
    assert list(catalogue.installed(None)) == list(catalogue.installed(folder.path)) == ["sface"]
    folder.rewrite(normalisation=Normalisation(mean=127.5, scale=128))
    with pytest.raises(Explained, match="cannot tell people apart"):
        tried(folder)
    (folder.path / "yunet.onnx").write_bytes(b"\0")
    with pytest.raises(Explained, match="hash"):
        tried(folder)
    (folder.path / FILE_NAME).write_text(json.dumps(folder.manifest.model_dump() | {"version": 3}))
    with pytest.raises(Explained, match="version"):
        ModelFolder(folder.path)


def test_fingerprints_follow_files_and_preprocessing_and_outlast_another_export(model_dir, tmp_path):
    ours = ModelFolder(model_dir / FACENET).manifest
    (tmp_path / "embedder.onnx").write_bytes(b"rounded otherwise")
    again = ModelFolder.create(tmp_path, ours.origin.sources, **ours.model_dump(exclude={"files", "origin"})).manifest
    assert are_comparable(ours.fingerprints, again.fingerprints)
    changes = {
        "files": again.files,
        "crop": ours.crop.model_copy(update={"margin": 0.2}),
        "normalisation": ours.normalisation.model_copy(update={"channels": "bgr"}),
        "detector": "yunet",
    }
    for name, value in changes.items():
        assert not are_comparable(ours.fingerprints, ours.model_copy(update={name: value}).fingerprints)
    assert ours.model_copy(update={"calibration": None}).fingerprints == ours.fingerprints
    # Stored engines hold these.
    assert again.model_copy(update={"origin": None}).fingerprints[0][:16] == "7608f85f6d691ef5"


def test_a_manifest_of_version_1_opens_with_the_corrected_table(model_dir):
    folder = install(model_dir, FACENET)
    kept = folder.manifest.model_dump(include={"id", "dimension", "crop", "normalisation", "files", "licence"})
    (folder.path / FILE_NAME).write_text(json.dumps(kept | {"version": 1, "calibration": ON_LFW.model_dump()}))
    manifest = tried(ModelFolder(folder.path)).manifest
    assert (manifest.detector, manifest.calibration) == ("mtcnn", SHIPPED[FACENET])
    assert are_comparable(manifest.fingerprints, folder.manifest.fingerprints)


def test_calibrate_loosens_only_when_told_to_and_keeps_the_old_table(model_dir, lfw, tmp_path):
    folder, names = install(model_dir, "sface").path, [name for name in lfw if len(lfw[name]) == 2][:30]
    for name in names:
        shutil.copytree(lfw[name][0].parent, tmp_path / "photos" / name)
    (tmp_path / "photos" / names[0]).chmod(0o700)
    (tmp_path / "photos" / names[0] / "junk.jpg").write_bytes(b"junk")
    (tmp_path / "groups.csv").write_text("Name;Group\n" + "".join(f"{n};{row % 2}\n" for row, n in enumerate(names)))
    report = json.loads(veilface("calibrate", "photos", "--groups", "groups.csv", "--json").stdout)
    assert (report["refused"], [group["people"] for group in report["groups"]]) == ({"invalid_image": 1}, [15, 15])
    assert (tmp_path / "calibration" / "curves.png").exists()
    assert ModelFolder(folder).manifest.calibration == SHIPPED["sface"]
    veilface("calibrate", "photos", "--loosen", "--force")
    manifest = ModelFolder(folder).manifest
    assert manifest.calibration.model_dump(mode="json") == report["calibration"]
    assert manifest.earlier_calibrations == (SHIPPED["sface"],)
    veilface("models", "revert", "sface")
    assert ModelFolder(folder).manifest.calibration == SHIPPED["sface"]
