import pytest

from tests.support.calls import face, matched, refusal
from veilface.client import Embedding
from veilface_tools.synthetic import at_distance, unit_vectors


def test_an_engine_has_defaults_and_a_unique_id(stack):
    made = stack.http.post("/v1/engines", json={"id": "Office_1.a"})
    assert made.status_code == 201
    expected = {"model": "sface", "dimension": 128, "templates": 0, "threshold": 1.014, "pending_jobs": 0}
    assert made.json().items() >= (expected | {"cluster_count": 0, "false_match_rate": 0.001}).items()
    assert stack.http.get("/v1/engines/Office_1.a").json() == made.json()
    assert refusal(stack.http.post("/v1/engines", json={"id": "Office_1.a"})) == (409, "conflict")


def test_json_needs_no_content_type(stack):
    assert stack.http.post("/v1/engines", content='{"id": "from-curl"}').status_code == 201


def test_the_threshold_tightens_as_the_gallery_grows_but_not_for_verify(stack, engine, rng):
    vectors = unit_vectors(rng, 1000, 128)
    person = stack.client.enroll(face(vectors[0]), engines=[engine]).id
    probe = face(at_distance(rng, vectors[0], 0.98))
    assert matched(stack.client.identify(engine, probe)) == person
    stack.client.import_people(engine, "sface", [{"embedding": v.tolist()} for v in vectors[1:]])
    assert stack.client.engine(engine).threshold == 0.94
    assert stack.client.identify(engine, probe).outcome == "no_match"
    assert matched(stack.client.verify(engine, person, probe)) == person


def test_the_threshold_follows_people_and_counts_a_further_photo_as_half(stack, rng):
    engines, (vector,) = [stack.new_engine(false_match_rate=3e-5) for _ in range(2)], unit_vectors(rng, 1, 128)
    first, second = (stack.client.enroll(face(vector), engines=engines).id for _ in range(2))
    for _ in range(2):
        stack.client.add_photo(first, face(vector))
    state = stack.client.engine(engines[0])
    assert (state.people, state.templates, state.threshold) == (2, 4, 0.975)
    stack.client.withdraw(first, engines[0])
    stack.client.erase(second)
    assert [stack.client.engine(engine).people for engine in engines] == [0, 1]


def test_an_engine_beyond_its_calibration_says_so(stack):
    state = stack.client.engine(stack.new_engine(false_match_rate=1e-8))
    assert not state.calibrated
    assert "extrapolated" in state.warnings[0]


@pytest.mark.parametrize("dimension", [3, 192, 512, 2048])
def test_an_engine_for_ones_own_embeddings(stack, rng, dimension):
    engine, vectors = (
        stack.new_engine(model="mine", dimension=dimension, threshold=0.2),
        unit_vectors(rng, 6, dimension),
    )
    people = [stack.client.enroll(Embedding(7 * vector, "mine"), engines=[engine]).id for vector in vectors]
    assert stack.client.wait_until_compacted(engine).blocks < 6
    assert [matched(stack.client.identify(engine, Embedding(vector, "mine"))) for vector in vectors] == people


@pytest.mark.parametrize(
    ("fields", "cause"),
    [
        ({"id": "a/b"}, "id"),
        ({"id": ""}, "id"),
        ({"treshold": 0.5}, "treshold"),
        ({"threshold": 2}, "threshold"),
        ({"threshold": True}, "threshold"),
        ({"threshold": 0.5, "false_match_rate": 0.1}, "not both"),
        ({"false_match_rate": 0}, "false_match_rate"),
        ({"model": "mine"}, "dimension"),
        ({"model": "mine", "dimension": 64}, "threshold"),
        ({"model": "mine", "dimension": 4096, "threshold": 1}, "dimension"),
        ({"dimension": 512}, "has dimension 128"),
    ],
)
def test_a_bad_engine_is_refused_for_its_cause(stack, fields, cause):
    reply = stack.http.post("/v1/engines", json={"id": "never"} | fields)
    assert refusal(reply) == (400, "invalid_request")
    assert cause in reply.json()["detail"]
