import pytest

from tests.support.gallery import Gallery
from veilface.errors import Problem
from veilface_auth.people import lockouts
from veilface_tools.synthetic import unit_vectors


@pytest.mark.slow("postgresql")
def test_a_lock_out_runs_from_the_last_failure_in_one_engine_and_then_ends(database, vault, advance, rng):
    gallery = Gallery(database, vault, lockout_attempts=3, lockout_seconds=3600)
    gallery.add_engine("other", model="facenet-casia")
    person = gallery.enrol(vector := unit_vectors(rng, 1, 128)[0], into=["e", "other"])
    # The first two have been forgotten by the third, which starts the count again.
    for minutes in (0, 40, 40, 25, 25):
        advance(minutes=minutes)
        assert gallery.verify(-vector, person) == "no_match"
    assert gallery.verify(vector, person, "other") == "match"
    advance(minutes=50)
    gallery.write(lockouts.forget_old)
    with pytest.raises(Problem, match="Too many verifications"):
        gallery.verify(vector, person)
    advance(minutes=11)
    assert gallery.verify(vector, person) == "match"
