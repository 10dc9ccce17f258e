import numpy as np
import pytest
from PIL import Image

from tests.support.forms import heic
from tests.support.photos import ADMIRAL, ASTRONAUT, encoded, opened, with_bystander
from veilface.bench.hostile import pixel_bomb
from veilface.errors import Problem
from veilface.faces.decoding import decode
from veilface.faces.finding import find, prominence
from veilface.faces.mtcnn import Detection
from veilface.timing import Stopwatch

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
