import pytest
from hypothesis import given
from hypothesis import strategies as st

from veilface.models.catalogue import DEFAULT_CALIBRATION
from veilface.models.thresholds import Threshold, derive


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
