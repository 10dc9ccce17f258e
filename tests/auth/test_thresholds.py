import pytest
from hypothesis import given
from hypothesis import strategies as st

from veilface.models.catalogue import DEFAULT_CALIBRATION
from veilface.models.thresholds import Threshold, derive, expected_errors


@pytest.mark.parametrize(
    ("templates", "distance"), [(0, 0.911), (1, 0.911), (100, 0.911), (500, 0.854), (1000, 0.83), (8333, 0.725)]
)
def test_the_table_is_followed(templates, distance):
    assert derive(DEFAULT_CALIBRATION, 0.01, templates) == Threshold(distance, calibrated=True)


def test_beyond_the_table_it_tightens_further_and_says_so():
    assert derive(DEFAULT_CALIBRATION, 0.01, 100_000) == Threshold(0.602, calibrated=False)


@given(st.floats(1e-9, 0.99), st.integers(0, 10**9), st.integers(0, 10**9))
def test_a_larger_gallery_is_never_judged_more_loosely(rate, size, more):
    larger, smaller = (derive(DEFAULT_CALIBRATION, rate, n).distance for n in (size + more, size))
    assert 0 < larger <= smaller <= 0.911


def test_expected_errors_follow_the_table_and_are_unknown_beyond_it():
    assert expected_errors(DEFAULT_CALIBRATION, 0.83, 1000) == pytest.approx((0.01, 0.29), rel=0.01)
    assert expected_errors(DEFAULT_CALIBRATION, 0.854, 500) == pytest.approx((0.01, 0.25), rel=0.02)
    assert expected_errors(DEFAULT_CALIBRATION, 0.602, 100_000) == (None, None)
