"""Our ONNX pipeline against facenet-pytorch's own answers, which `make test-models` records."""

import numpy as np
import pytest

from tests.support.build_models import reference_folder
from tests.support.models import loaded
from tests.support.photos import reference_scenes
from veilface.faces.detection import Detection
from veilface.faces.model import FaceModel
from veilface.models.manifest import ModelFolder

SCENES = reference_scenes()


@pytest.fixture(scope="module")
def face_model(model_dir):
    return loaded("facenet-casia")


@pytest.fixture(scope="module")
def answers(model_dir):
    return np.load(reference_folder(model_dir) / "answers.npz")


def embeddings(model, answers):
    return np.array(
        [
            model.embed(model.crop(image, Detection(box, None, 1)))
            for name, image in SCENES.items()
            for box in answers[f"{name}.boxes"]
        ]
    )


@pytest.fixture(scope="module")
def ours(face_model, answers):
    return embeddings(face_model, answers)


def test_boxes_and_landmarks_are_facenet_pytorchs(face_model, answers):
    for name, image in SCENES.items():
        theirs = answers[f"{name}.boxes"]
        found = face_model.detector.detect(np.asarray(image))
        boxes = np.array([face.box for face in found]).reshape(-1, 4)
        assert boxes.shape == theirs.shape, name
        assert np.allclose(boxes[boxes[:, 0].argsort()], theirs[theirs[:, 0].argsort()], atol=0.01), name
        for face in found:
            assert np.abs(answers[f"{name}.landmarks"] - face.landmarks).max(axis=(1, 2)).min() < 0.01, name
    assert [len(answers[f"{name}.boxes"]) for name in ("nobody", "admiral", "pair")] == [0, 1, 2]


def test_the_projection_keeps_facenet_pytorchs_distances(ours, answers):
    theirs = np.concatenate([answers[f"{name}.embeddings"] for name in SCENES])
    assert (ours.shape[1], theirs.shape[1]) == (128, 512)
    assert np.allclose(np.linalg.norm(ours, axis=1), 1, atol=1e-5)
    assert np.abs(2 * ours @ ours.T - 2 * theirs @ theirs.T).max() < 5e-4


def test_a_checkpoint_shaped_like_the_publishers_gives_the_same_embeddings(ours, answers, model_dir):
    other = FaceModel(ModelFolder(reference_folder(model_dir) / "from-publisher-shape"))
    assert np.linalg.norm(embeddings(other, answers) - ours, axis=1).max() < 1e-3
