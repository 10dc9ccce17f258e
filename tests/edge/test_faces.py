import struct
import zlib

import numpy as np
import pytest
from PIL import ExifTags, Image

from tests.support.photos import ADMIRAL, ASTRONAUT, encoded, opened, with_bystander
from veilface.errors import Problem
from veilface_edge.faces.decoding import decode
from veilface_edge.faces.model import describe, prominence

PORTRAIT = opened(ADMIRAL)


def look(model, photo):
    picture = decode(photo)
    box = model.locate(picture)
    return model.embed(model.crop(picture.image, box)), np.array(describe(picture, box).box)


def code_of(function, *arguments):
    with pytest.raises(Problem) as caught:
        function(*arguments)
    return caught.value.code


def sideways():
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation] = 6
    return encoded(PORTRAIT.transpose(Image.Transpose.ROTATE_90), exif=exif)


FORMS = {
    **{kind: lambda kind=kind: encoded(PORTRAIT, kind) for kind in ("PNG", "WEBP", "AVIF", "BMP", "TIFF", "GIF")},
    "CMYK": lambda: encoded(PORTRAIT.convert("CMYK")),
    "alpha": lambda: encoded(PORTRAIT.convert("RGBA"), "PNG"),
    "16-bit grey": lambda: encoded(Image.fromarray(np.asarray(PORTRAIT.convert("L"), "u2") * 257), "PNG"),
    "sideways with a tag": sideways,
}


@pytest.mark.parametrize("form", FORMS)
def test_the_same_photo_in_another_form_gives_the_same_face(face_model, form):
    (expected, box), (found, found_box) = look(face_model, ADMIRAL), look(face_model, FORMS[form]())
    assert np.linalg.norm(found - expected) < 0.45
    assert np.abs(found_box - box).max() < 15


def test_a_large_photos_box_is_in_its_own_pixels(face_model):
    (expected, box), (found, large_box) = (
        look(face_model, ADMIRAL),
        look(face_model, encoded(PORTRAIT.resize((3584, 4200)))),
    )
    assert np.linalg.norm(found - expected) < 0.3
    assert np.abs(large_box / 7 - box).max() < 20


@pytest.mark.parametrize(
    ("subject", "bystander"), [(ADMIRAL, ASTRONAUT), (ASTRONAUT, ADMIRAL)], ids=["larger", "smaller"]
)
def test_the_central_face_is_taken_over_one_at_the_edge(face_model, subject, bystander):
    scene = with_bystander(subject, bystander, bystander_side=350)
    assert len(face_model.detector.detect(np.asarray(scene))) == 2
    assert np.linalg.norm(look(face_model, encoded(scene))[0] - look(face_model, subject)[0]) < 0.5


def test_a_large_face_off_centre_is_taken_over_a_small_one_behind():
    assert prominence(np.array([[470, 470, 530, 530], [100, 300, 400, 700]]), (1000, 1000)).argmax() == 1


def test_a_face_under_transparent_pixels_is_not_seen(face_model):
    hidden = PORTRAIT.copy()
    hidden.putalpha(0)
    assert code_of(look, face_model, encoded(hidden, "PNG")) == "no_face"


@pytest.mark.parametrize("size", [(1, 1), (19, 19), (20, 20), (1, 5000), (5000, 21)])
def test_an_image_of_any_shape_has_no_face_rather_than_a_fault(face_model, size):
    assert code_of(look, face_model, encoded(Image.new("RGB", size))) == "no_face"


def test_a_tiny_face_is_refused(face_model):
    assert code_of(look, face_model, encoded(PORTRAIT.resize((70, 82)), "PNG")) == "face_too_small"


@pytest.mark.parametrize("side", [11_000, 30_000])
def test_a_small_file_that_declares_a_huge_image_is_refused_before_decoding(side):
    small = encoded(Image.new("L", (1, 1)), "PNG")
    header = b"IHDR" + struct.pack(">II", side, side) + small[24:29]
    assert code_of(decode, small[:12] + header + struct.pack(">I", zlib.crc32(header)) + small[33:]) == "too_large"


@pytest.mark.parametrize("kind", ["JPEG", "PNG", "WEBP", "AVIF", "BMP", "TIFF", "GIF"])
def test_a_damaged_file_is_refused_or_read_but_never_a_fault(rng, kind):
    good = encoded(PORTRAIT.resize((64, 75)), kind)
    for length in rng.integers(1, len(good) * 9 // 10, 20):
        assert code_of(decode, good[:length]) == "invalid_image"
    for _ in range(60):
        damaged = np.frombuffer(good, "u1").copy()
        damaged[rng.integers(20, 400, 3)] = rng.integers(256, size=3)
        try:
            assert decode(damaged.tobytes()).image.mode == "RGB"
        except Problem as problem:
            assert problem.status in (400, 413)
