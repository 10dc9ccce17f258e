import numpy as np
import pytest

from tests.support.photos import ASTRONAUT, opened
from veilface.sealing.schemes import RINGS, Scheme
from veilface_tools.analysis import figure
from veilface_tools.analysis.statistics import analyse, measure


def test_the_measures_on_images_whose_answers_are_known():
    ramp = measure(np.tile(np.arange(256, dtype="u1"), (4, 1)))
    assert (ramp.entropy, ramp.horizontal) == pytest.approx((8, 1))
    board = measure((np.indices((8, 8)).sum(axis=0) % 2).astype("u1"))
    assert (board.entropy, board.vertical, board.diagonal) == pytest.approx((1, -1, 1))


@pytest.mark.parametrize("scheme", RINGS, ids=lambda scheme: scheme.label)
def test_a_cipher_image_is_within_six_deviations_of_noise(scheme):
    report = analyse(np.asarray(opened(ASTRONAUT).convert("L")), scheme).report
    assert report.plain.horizontal > 0.9
    assert report.cipher.entropy > 7.998
    assert max(map(abs, (report.cipher.horizontal, report.cipher.vertical, report.cipher.diagonal))) < 0.012
    assert report.cipher.npcr == pytest.approx(report.ideal.npcr, abs=0.075)
    assert report.cipher.uaci == pytest.approx(report.ideal.uaci, abs=0.28)


def test_a_single_pixel_has_no_correlation_and_can_be_drawn():
    analysis = analyse(np.zeros((1, 1), "u1"), Scheme.LATTICE)
    assert analysis.report.plain.horizontal is None
    assert figure.draw(analysis).startswith(b"\x89PNG")
