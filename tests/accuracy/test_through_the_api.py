"""Real faces through REST, on default settings but for liveness. `make accuracy` prints the manual's figures."""

import shutil
from collections import Counter
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from tests.accuracy import sets
from tests.support import poor
from tests.support.calls import face
from tests.support.models import MODELS, ON_LFW, loaded
from tests.support.photos import encoded, opened
from tests.support.stack import on_one_database
from tests.support.threads import threaded
from veilface.client import ApiError
from veilface.errors import Problem
from veilface.faces.finding import find
from veilface.models.manifest import ModelFolder
from veilface.models.thresholds import DEFAULT_FALSE_MATCH_RATE, MARGIN
from veilface.runtime.timing import Stopwatch
from veilface_tools.calibration.faces import embed_all

pytestmark = pytest.mark.usefixtures("every_set")

NOISE = 0.005
# Model-labelled as sisters, by their surname and their one event. In a single gallery they would be most of the rate.
RELATIVES = {"Claire_Hentzen", "Morgan_Hentzen"}


class Site:
    """One engine. A refused photo is counted, and is a miss."""

    def __init__(self, stack, **options):
        self.client, self.engine = stack.client, stack.new_engine(liveness="off", **options)
        self.ids, self.refused = {}, Counter()

    @property
    def state(self):
        return self.client.engine(self.engine)

    def enrol(self, named):
        def one(name, sample):
            if name in self.ids:
                return self.client.add_photo(self.ids[name], sample, keep_photo=False)
            self.ids[name] = self.client.enroll(sample, engines=[self.engine], name=name, keep_photo=False).id
            return None

        self._each(lambda item: one(*item), named.items())

    def load(self, found, rows):
        people = [{"embedding": found.vectors[row].tolist(), "name": found.names[row]} for row in rows]
        if people:
            self.client.import_people(self.engine, self.state.model, people)

    def identify(self, samples):
        """A name, or None."""
        decisions = self._each(lambda sample: self.client.identify(self.engine, sample), samples)
        return [decision and decision.person and decision.person.name for decision in decisions]

    def recognises(self, attempts):
        names, samples = zip(*attempts, strict=True)
        answers = self.identify(samples)
        assert sum(answer not in (name, None) for name, answer in zip(names, answers, strict=True)) <= len(names) // 400
        return np.mean([answer == name for name, answer in zip(names, answers, strict=True)])

    def _each(self, call, items):
        def attempt(item):
            try:
                return call(item)
            except ApiError as error:
                assert error.status == 422
                self.refused[error.reason or error.code] += 1

        with ThreadPoolExecutor(2) as pool:
            return list(pool.map(attempt, items))


def read(path):
    return path.read_bytes()


@on_one_database
def test_decisions_are_those_of_a_plaintext_search(stack):
    lfw, site = sets.people("lfw"), Site(stack)
    members = [name for name in lfw if len(lfw[name]) == 2][:12]
    strangers = [name for name in lfw if len(lfw[name]) == 1][:12]
    site.enrol({name: read(lfw[name][0]) for name in members})
    answers, limit = site.identify([read(lfw[name][-1]) for name in members + strangers]), site.state.threshold
    found = embed_all(loaded("sface"), {name: lfw[name] for name in members + strangers}, lambda: None)[0]
    gallery = np.array([found.of([name]).vectors[0] for name in site.ids])
    for name, answer in zip(members + strangers, answers, strict=True):
        apart = np.linalg.norm(gallery - found.of([name]).vectors[-1], axis=1)
        best, second = np.sort(apart)[:2]
        if min(abs(best - limit), abs(second - best - MARGIN)) > NOISE:
            assert answer == (list(site.ids)[apart.argmin()] if best <= limit and second - best > MARGIN else None)
    assert (sum(map(bool, answers[:12])) >= 10, answers[12:]) == (True, [None] * 12)


@pytest.mark.slow
@on_one_database
@pytest.mark.parametrize("model", MODELS)
def test_strangers_are_kept_out(stack, model, rng, tell):
    """Half of a set's people are enrolled, and the others try. To save time, edge's own embeddings are sent."""
    lfw_strangers, lfw = sets.halves(sets.seen(model, "lfw"), "lfw")
    lfw_strangers = lfw_strangers.of(sorted(set(lfw_strangers.names) - RELATIVES))

    def firsts(found, name):
        rows = np.flatnonzero(sets.enrollable(found, name))
        return rows[np.unique(found.names[rows], return_index=True)[1]]

    for name in sets.FOLDERS:
        members, strangers = (lfw, lfw_strangers) if name == "lfw" else sets.halves(sets.seen(model, name), name)
        site, own = Site(stack, model=model), [] if name == "lfw" else firsts(members, name)
        filling, accepted = list(rng.permutation(firsts(lfw, "lfw"))), []
        probes = [face(vector, model) for vector in rng.permutation(strangers.vectors)[: 500 if name == "lfw" else 120]]
        for size in (5, 50, 500, 2000):
            site.load(members, own[site.state.people : size])
            site.load(lfw, [filling.pop() for _ in range(min(size - site.state.people, len(filling)))])
            stack.client.wait_until_compacted(site.engine)
            accepted.append(sum(map(bool, site.identify(probes))))
        tell(
            f"REST, {model}, {name}: of {len(probes)} strangers, {accepted} match among 5, 50, 500, {site.state.people}"
        )
        assert max(accepted) <= 2 * DEFAULT_FALSE_MATCH_RATE * len(probes)


@pytest.mark.slow
@on_one_database
@pytest.mark.parametrize(
    ("model", "name", "least"),
    [
        pytest.param("sface", "webcam", 0.95, marks=pytest.mark.ci),
        ("sface", "studio", 0.95),
        ("facenet-casia", "webcam", 0.8),
    ],
)
def test_a_sites_own_people_are_recognised_from_photos(stack, model, name, least, tell):
    site, people = Site(stack, model=model), sets.people(name)
    site.enrol({person: read(paths[0]) for person, paths in people.items()})
    share = site.recognises([(person, read(path)) for person, paths in people.items() for path in paths[1:]])
    tell(f"REST, {model}, {name}: {share:.1%} recognised; tightened by {site.state.tightened_by}; {site.refused}")
    assert share >= least


@pytest.mark.slow
@on_one_database
def test_sface_tells_thousands_apart_from_photos(stack, tell):
    lfw, site, shares = sets.people("lfw"), Site(stack), {}
    names = sorted(lfw, key=lambda name: len(lfw[name]) == 1)
    for done, size in ((0, 500), (500, 2000)):
        site.enrol({name: read(lfw[name][0]) for name in names[done:size]})
        shares[size] = site.recognises([(name, read(lfw[name][1])) for name in names[:size] if len(lfw[name]) > 1])
    thrice = [name for name in names if len(lfw[name]) > 2]
    shares["two frames"] = site.recognises([(name, list(map(read, lfw[name][1:]))) for name in thrice])
    site.enrol({name: read(lfw[name][1]) for name in thrice})
    shares["two photos"] = site.recognises([(name, read(lfw[name][2])) for name in thrice])
    accepted = sum(map(bool, site.identify([read(lfw[name][0]) for name in names[2000:]])))
    state, figures = site.state, {label: f"{share:.1%}" for label, share in shares.items()}
    tell(
        f"REST, sface, lfw: recognised {figures}; {accepted} of {len(names) - 2000} strangers match; {state.people} "
        f"people at {state.threshold}, tightened by {state.tightened_by}; {site.refused}"
    )
    assert np.all(np.array(list(shares.values())) >= [0.85, 0.8, 0.92, 0.92])
    assert accepted <= 2 * DEFAULT_FALSE_MATCH_RATE * (len(names) - 2000)


def spoilt(rng, kind, count, **options):
    """Each of another person of LFW."""
    for paths in list(sets.people("lfw").values())[3::7][:count]:
        photo = read(paths[0])
        yield encoded(
            kind(rng, opened(photo), find(loaded("sface").detector, photo, Stopwatch()).face, **options), quality=90
        )


@pytest.mark.slow
@on_one_database
@pytest.mark.parametrize("kind", poor.KINDS, ids=lambda kind: kind.__name__)
def test_poor_pictures_let_none_of_their_like_in(stack, kind, rng, tell):
    pictures = list(spoilt(rng, kind, 200))
    for model in MODELS:
        site = Site(stack, model=model)
        site.enrol({str(number): picture for number, picture in enumerate(pictures[:100])})
        refused, accepted = dict(site.refused), sum(map(bool, site.identify(pictures[100:]))) if site.ids else 0
        tell(f"REST, {model}, {kind.__name__}: {len(site.ids)} of 100 enrol, {accepted} of 100 others match; {refused}")
        assert accepted <= 1


@pytest.mark.slow
def test_facenet_with_a_table_from_lfw_alone_tightens_on_infrared_pictures(model_dir, tmp_path, rng, tell):
    """Embeddings get past the refusal. The same people, imported, show what an engine that did not check would do."""
    model = loaded("facenet-casia")
    ModelFolder(shutil.copytree(model_dir / "facenet-casia", tmp_path / "model")).rewrite(calibration=ON_LFW)
    with threaded(tmp_path / "data", VEILFACE_MODEL_DIR=tmp_path / "model") as stack:
        for label, settings in (("mild", (1.2, 0.6, 1.17, 6.5)), ("harsh", (2, 0.5, 1.25, 10))):
            faces = []
            for picture in spoilt(rng, poor.infrared, 400, settings=settings):
                try:
                    faces.append(face(model.template(find(model.detector, picture, Stopwatch())), "facenet-casia"))
                except Problem:
                    continue
            checked, unchecked = Site(stack), Site(stack)
            checked.enrol({str(number): sample for number, sample in enumerate(faces[:100])})
            people = [{"embedding": sample.values, "name": "x"} for sample in faces[:100]]
            stack.client.import_people(unchecked.engine, "facenet-casia", people)
            before, after = (sum(map(bool, site.identify(faces[100:]))) for site in (unchecked, checked))
            tell(
                f"REST, {label} infrared: tightened by {checked.state.tightened_by}; of {len(faces) - 100} strangers, "
                f"{after} match, and {before} without the check"
            )
            assert after <= 0.01 * (len(faces) - 100)
        assert before > 10 * max(after, 1)
