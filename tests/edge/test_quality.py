"""What may be enrolled, with each detector. tests/accuracy has the large samples."""

from collections import Counter

import pytest

from tests.accuracy.sets import verdict
from tests.support import poor
from tests.support.forms import FILES
from tests.support.photos import ADMIRAL, ASTRONAUT, encoded, opened
from veilface.faces.finding import find
from veilface.runtime.timing import Stopwatch


@pytest.mark.parametrize("kind", poor.KINDS, ids=lambda kind: kind.__name__)
def test_poor_pictures_are_refused_for_their_reason(face_model, rng, kind):
    found = Counter()
    for photo in (ADMIRAL, ASTRONAUT):
        face = find(face_model.detector, photo, Stopwatch()).face
        pictures = (encoded(kind(rng, opened(photo), face), quality=90) for _ in range(6))
        found.update(verdict(picture, face_model.manifest.id) for picture in pictures)
    del found["no_face"]
    assert found.most_common(1)[0][0] == poor.KINDS[kind]
    assert found[""] <= (0 if kind in (poor.blocky, poor.drawn) else 4)


@pytest.mark.parametrize("form", ["grey", "palette", "alpha", "CMYK", "AVIF", "16-bit grey"])
def test_a_black_and_white_or_recoded_photo_is_ordinary(face_model, form):
    assert verdict(FILES[form](), face_model.manifest.id) == ""


@pytest.mark.parametrize(
    ("name", "reason"),
    [
        ("Mercedes_Amor", "turned_away"),
        ("Stephen_Silas", "turned_away"),
        ("David_Gest", "covered"),
        ("Jimmy_Jimenez", "covered"),
    ],
)
def test_real_profiles_and_real_dark_glasses_are_refused(lfw, face_model, name, reason):
    assert verdict(lfw[name][0].read_bytes(), face_model.manifest.id) == reason
