import json
import shutil

import cv2
import numpy as np
import pytest

from tests.support.calls import matched, refusal
from tests.support.photos import ADMIRAL, ASTRONAUT, encoded, opened
from tests.support.second_model import write_embedder
from tests.support.stack import run_command, running
from veilface.faces.finding import find
from veilface.faces.model import aligned
from veilface.models.manifest import ModelFolder
from veilface.samples import altered
from veilface.timing import Stopwatch


@pytest.fixture
def embedder(model_dir, tmp_path):
    return write_embedder(model_dir, tmp_path / "own.onnx")


@pytest.mark.parametrize("angle", [0, 20])
def test_alignment_is_that_of_opencvs_sface(face_model, model_dir, angle):
    sighting = find(face_model.detector, encoded(opened(ASTRONAUT).rotate(angle)), Stopwatch())
    image, row = sighting.picture.image, np.concatenate([np.zeros(4), sighting.face.landmarks.ravel(), [1]])
    reference = cv2.FaceRecognizerSF.create(str(model_dir / "onet.onnx"), "")  # It wants a network, but runs none.
    theirs = reference.alignCrop(np.asarray(image), row[None].astype("f4"))
    assert np.abs(np.asarray(aligned(image, sighting.face, 112), int) - theirs).mean() < 1


@pytest.mark.slow
def test_a_users_model_is_added_calibrated_and_served_beside_ours(embedder, model_dir, lfw, tmp_path):
    models = tmp_path / "models"
    shutil.copytree(model_dir, models / "facenet-casia")

    def veilface(*arguments):
        return run_command(tmp_path, *arguments, VEILFACE_MODEL_DIR=models)

    for file, cause in (
        (model_dir / "embedder.onnx", "[1, 3, 112, 112]"),
        (model_dir / "manifest.json", "not an ONNX"),
    ):
        assert cause in veilface("models", "add", file, "--id", "bad", "--kind", "sface").stderr
    assert veilface("models", "add", embedder, "--id", "own", "--kind", "sface").returncode == 0
    assert sorted(path.name for path in models.iterdir()) == ["facenet-casia", "own"]
    with running(tmp_path / "data", VEILFACE_MODEL_DIR=models) as stack:
        assert refusal(stack.http.post("/v1/engines", json={"id": "e", "model": "own"})) == (400, "invalid_request")
        engines = [stack.new_engine(model="own", threshold=0.8), stack.new_engine()]
        person = stack.client.enroll(ASTRONAUT, engines=engines).id
        answers = [matched(stack.client.identify(e, photo)) for e in engines for photo in (altered(ASTRONAUT), ADMIRAL)]
        assert answers == [person, None] * 2

    names = [name for name, photos in lfw.items() if len(photos) == 2][:30]
    for name in names:
        shutil.copytree(lfw[name][0].parent, tmp_path / "photos" / name)
    (tmp_path / "photos" / names[0] / "junk.jpg").write_bytes(b"junk")
    (tmp_path / "groups.csv").write_text("Name;Group\n" + "".join(f"{n};{row % 2}\n" for row, n in enumerate(names)))
    assert "--model" in veilface("calibrate", "photos").stderr
    report = json.loads(veilface("calibrate", "photos", "--model", "own", "--groups", "groups.csv", "--json").stdout)
    assert (report["refused"], [group["people"] for group in report["groups"]]) == ({"invalid_image": 1}, [15, 15])
    assert report["pairs"][0]["false_non_matches"] <= 3
    assert (tmp_path / "calibration" / "curves.png").exists()
    assert ModelFolder(models / "own").manifest.calibration.model_dump(mode="json") == report["calibration"]
    with running(tmp_path / "data", VEILFACE_MODEL_DIR=models) as stack:
        made = stack.client.create_engine("e", model="own")
        assert (made.false_match_rate, made.calibrated) == (0.01, False)
