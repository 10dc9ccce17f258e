import base64

from tests.support.calls import body, face, matched, refusal
from tests.support.photos import ADMIRAL, ASTRONAUT, encoded, with_bystander
from veilface.client.faces import stage_times
from veilface.faces.boxes import overlap
from veilface.faces.samples import altered
from veilface.models.thresholds import MARGIN
from veilface_tools.synthetic import at_distance, unit_vectors


def test_a_photo_in_the_person_out_however_it_is_sent(stack, engine):
    person = stack.client.enroll(ASTRONAUT, engines=[engine], name="Eileen Collins")
    photo, path = altered(ASTRONAUT), f"/v1/engines/{engine}/identify"
    for reply in (
        stack.http.post(path, files={"image": ("notes.txt", photo, "text/plain")}),
        stack.http.post(path, files={"image": (None, photo)}),
        stack.http.post(path, content=photo),
        stack.http.post(path, content=photo, headers={"Content-Type": "application/json"}),
        stack.http.post(path, json={"image": base64.b64encode(photo).decode()}),
    ):
        decision = reply.json()
        assert decision["person"] == {"id": person.id, "name": "Eileen Collins", "external_id": None}
        assert (decision["outcome"], decision["liveness"]) == ("match", "passed")
        assert 0.1 < decision["distance"] < 0.6
        assert overlap(decision["face"]["box"], person.face.box) > 0.4
        assert {"detect", "embed", "encrypt", "search"} <= stage_times(reply.headers["Server-Timing"]).keys()
    stranger = stack.client.identify(engine, ADMIRAL)
    assert (stranger.outcome, stranger.person, stranger.distance) == ("no_match", None, None)


def test_an_enrolled_bystander_does_not_let_a_stranger_in(stack):
    engine = stack.new_engine(liveness="off")  # The scene is pasted together from pictures.
    bystander = stack.client.enroll(ADMIRAL, engines=[engine]).id
    scene = with_bystander(ASTRONAUT, ADMIRAL, bystander_side=200)
    assert matched(stack.client.identify(engine, encoded(scene.crop((0, 0, 350, 560))))) == bystander
    assert stack.client.identify(engine, encoded(scene)).outcome == "no_match"


def test_verify_considers_only_the_claimed_person(stack, engine):
    astronaut, admiral = (stack.client.enroll(photo, engines=[engine]).id for photo in (ASTRONAUT, ADMIRAL))
    stack.client.wait_until_compacted(engine)
    path = f"/v1/engines/{engine}/verify"
    assert stack.http.post(path, files={"image": ADMIRAL}, data={"person_id": admiral}).json()["outcome"] == "match"
    assert stack.http.post(path, content=ADMIRAL, params={"person_id": astronaut}).json()["outcome"] == "no_match"
    assert refusal(stack.http.post(path, content=ADMIRAL)) == (400, "invalid_request")
    elsewhere = f"/v1/engines/{stack.new_engine()}/verify"
    assert refusal(stack.http.post(elsewhere, content=ADMIRAL, params={"person_id": admiral})) == (404, "not_found")


def test_a_persons_own_photos_do_not_hide_a_close_rival(stack, engine, rng):
    (probe,) = unit_vectors(rng, 1, 128)
    person = stack.client.enroll(face(at_distance(rng, probe, 1.0)), engines=[engine]).id
    for _ in range(4):
        stack.client.add_photo(person, face(at_distance(rng, probe, 1.0)))
    assert matched(stack.client.identify(engine, face(probe))) == person
    stack.client.enroll(face(at_distance(rng, probe, 1.03)), engines=[engine])  # Beyond the threshold itself.
    decision = stack.client.identify(engine, face(probe))
    assert (decision.outcome, decision.person, decision.distance) == ("ambiguous", None, None)


def test_a_rival_within_the_threshold_but_beyond_the_margin_is_no_obstacle(stack, engine, rng):
    (probe,) = unit_vectors(rng, 1, 128)
    distances = (0.5, 0.5 + MARGIN + 0.01)
    person, _ = (stack.client.enroll(face(at_distance(rng, probe, each)), engines=[engine]).id for each in distances)
    assert matched(stack.client.identify(engine, face(probe))) == person
    stack.client.enroll(face(at_distance(rng, probe, 0.5 + MARGIN - 0.01)), engines=[engine])
    assert stack.client.identify(engine, face(probe)).outcome == "ambiguous"


def test_a_scaled_probe_gains_nothing(stack, engine, rng):
    (vector,) = unit_vectors(rng, 1, 128)
    stack.client.enroll(face(vector), engines=[engine])
    for scale in (3, 1e300):
        probes = [face(scale * at_distance(rng, vector, distance)) for distance in (1.2, 0.8)]
        far, near = (stack.client.identify(engine, probe) for probe in probes)
        assert (far.outcome, near.outcome, near.distance) == ("no_match", "match", 0.8)


def test_a_distance_needs_its_scope(stack, engine, rng):
    (vector,) = unit_vectors(rng, 1, 128)
    stack.client.enroll(face(vector), engines=[engine])
    probe = body(at_distance(rng, vector, 0.52))
    for extra, distance in (([], None), (["distances"], 0.52)):
        door = stack.with_scopes(["identify", "embeddings", *extra], [engine])
        decision = door.post(f"/v1/engines/{engine}/identify", json=probe).json()
        assert (decision["outcome"], decision["distance"]) == ("match", distance)
