import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.support.models import ON_LFW
from veilface.models import tightening
from veilface.models.tables import SHIPPED, Calibration, corrected
from veilface.models.thresholds import Threshold, derive, distance_at, expected_errors
from veilface.models.tightening import Neighbours
from veilface_tools.synthetic import at_distance, unit_vectors


@pytest.mark.parametrize(
    ("templates", "distance"), [(0, 0.911), (1, 0.911), (100, 0.911), (500, 0.854), (1000, 0.83), (8333, 0.725)]
)
def test_the_table_is_followed(templates, distance):
    assert derive(ON_LFW, 0.01, templates) == Threshold(distance, calibrated=True)


def test_beyond_the_table_it_tightens_further_and_says_so():
    assert derive(ON_LFW, 0.01, 100_000) == Threshold(0.602, calibrated=False)


@given(st.sampled_from(list(SHIPPED.values())), st.floats(1e-9, 0.99), st.integers(0, 10**9), st.integers(0, 10**9))
def test_a_larger_gallery_is_never_judged_more_loosely(table, rate, size, more):
    larger, smaller = (derive(table, rate, n).distance for n in (size + more, size))
    assert 0 < larger <= smaller <= round(distance_at(table, 1e-4), 3)


def test_expected_errors_follow_the_table_and_are_unknown_beyond_it():
    assert expected_errors(ON_LFW, 0.83, 1000) == pytest.approx((0.01, 0.29), rel=0.01)
    assert expected_errors(ON_LFW, 0.854, 500) == pytest.approx((0.01, 0.25), rel=0.02)
    assert expected_errors(ON_LFW, 0.725, 1000, tightened_by=0.105) == pytest.approx((0.01, 0.57), rel=0.01)
    assert expected_errors(ON_LFW, 0.602, 100_000) == (None, None)


def test_only_the_table_that_was_shipped_for_facenet_is_corrected():
    own = Calibration(source="", points=ON_LFW.points[1:])
    assert (corrected(ON_LFW), corrected(own)) == (SHIPPED["facenet-casia"], own)


# Uniform in this many dimensions, faces lie about as far apart as ON_LFW says.
DIMENSION = 36


def tightened(vectors):
    """Enrols them in order, as an engine would."""
    searches, by = [], 0
    for count in range(1, len(vectors)):
        apart = np.sort(np.linalg.norm(vectors[:count] - vectors[count], axis=1))
        searches.append(Neighbours.among(count, apart[apart <= tightening.reach(ON_LFW, count)].round(2).tolist()))
        by = max(by, tightening.needed(ON_LFW, searches, derive(ON_LFW, 0.001, count).distance))
    return by


def alike(rng, count, distance):
    (centre,) = unit_vectors(rng, 1, DIMENSION)
    return np.array([at_distance(rng, centre, distance) for _ in range(count)])


def test_people_who_are_as_predicted_tighten_nothing(rng):
    assert tightened(unit_vectors(rng, 200, DIMENSION)) == 0


@pytest.mark.parametrize("distance", [0.05, 0.4, 0.7])
@pytest.mark.parametrize(
    ("people", "records", "others"), [(100, 2, 100), (30, 3, 0), (1, 40, 100), (8, 6, 0), (8, 10, 0)]
)
def test_twins_and_duplicates_tighten_next_to_nothing(rng, people, records, others, distance):
    doubles = np.concatenate([alike(rng, records, distance / 2**0.5) for _ in range(people)])
    assert tightened(rng.permutation(np.concatenate([doubles, unit_vectors(rng, others, DIMENSION)]))) <= 0.03


@pytest.mark.parametrize(("distance", "others"), [(0.95, 0), (0.8, 0), (0.7, 0), (0.55, 0), (0.9, 200)])
def test_people_who_are_alike_tighten_until_their_like_is_kept_out_even_as_a_minority(rng, distance, others):
    members, strangers = np.split(alike(rng, 600, distance), [100])
    by = tightened(rng.permutation(np.concatenate([members, unit_vectors(rng, others, DIMENSION)])))
    nearest, promised = np.linalg.norm(strangers[:, None] - members, axis=2).min(axis=1), distance_at(ON_LFW, 1e-5)
    assert np.mean(nearest <= promised - by) <= 0.01 < np.mean(nearest <= promised + 0.02)
