"""Converting, getting and repairing the liveness model, and measuring it on a site's captures."""

import json
import pickle
import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

from tests.support.build_models import publishers_files
from tests.support.hub import serving
from tests.support.installing import install, veilface
from tests.support.minifasnet_reference import Reference
from tests.support.models import require_liveness_model
from tests.support.photos import ADMIRAL, ASTRONAUT, encoded, opened, public_data
from tests.support.walkthrough import SELFIE
from veilface.errors import Explained
from veilface.faces.liveness import SIDE, Passive
from veilface.faces.network import Network
from veilface.models import catalogue
from veilface.models.catalogue import FACENET, MINIFASNETS, PUBLISHED
from veilface.models.manifest import LIVENESS, ModelFolder
from veilface_tools.calibration import attacks
from veilface_tools.cli.demo.pictures import as_a_print
from veilface_tools.models import minifasnet


@pytest.fixture(autouse=True)
def _offline(hub):
    require_liveness_model()


@pytest.fixture
def checkpoints():
    return public_data("models") or pytest.skip("VEILFACE_TEST_DATA does not name a folder with models/ in it")


@pytest.fixture
def publisher(checkpoints, monkeypatch):
    with serving(checkpoints) as started:
        moved = [replace(source, address=f"{started.url}/resolve/{source.name}") for source in MINIFASNETS]
        monkeypatch.setattr(catalogue, "MINIFASNETS", moved)
        yield started


def without_liveness(folder):
    (folder.path / LIVENESS).unlink()
    folder.rewrite(liveness=None)
    return folder


def listed(*options):
    return [line.split()[4] for line in veilface("models", "list", *options).stdout.splitlines()[2:]]


def test_the_graph_agrees_with_a_plain_reading_of_the_checkpoints(checkpoints):
    contents = [(checkpoints / source.name).read_bytes() for source in MINIFASNETS]
    network = Network(minifasnet.convert(contents), parallel=False)
    references, chances = [Reference(minifasnet._weights(content)) for content in contents], []
    for pair in ((ADMIRAL, ASTRONAUT), (as_a_print(ADMIRAL), ADMIRAL), (ASTRONAUT, as_a_print(ASTRONAUT))):
        crops = [np.asarray(opened(photo).resize((SIDE, SIDE), 0)).transpose(2, 0, 1)[::-1] for photo in pair]
        chances.append(np.mean([each.chance_of_live(crop) for each, crop in zip(references, crops, strict=True)]))
        assert network(np.concatenate(crops)[None].astype(np.float32))[0][0] == pytest.approx(chances[-1], abs=1e-4)
    assert np.ptp(chances) > 0.1
    assert [each.unread for each in references] == [set(), set()]


def test_a_checkpoint_can_name_nothing_but_tensors(tmp_path):
    class Toucher:
        def __reduce__(self):
            return Path.touch, (tmp_path / "touched",)

    for content in (pickle.dumps(Toucher()), b"cother\nOrderedDict\n."):
        with pytest.raises(pickle.UnpicklingError, match="only tensors"):
            minifasnet.convert([content])
    assert not (tmp_path / "touched").exists()


def test_it_comes_with_a_face_model_and_is_downloaded_once(publisher, model_dir):
    assert "liveness model is ready" in veilface("models", "pull", "sface").stdout
    veilface("models", "pull", "sface", "--force")
    without_liveness(install(model_dir, FACENET))
    veilface("models", "pull", FACENET)
    veilface(
        "models", "add", publishers_files(model_dir) / PUBLISHED["sface"].weights.name, "--id", "own", "--kind", "sface"
    )
    assert (listed(), len(publisher.asked)) == (["yes"] * 3, 2)
    assert catalogue.installed(None)["sface"].manifest == ModelFolder(model_dir / "sface").manifest


@pytest.mark.parametrize(("faults", "cause"), [([None, "altered"], MINIFASNETS[1].sha256), ([404] * 2, "answered 404")])
def test_a_face_model_stays_without_it_but_asking_for_it_by_name_fails(publisher, model_dir, faults, cause):
    before = without_liveness(install(model_dir, "sface")).manifest
    publisher.faults = faults * 2
    done = veilface("models", "pull", "sface")
    assert (done.exit_code, cause in done.stderr, "models pull liveness" in done.stderr) == (0, True, True)
    with pytest.raises(Explained, match=cause):
        veilface("models", "pull", "liveness")
    assert (catalogue.installed(None)["sface"].manifest, listed()) == (before, ["no"])
    veilface("models", "pull", "sface")
    assert (listed(), catalogue.installed(None)["sface"].manifest.fingerprints) == (["yes"], before.fingerprints)


def test_with_a_folder_nothing_is_downloaded(publisher, checkpoints, model_dir):
    done = veilface("models", "pull", "sface", "--out", "ready", "--from", publishers_files(model_dir))
    assert (done.exit_code, f"has no {MINIFASNETS[0].name}" in done.stderr) == (0, True)
    veilface("models", "pull", "liveness", "--out", "ready", "--from", checkpoints)
    assert (listed("--model-dir", "ready"), publisher.asked) == (["yes"], [])


@pytest.mark.parametrize("spoil", [Path.unlink, lambda path: path.write_bytes(b"junk")], ids=["lost", "changed"])
def test_the_advice_for_a_damaged_copy_works(publisher, model_dir, tmp_path, monkeypatch, spoil):
    folder = ModelFolder(shutil.copytree(model_dir / "sface", tmp_path / "named"))
    monkeypatch.setenv("VEILFACE_MODEL_DIR", str(folder.path))
    spoil(folder.path / LIVENESS)
    with pytest.raises(Explained, match="`veilface models pull liveness`"):
        Passive(folder)
    assert listed() == ["damaged"]
    veilface("models", "pull", "liveness")
    assert Passive.among(catalogue.installed(folder.path).values())
    assert "already" in veilface("models", "pull", "liveness").stdout


def test_it_needs_a_face_model_to_go_with():
    with pytest.raises(Explained, match="models pull sface"):
        veilface("models", "pull", "liveness")


def lay_out(files):
    for name, content in files.items():
        Path("site", name).parent.mkdir(parents=True, exist_ok=True)
        Path("site", name).write_bytes(content)


def test_calibrate_accounts_for_every_capture_and_reports_each_kind_of_attack(model_dir):
    before = install(model_dir, "sface").manifest
    nobody = opened(ASTRONAUT).crop((300, 250, 512, 512))
    lay_out({"live/a/b/1.jpg": ADMIRAL, "live/2.png": ASTRONAUT, "live/3.jpg": SELFIE, "live/.DS_Store": b""})
    lay_out({"live/4.jpg": encoded(nobody), "live/5.jpg": b"junk", "live/6.mp4": b""})
    lay_out({"print/1.jpg": as_a_print(ADMIRAL), "[red]full/1.jpg": ADMIRAL})
    Path("site/print/again").symlink_to(".")
    report = json.loads(veilface("calibrate", "--liveness", "site", "--json").stdout)
    reasons = dict.fromkeys(["too_close", "no_face", "invalid_image", "not_a_photo"], 1)
    assert report["captures"][0] == {"folder": "live", "files": 6, "judged": 2, "not_judged": reasons}
    (usual,) = (row for row in report["rates"] if row["threshold"] == report["default_threshold"])
    assert usual["live_refused"]["count"] == 0
    assert {kind: share["rate"] for kind, share in usual["attacks_accepted"].items()} == {"print": 0, "[red]full": 1}
    printed = veilface("calibrate", "--liveness", "site").stdout
    assert f"engines set ID liveness_threshold={report['recommended_threshold']}" in printed
    assert ("[red]full accepted" in printed, "It refuses 100.0%" in printed) == (True, True)
    assert catalogue.installed(None)["sface"].manifest == before


@pytest.mark.parametrize(
    ("live", "attack", "threshold", "advice"),
    [
        (0.9, 0.01, 0.3, "under 2.9% of print"),
        (0.9, 0.45, 0.5, "liveness_threshold=0.5"),
        (0.25, 0.01, 0.3, "0.2 would refuse 0.0%, but it is looser than the default"),
        (0.9, 1.0, None, "liveness=challenge"),
    ],
)
def test_the_recommended_threshold_stops_the_attacks_and_is_never_looser(live, attack, threshold, advice):
    report = attacks.measure("sface", {"live": [live] * 10, "print": [attack] * 101, "screen": [0.0] * 999})
    assert (report.recommended_threshold, advice in " ".join(report.advice)) == (threshold, True)


@pytest.mark.parametrize(
    ("names", "cause"),
    [
        (["Ann/1.jpg"], "no folder named live"),
        (["live/1.jpg"], "no folder of attacks"),
        (["live/1.jpg", "print/1.jpg", "1.jpg"], "in no folder"),
        (["live/1.jpg", "print/1.mp4"], "print has no photos"),
        (["live/1.jpg", "print/1.jpg"], r"No file in live/ could be judged \(1 invalid_image\)"),
    ],
)
def test_calibrate_says_what_is_wrong_with_a_layout(model_dir, names, cause):
    lay_out(dict.fromkeys(names, b"junk"))
    with pytest.raises(Explained, match=cause):
        veilface("calibrate", "--liveness", "site", "--model-dir", model_dir)
