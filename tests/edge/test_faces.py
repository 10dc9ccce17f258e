from collections import Counter

import cv2
import numpy as np
import onnx
import pytest
from PIL import Image

from tests.support.build_models import publishers_files
from tests.support.forms import heic
from tests.support.models import loaded
from tests.support.photos import ADMIRAL, ASTRONAUT, encoded, opened, with_bystander
from veilface.errors import Problem
from veilface.faces.boxes import overlap
from veilface.faces.decoding import decode
from veilface.faces.detection import Detection
from veilface.faces.finding import find, prominence
from veilface.faces.geometry import aligned
from veilface.faces.hiding import every_face
from veilface.faces.network import Network
from veilface.models.catalogue import PUBLISHED, YUNET
from veilface.runtime.timing import Stopwatch
from veilface_tools.bench.hostile import pixel_bomb

PORTRAIT = opened(ADMIRAL)


def look(model, photo):
    return model.template(find(model.detector, photo, Stopwatch()))


def code_of(function, *arguments):
    with pytest.raises(Problem) as caught:
        function(*arguments)
    return caught.value.code


@pytest.mark.parametrize(
    ("subject", "bystander"), [(ADMIRAL, ASTRONAUT), (ASTRONAUT, ADMIRAL)], ids=["larger", "smaller"]
)
def test_the_central_face_is_taken_over_one_at_the_edge(face_model, subject, bystander):
    scene = with_bystander(subject, bystander, bystander_side=350)
    assert len(face_model.detector.detect(np.asarray(scene))) == 2
    assert np.linalg.norm(look(face_model, encoded(scene)) - look(face_model, subject)) < 0.5


def test_a_large_face_off_centre_is_taken_over_a_small_one_behind():
    small, large = (Detection(np.array(box), None, 1) for box in ([470, 470, 530, 530], [0, 300, 180, 480]))
    assert prominence(large, (1000, 1000)) > prominence(small, (1000, 1000))


@pytest.mark.parametrize(("kind", "options"), [("PNG", {}), ("TIFF", {}), ("WEBP", {"exact": True}), ("AVIF", {})])
def test_a_face_under_transparent_pixels_is_not_seen(face_model, kind, options):
    hidden = PORTRAIT.copy()
    hidden.putalpha(0)
    assert code_of(look, face_model, encoded(hidden, kind, **options)) == "no_face"


@pytest.mark.parametrize("size", [(1, 1), (19, 19), (20, 20), (1, 5000), (5000, 21)])
def test_an_image_of_any_shape_has_no_face_rather_than_a_fault(face_model, size):
    assert code_of(look, face_model, encoded(Image.new("RGB", size))) == "no_face"


def test_a_tiny_face_is_refused(face_model):
    assert code_of(look, face_model, encoded(PORTRAIT.resize((70, 82)), "PNG")) == "face_too_small"


def refusal_of(model, image):
    try:
        find(model.detector, encoded(image, quality=95), Stopwatch())
    except Problem as problem:
        return problem.reason or problem.code
    return None


def test_a_face_that_fills_the_frame_is_upright_and_a_turned_photo_is_sideways(face_model, lfw, thorough, tell):
    tight, turned = [], []
    for index, paths in enumerate(list(lfw.values())[:: 14 if thorough else 144]):
        image = opened(paths[0].read_bytes())
        box = find(face_model.detector, paths[0].read_bytes(), Stopwatch()).describe().box
        tight.append(refusal_of(face_model, image.crop(box).resize((480, 600)) if index % 2 else image.crop(box)))
        turned.append(refusal_of(face_model, image.rotate(90 * (1 + index % 3))))
    tell(f"{face_model.manifest.detector}: tight crops {Counter(tight)}; turned photos {Counter(turned)}")
    assert sum(map(bool, tight)) <= len(tight) // 50
    assert turned.count("sideways") >= 0.95 * len(turned)
    assert None not in turned


@pytest.mark.parametrize("side", [90, 200, 500, 1080, 1800])
def test_a_face_of_any_size_in_a_frame_is_found_for_hiding(face_model, side):
    frame = Image.new("RGB", (1920, 1080), "grey")
    frame.paste(PORTRAIT.resize((side, side * 600 // 512)), (60, -side // 12))
    wanted = np.array([168, 100, 362, 335]) * side / 512 + [60, -side // 12] * 2
    assert max(overlap(box, wanted) for box in every_face(face_model.detector, frame, 30)) > 0.5


@pytest.mark.parametrize("angle", [0, 20])
def test_detection_and_alignment_are_opencvs_on_the_publishers_files(model_dir, angle):
    model, files = loaded("sface"), publishers_files(model_dir)
    image = opened(ASTRONAUT).rotate(angle)
    pixels = np.ascontiguousarray(np.asarray(image)[..., ::-1])
    (theirs,) = cv2.FaceDetectorYN.create(str(files / YUNET.name), "", image.size, 0.8).detect(pixels)[1]
    ours = model.detector.detect(np.asarray(image), smallest=12)[0]
    assert ours.score == pytest.approx(theirs[14], abs=0.002)
    # Ours is a mean over the cells that saw the face, and theirs the best cell's.
    assert np.abs(np.r_[ours.box[:2], ours.sides, ours.landmarks.ravel()] - theirs[:14]).max() < 4
    reference = cv2.FaceRecognizerSF.create(str(files / PUBLISHED["sface"].weights.name), "")
    crop = reference.alignCrop(pixels, theirs[None])
    our_crop = aligned(image, Detection(ours.box, theirs[4:14].reshape(5, 2), 1), 112)
    assert np.abs(np.asarray(our_crop, int)[..., ::-1] - crop).mean() < 1


@pytest.mark.parametrize("name", ["sface", "buffalo-s"])
def test_a_prepared_network_computes_what_the_publishers_does(model_dir, name):
    model, theirs = loaded(name), onnx.load(publishers_files(model_dir) / PUBLISHED[name].weights.name)
    del theirs.graph.input[1:]  # SFace lists its weights there, and onnxruntime would want them given.
    theirs.ir_version, scaling = 10, model.manifest.normalisation
    crop = model.crop(PORTRAIT, find(model.detector, ADMIRAL, Stopwatch()).face)
    planes = (np.asarray(crop, "f4").transpose(2, 0, 1)[None] - scaling.mean) / scaling.scale
    assert model.embed(crop) == pytest.approx(
        Network(theirs.SerializeToString(), parallel=False)(planes)[0][0], abs=1e-3
    )


@pytest.mark.parametrize("side", [11_000, 30_000])
def test_a_small_file_that_declares_a_huge_image_is_refused_before_decoding(side):
    assert code_of(decode, pixel_bomb(side)) == "too_large"


@pytest.mark.parametrize("kind", ["JPEG", "PNG", "HEIC", "WEBP", "AVIF", "BMP", "TIFF", "GIF"])
def test_a_damaged_file_is_refused_or_read_but_never_a_fault(rng, kind):
    good = heic(PORTRAIT.resize((64, 76))) if kind == "HEIC" else encoded(PORTRAIT.resize((64, 75)), kind)
    for length in rng.integers(1, len(good) * 9 // 10, 20):
        assert code_of(decode, good[:length]) == "invalid_image"
    for _ in range(60):
        damaged = np.frombuffer(good, "u1").copy()
        damaged[rng.integers(20, 400, 3)] = rng.integers(256, size=3)
        try:
            assert decode(damaged.tobytes()).image.mode == "RGB"
        except Problem as problem:
            assert problem.status in (400, 413)
