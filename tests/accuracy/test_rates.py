"""Error rates in plaintext, over many random galleries. `make accuracy` prints the manual's figures."""

import numpy as np
import pytest

from tests.accuracy import fitting, sets
from tests.support.models import MODELS, ON_LFW, loaded
from tests.support.photos import public_data
from veilface.faces import fusion
from veilface.models.tables import SHIPPED
from veilface.models.thresholds import DEFAULT_FALSE_MATCH_RATE, MARGIN, chances, derive, same_face
from veilface_tools.calibration.faces import embed_all
from veilface_tools.calibration.pairs import distances
from veilface_tools.photo_files import people_in

pytestmark = [pytest.mark.slow, pytest.mark.usefixtures("every_set"), pytest.mark.parametrize("model", MODELS)]

SIZES = (5, 50, 500, 2000)


def threshold(table, tries):
    return derive(table, DEFAULT_FALSE_MATCH_RATE, tries).distance


def in_threes(found, table):
    """Each photo fused with its person's next two, where they would fuse."""
    vectors, limit = found.vectors.copy(), same_face(table, 0)
    for row, name in enumerate(found.names):
        frames = list(found.vectors[row : row + 3][found.names[row : row + 3] == name])
        if all(fusion.agrees(frame, frames, limit) for frame in frames):
            vectors[row] = fusion.fuse(frames, limit)
    return vectors


def one_each(rng, found, name):
    """Again and again: for each person, in a random order, a random one of the photos that would enrol."""
    usable, owners = np.flatnonzero(sets.enrollable(found, name)), found.owners
    while True:
        rows = rng.permutation(usable)
        yield rng.permutation(rows[np.unique(owners[rows], return_index=True)[1]])


def strangers_accepted(rng, table, found, name, lfw, size, probes):
    """Each photo tries a gallery of the set's other people, filled up from LFW. `ambiguous` counts as accepted."""
    shares, owners, galleries, fillings = [], found.owners, one_each(rng, found, name), one_each(rng, lfw, "lfw")
    for _ in range(max(10, min(400, 10_000 // size))):
        rows = next(galleries)[: size + 1]
        near = distances(probes, found.vectors[rows]) <= threshold(table, size)
        own = owners[:, None] == owners[rows]
        near[:, size:] &= own.any(axis=1, keepdims=True)  # The spare takes the place of the stranger's own photo.
        filling = lfw.vectors[next(fillings)[: 0 if name == "lfw" else size + 1 - len(rows)]]
        shares.append(
            ((near & ~own).any(axis=1) | (distances(probes, filling) <= threshold(table, size)).any(axis=1)).mean()
        )
    return np.mean(shares)


def test_the_shipped_table_is_the_one_that_the_sets_give(model):
    fitted = fitting.worst_of(model, {name: sets.seen(model, name) for name in sets.FOLDERS})
    for shipped, point in zip(SHIPPED[model].points, fitted.points, strict=True):
        assert shipped.model_dump() == pytest.approx(point.model_dump(), abs=0.005)


@pytest.mark.parametrize("people", ["everyone", "held out"])
def test_strangers_are_kept_out_in_every_set_from_one_frame_or_three(model, people, rng, tell):
    whole = {name: sets.seen(model, name) for name in sets.FOLDERS}
    trials = [(SHIPPED[model], whole)]
    if people == "held out":
        parts = {name: sets.halves(found, name) for name, found in whole.items()}
        folds = [{name: both[:: 1 if name == "lfw" else turn] for name, both in parts.items()} for turn in (1, -1)]
        trials = [
            (
                fitting.worst_of(model, {name: both[0] for name, both in fold.items()}),
                {name: both[1] for name, both in fold.items()},
            )
            for fold in folds
        ]
    worst = 0
    for name in sets.FOLDERS:
        for frames in (1, 3):
            rates = []
            for table, tried in trials:
                probes = tried[name].vectors if frames == 1 else in_threes(tried[name], table)
                rates.append(
                    [strangers_accepted(rng, table, tried[name], name, tried["lfw"], n, probes) for n in SIZES]
                )
            shares = np.mean(rates, axis=0)
            tell(f"{model}, {people}, {name}, {frames} frames: % accepted among {SIZES}: {(100 * shares).round(3)}")
            worst = max(worst, *shares)
    tell(f"{model}, {people}: thresholds {[[threshold(table, n) for n in SIZES] for table, _ in trials]}")
    assert worst <= 2 * DEFAULT_FALSE_MATCH_RATE


def recognised(rng, table, found, name, lfw, size, photos=1, frames=1):
    """Of each person's first photos, those that would enrol do. Each later photo, or pair of them, is an attempt."""
    by_person = [np.flatnonzero(found.names == person) for person in np.unique(found.names)]
    usable, limit = sets.enrollable(found, name), threshold(table, chances(size, size * photos))
    members = [rows for rows in by_person if len(rows) >= photos + frames]
    rest = lfw.of(sorted(set(lfw.names) - {found.names[rows[0]] for rows in members}))
    others = rest.vectors[next(one_each(rng, rest, "lfw"))]
    right = []
    for group in np.array_split(np.arange(len(members)), -(-len(members) // size)):
        enrolled = np.concatenate([members[index][:photos] for index in group])
        enrolled = enrolled[usable[enrolled]]
        gallery = np.concatenate([found.vectors[enrolled], others[: (size - len(group)) * photos]])
        for index in group:
            own = np.flatnonzero(np.isin(enrolled, members[index]))
            for attempt in np.lib.stride_tricks.sliding_window_view(members[index][photos:], frames):
                looks = list(found.vectors[attempt])
                apart = distances(fusion.fuse(looks, 2)[None], gallery)[0]
                best, fuses = apart[own].min(initial=2), fusion.agrees(looks[0], looks, same_face(table, 0))
                right.append(fuses and best <= limit and np.delete(apart, own).min() > best + MARGIN)
    return np.mean(right)


def test_enrolled_people_are_recognised(model, rng, tell):
    lfw, table, shares = sets.seen(model, "lfw"), SHIPPED[model], {}
    for name in sets.FOLDERS:
        found = sets.seen(model, name)
        shares[name] = [recognised(rng, table, found, name, lfw, n) for n in (min(found.people, 50), 500, 2000)]
    for label, options in (("two photos", {"photos": 2}), ("two frames", {"frames": 2})):
        shares[label] = [recognised(rng, table, lfw, "lfw", lfw, n, **options) for n in (50, 500, 2000)]
    if model == "facenet-casia":
        shares["calibrated on lfw"] = [recognised(rng, ON_LFW, lfw, "lfw", lfw, n) for n in (50, 500, 2000)]
    for label, row in shares.items():
        tell(f"{model}, {label}: % recognised among up to 50, 500, 2000: {(100 * np.array(row)).round(1)}")
    assert shares["webcam"][0] >= (0.8 if model == "facenet-casia" else 0.95)
    if model == "sface":
        assert (shares["studio"][0] >= 0.95, shares["lfw"][1] >= 0.85, shares["lfw"][2] >= 0.8) == (True,) * 3
        assert min(shares["two photos"][2], shares["two frames"][2]) >= 0.92


def test_frames_of_different_people_hardly_ever_fuse_and_the_look_alikes_are_reported(model, tell):
    for name in sets.FOLDERS:
        found = sets.seen(model, name)
        apart = distances(found.vectors, found.vectors)[found.names[:, None] != found.names]
        tell(f"{model}, {name}: {np.mean(apart <= same_face(SHIPPED[model], 0)):.4%} of strangers' pairs would fuse")
        assert np.mean(apart <= same_face(SHIPPED[model], 0)) <= 0.001
    studio = people_in(public_data("studio"))
    pair = embed_all(loaded(model), {name: studio[name] for name in sets.LOOK_ALIKES}, lambda: None)[0]
    tell(f"{model}: the studio's look-alikes lie {distances(pair.vectors[:2], pair.vectors[2:]).min():.3f} apart")
