"""Accuracy on real faces. With --thorough, on all of them, which gives the manual's figures."""

from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import numpy as np
import pytest

from tests.support.gallery import Gallery
from tests.support.photos import encoded, opened
from tests.support.stack import running
from veilface.calibration import report
from veilface.calibration.faces import embed_all
from veilface.client import ApiError
from veilface.errors import Problem
from veilface.faces import quality
from veilface.faces.finding import find
from veilface.models.catalogue import DEFAULT_CALIBRATION
from veilface.models.thresholds import MARGIN
from veilface.timing import Stopwatch
from veilface_auth.engines.service import find_engine
from veilface_auth.storage.database import Database

NOISE = 0.005
# Model-labelled: each has a photo within 0.5 of one under another name.
DOUBTFUL = {"Andrew_Caldecott", "Martha_Bowen", "Raul_Ibanez", "Sung_Hong_Choi"}


@pytest.fixture(scope="module")
def thorough(request):
    return request.config.getoption("--thorough")


@pytest.fixture(scope="module")
def faces(lfw, face_model):
    return embed_all(face_model, {name: paths for name, paths in lfw.items() if name not in DOUBTFUL}, lambda: None)[0]


@pytest.fixture
def tell(record_property):
    return lambda figures: record_property("figures", figures)


@pytest.mark.slow
def test_thresholds_hold_on_people_outside_the_calibration_and_ours_are_reproduced(faces, tell):
    found, _ = report.measure("m", faces, {}, {})
    rates = {gallery.people: gallery.false_match_rate for gallery in found.galleries}
    tell(f"Strangers accepted, by size of gallery: {rates}")
    assert all(0.003 <= rates[size] <= 0.02 for size in (100, 500, 2000))
    for shipped, measured in zip(DEFAULT_CALIBRATION.points, found.calibration.points, strict=True):
        assert measured.distance == pytest.approx(shipped.distance, abs=0.005)
    assert np.shape(report.principal_axes(faces)) == (32, 128)


@pytest.mark.parametrize(("people", "photos", "least"), [(12, 2, 0.8), (400, 2, 0.85), (500, 1, 0.70)])
def test_rest_on_defaults_and_agreement_with_a_plaintext_search(
    request, lfw, face_model, model_dir, thorough, tmp_path, tell, people, photos, least
):
    if (people > 100) != thorough:
        pytest.skip("--thorough chooses between the small gallery and the large ones")
    usable = {name: paths for name, paths in lfw.items() if name not in DOUBTFUL}
    members = [name for name, paths in usable.items() if len(paths) > photos][:people]
    strangers = [paths[0] for paths in usable.values() if len(paths) == 1][: 500 if thorough else people]
    needed = {name: lfw[name] for name in members + [path.parent.name for path in strangers]}
    faces = request.getfixturevalue("faces") if thorough else embed_all(face_model, needed, lambda: None)[0]
    with running(tmp_path / "data", VEILFACE_MODEL_DIR=model_dir) as stack, ThreadPoolExecutor(3) as pool:
        client, engine, enrolled, refused = stack.client, stack.new_engine(), [], []

        def enrol(name):
            """Whoever has a first photo counts, even if their second is refused."""
            person = None
            for path in lfw[name][:photos]:
                try:
                    if person:
                        client.add_photo(person, path.read_bytes(), keep_photo=False)
                    else:
                        person = client.enroll(path.read_bytes(), engines=[engine], name=name, keep_photo=False).id
                    enrolled.append(path)
                except ApiError as error:
                    assert error.status == 422
                    refused.append(error.reason or error.code)

        def identify(path):
            try:
                decision = client.identify(engine, path.read_bytes())
            except ApiError as error:
                assert error.status == 422
                return "refused"
            return decision.person.name if decision.person else decision.outcome

        list(pool.map(enrol, members))
        probes = [lfw[name][photos] for name in members] + strangers
        answers, threshold = list(pool.map(identify, probes)), client.engine(engine).threshold

    right = sum(answer == name for answer, name in zip(answers, members, strict=False))
    wrong, admitted = sum(a in lfw for a in answers[:people]) - right, sum(a in lfw for a in answers[people:])
    vectors = dict(zip(faces.paths, faces.vectors, strict=True))
    gallery, owners = np.array([vectors[str(path)] for path in enrolled]), np.array([p.parent.name for p in enrolled])
    differing = []
    for answer, path in zip(answers, probes, strict=True):
        if answer != "refused":
            distances = np.linalg.norm(gallery - vectors[str(path)], axis=1)
            best, owner = distances.min(), owners[distances.argmin()]
            lead = distances[owners != owner].min() - best
            if answer != ("no_match" if best > threshold else "ambiguous" if lead <= MARGIN else owner):
                differing.append(min(abs(best - threshold), abs(lead - MARGIN)))
    tell(
        f"{people} people of {photos} photos, at {threshold}: {right} right, {wrong} wrong, {admitted} of "
        f"{len(strangers)} strangers accepted; {len(differing)} unlike a plaintext search; refused: {sorted(refused)}"
    )
    assert right >= least * people
    assert wrong <= max(1, 0.01 * people)
    assert admitted <= max(3, 0.02 * len(strangers))
    assert max(differing, default=0) <= NOISE


@pytest.mark.slow
def test_8_of_64_clusters_hold_the_true_match(faces, vault, tmp_path, tell):
    """The gallery has everyone's first photo. The probes' people had no part in the principal axes."""
    vectors, firsts = faces.vectors.astype(float), np.unique(faces.owners, return_index=True)[1]
    probes = np.setdiff1d(np.arange(len(vectors)), firsts)
    with closing(Database(f"sqlite:///{tmp_path}/test.db")) as database:
        database.migrate()
        gallery = Gallery(database, vault, clusters=64)
        gallery.import_all(vectors[firsts])
        gallery.settle(clustering=False)
        before = [gallery.identify(vectors[row]) for row in probes[:60]]
        gallery.settle()
        assert [gallery.identify(vectors[row]) for row in probes[:60]] == before
        clustering, engine = gallery.snapshots.latest("e").clustering, gallery.read(find_engine, "e")
    routes = (gallery.searcher.route(engine, clustering, gallery.keys.encryptor.vector(vectors[r]), 8) for r in probes)
    held = np.array(
        [home in route for home, route in zip(clustering.labels[faces.owners[probes]], routes, strict=True)]
    )
    near = np.linalg.norm(vectors[probes] - vectors[firsts][faces.owners[probes]], axis=1) < 0.9
    tell(f"8 of {clustering.count} clusters: {held.mean():.1%} of all; {held[near].mean():.1%} of those within 0.9")
    assert sum(map(bool, before)) > 24
    assert clustering.count >= 60
    assert held[near].mean() >= 0.96
    assert held.mean() >= 0.945  # k-means starts at random, which moves this by a point.


def test_sideways_photos_are_refused(lfw, face_model):
    for index, paths in enumerate(list(lfw.values())[::40]):
        with pytest.raises(Problem):
            find(face_model.detector, encoded(opened(paths[0].read_bytes()).rotate(90 * (1 + index % 3))), Stopwatch())


@pytest.mark.parametrize("name", ["Mercedes_Amor", "Coco_dEste", "Stephen_Silas"])
def test_a_face_in_profile_is_not_enrolled(lfw, face_model, name):
    with pytest.raises(Problem) as caught:
        quality.check(find(face_model.detector, lfw[name][0].read_bytes(), Stopwatch()))
    assert caught.value.reason == "turned_away"
