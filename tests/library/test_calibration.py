import numpy as np
import pytest
from scipy.spatial.distance import pdist

from veilface.errors import Explained
from veilface.models.tables import SHIPPED
from veilface.models.thresholds import distance_at
from veilface_tools.calibration import curves, pairs, report
from veilface_tools.calibration.faces import Faces
from veilface_tools.calibration.pairs import Pairs
from veilface_tools.synthetic import at_distance, unit_vectors


def crowd(rng, people, photos=2, dimension=24):
    vectors = [at_distance(rng, centre, 0.45) for centre in unit_vectors(rng, people, dimension) for _ in range(photos)]
    names = np.repeat([f"person {index}" for index in range(people)], photos)
    return Faces(np.array(vectors, "f4"), names, np.arange(len(names)).astype(str))


def test_counts_in_slices_are_those_of_all_pairs_at_once(rng, monkeypatch):
    monkeypatch.setattr(pairs, "_CELLS_AT_ONCE", 999)
    faces = crowd(rng, 60, 3)
    apart, same, found = pdist(faces.vectors), pdist(faces.owners[:, None]) == 0, Pairs.of(faces)
    for distance in (0.6, 1, 1.3):
        assert found.false_matches(distance) == (np.sum(apart[~same] <= distance), np.sum(~same))
        assert found.false_non_matches(distance) == (np.sum(apart[same] > distance), 180)
    assert found.nearest[0][0] == pytest.approx(apart[~same].min(), abs=1e-5)
    for point in found.calibration("").points:
        assert 0.8 * point.pair_rate <= np.mean(apart[~same] <= point.distance) <= point.pair_rate


def test_a_group_that_looks_alike_shows_its_higher_rate(rng):
    faces = crowd(rng, 400)
    faces.vectors[:80, 0] += 0.9
    faces.vectors[:] /= np.linalg.norm(faces.vectors, axis=1, keepdims=True)
    names = faces.names[::2].tolist()
    found, drawn = report.measure("m", faces, {}, {"$\\alike$": names[:40], "rest": names[40:], "one": names[:1]})
    alike, rest, alone = (group.rates for group in found.groups)
    assert alike.false_matches / alike.different_pairs > 10 * rest.false_matches / rest.different_pairs
    assert (alone.different_pairs, alone.same_pairs) == (0, 1)
    assert len(curves.draw(found, drawn)) > 10_000


@pytest.mark.parametrize(("people", "dimension"), [(50, 512), (50, 64), (50, 16), (400, 32), (400, 48)])
def test_a_calibration_loosens_no_threshold_and_tightens_those_that_it_must(rng, people, dimension):
    present, found = SHIPPED["sface"], Pairs.of(crowd(rng, people, dimension=dimension))
    merged = found.no_looser_than(present, measured := found.calibration(""))
    assert (merged == present) == (dimension > 48)
    for rate in np.logspace(-1, -10, 40):
        assert distance_at(merged, rate) <= distance_at(present, rate) + 0.002
    for point in measured.points:
        assert distance_at(merged, point.pair_rate) <= point.distance + 0.002


def test_the_split_is_by_person(rng):
    fitted, held_out = crowd(rng, 100).split()
    assert (fitted.people, held_out.people, len(fitted.names)) == (30, 70, 60)
    assert not set(fitted.names) & set(held_out.names)


def test_data_that_cannot_give_thresholds_says_why(rng):
    copies = crowd(rng, 50)
    copies.vectors[:20] = copies.vectors[0]
    for faces, cause in ((crowd(rng, 9), "50 people"), (crowd(rng, 60, 1), "two usable"), (copies, "identical")):
        with pytest.raises(Explained, match=cause):
            report.measure("m", faces, {}, {})
    assert report.principal_axes(copies) is None
