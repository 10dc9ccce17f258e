"""Several frames, an engine's rate and its check of itself, and moving between models."""

import base64
import json

import numpy as np
import pytest

from tests.support.calls import body, face, matched, refusal
from tests.support.models import DETECTING
from tests.support.photos import ADMIRAL, ASTRONAUT, encoded, opened, public_data
from tests.support.stack import on_one_database
from veilface.client import ApiError, Client
from veilface.faces.samples import altered
from veilface.models.tables import SHIPPED
from veilface.models.thresholds import distance_at
from veilface_tools.synthetic import at_distance, unit_vectors

NOBODY = encoded(opened(ASTRONAUT).crop((300, 250, 512, 512)))


def searches(stack, engine):
    return len(list(stack.client.audit_log(engine=engine, action="decision")))


@on_one_database
def test_frames_are_fused_into_one_search_and_those_with_no_face_are_passed_over(stack, engine, tmp_path):
    person, frames = stack.client.enroll(ADMIRAL, engines=[engine]).id, [NOBODY, altered(ADMIRAL), ADMIRAL]
    alone, fused = (stack.client.identify(engine, sent) for sent in (frames[1], frames))
    assert (matched(fused), fused.face) == (person, alone.face)
    assert fused.distance == pytest.approx(alone.distance / 2, abs=0.03)
    form = {"files": [("image", frame) for frame in frames], "data": {"person_id": person}}
    assert stack.http.post(f"/v1/engines/{engine}/verify", **form).json()["outcome"] == "match"
    for index, frame in enumerate(frames):
        (tmp_path / f"{index}.jpg").write_bytes(frame)
    assert stack.run("identify", *tmp_path.glob("*.jpg"), "--engine", engine).returncode == 0
    assert searches(stack, engine) == 4


@on_one_database
@pytest.mark.parametrize("model", DETECTING)
def test_frames_of_different_people_or_too_many_or_a_broken_one_search_nothing(stack, model):
    engine = stack.new_engine(model=model)
    stack.client.enroll(ADMIRAL, engines=[engine])
    for frames, expected in (
        ([ADMIRAL, ADMIRAL, ASTRONAUT], (422, "different_person")),
        ([ASTRONAUT, ADMIRAL], (422, "different_person")),
        ([NOBODY] * 2, (422, "no_face")),
        ([ADMIRAL, b"junk"], (400, "invalid_image")),
        ([ADMIRAL] * 6, (400, "invalid_request")),
        ([], (400, "invalid_request")),
    ):
        sent = {"images": [base64.b64encode(frame).decode() for frame in frames]}
        assert refusal(stack.http.post(f"/v1/engines/{engine}/identify", json=sent)) == expected
    assert refusal(stack.http.post("/v1/people", files=[("image", ADMIRAL)] * 2)) == (400, "invalid_request")
    assert searches(stack, engine) == 0


@on_one_database
def test_only_a_caller_who_asks_has_a_strangers_tries_limited(stack, engine, rng):
    member, stranger = unit_vectors(rng, 2, 128)
    stack.client.enroll(face(member), engines=[engine])

    def statuses(vector, **fields):
        sent = (body(at_distance(rng, vector, 0.5), **fields) for _ in range(6))
        return [stack.http.post(f"/v1/engines/{engine}/identify", json=each).status_code for each in sent]

    assert statuses(stranger, limit_tries=True) == [200] * 5 + [429]
    assert statuses(member, limit_tries=True) == statuses(stranger) == [200] * 6


@on_one_database
@pytest.mark.parametrize("model", DETECTING)
def test_the_webcams_look_alikes_are_kept_apart(stack, model):
    folder = public_data("webcam/live") or pytest.skip("VEILFACE_TEST_DATA has no webcam/")
    members, strangers = ([path.read_bytes() for path in sorted((folder / n).iterdir())] for n in ("0009", "0003"))
    engine = stack.new_engine(model=model)
    person = stack.client.enroll(members[0], engines=[engine]).id
    assert [matched(stack.client.identify(engine, photo)) for photo in strangers[::2]] == [None] * 7
    assert matched(stack.client.identify(engine, strangers[:5])) is None
    assert matched(stack.client.identify(engine, members[1:6])) == person
    with pytest.raises(ApiError, match="same face"):
        stack.client.identify(engine, [members[1], strangers[0]])


def test_the_rate_can_be_changed_and_can_replace_a_fixed_threshold(stack, rng):
    (vector,), table = unit_vectors(rng, 1, 128), SHIPPED["sface"]
    engine, probe = stack.new_engine(threshold=1.2), face(at_distance(rng, vector, 0.97))
    person = stack.client.enroll(face(vector), engines=[engine]).id
    for rate, expected in ((1e-6, None), (1e-4, person)):
        state = stack.client.change_engine(engine, false_match_rate=rate)
        assert (state.false_match_rate, state.threshold) == (rate, round(distance_at(table, rate), 3))
        assert matched(stack.client.identify(engine, probe)) == expected
    own = stack.new_engine(model="mine", dimension=8, threshold=0.5)
    for name, rate in ((engine, None), (engine, 0), (engine, "0.1"), (own, 0.01)):
        reply = stack.http.patch(f"/v1/engines/{name}", json={"false_match_rate": rate})
        assert (refusal(reply), "false_match_rate" in reply.text) == ((400, "invalid_request"), True)


def test_an_engine_tightens_when_its_people_are_alike_and_never_loosens(stack, engine, rng):
    (centre,) = unit_vectors(rng, 1, 128)
    members, strangers = ([at_distance(rng, centre, 0.72) for _ in range(count)] for count in (32, 8))
    stack.client.import_people(engine, "sface", [{"embedding": vector.tolist()} for vector in members[:10]])
    assert all(stack.client.identify(engine, face(vector)).outcome != "no_match" for vector in strangers)
    people = [stack.client.enroll(face(vector), engines=[engine]).id for vector in members[10:]]
    state = stack.client.engine(engine)
    assert (state.enrolments_checked, state.tightened_by > 0.15) == (22, True)
    assert "lowered its thresholds" in state.warnings[0]
    assert next(stack.client.audit_log(engine=engine, action="engine.tightened")).detail["tightened_by"] > 0.1
    assert all(stack.client.identify(engine, face(vector)).outcome == "no_match" for vector in strangers)
    assert matched(stack.client.identify(engine, face(at_distance(rng, members[-1], 0.5)))) == people[-1]
    for vector in unit_vectors(rng, 3, 128):
        stack.client.enroll(face(vector), engines=[engine])
    assert stack.client.change_engine(engine, false_match_rate=0.01).tightened_by == state.tightened_by
    afresh = stack.client.change_engine(engine, recalibrate=True)
    assert (afresh.tightened_by, afresh.enrolments_checked, afresh.false_match_rate) == (0, 0, 0.01)


def test_an_opt_in_and_an_invitation_are_checked_too_but_coming_back_is_not_counted(stack, engine, rng):
    stack.client.enroll(face(rng.normal(size=128)), engines=[engine])
    person = stack.client.enroll(ADMIRAL).id
    own = Client(stack.url, stack.client.create_token(person, [engine]).key)
    assert own.opt_in("me", engine).notices == []
    invited = Client(stack.url, stack.client.invite([engine]).key).enroll(ASTRONAUT, engines=[engine])
    assert [notice.code for notice in invited.notices] == ["another_photo_would_help"]
    for client in (stack.client, own):
        client.withdraw(person, engine)
        client.opt_in(person, engine)
    assert stack.client.engine(engine).enrolments_checked == 2


@on_one_database
def test_a_gallery_that_outgrows_facenet_is_told_to_move_to_sface(stack, rng):
    engine = stack.new_engine(model="facenet-casia")
    assert (stack.client.engine(engine).better_model, stack.client.engine(engine).warnings) == (None, [])
    stack.client.import_people(engine, "facenet-casia", [{"embedding": v.tolist()} for v in unit_vectors(rng, 60, 128)])
    assert stack.client.engine(engine).better_model == "sface"
    assert f"veilface engines move {engine} sface" in stack.run("doctor").stdout


@on_one_database
def test_real_photos_move_from_facenet_to_sface_and_keep_a_strict_rate(stack, lfw):
    pairs = [[path.read_bytes() for path in paths[:2]] for paths in lfw.values() if len(paths) > 1][:12]
    engine = stack.new_engine(model="facenet-casia", false_match_rate=1e-4)
    people = [stack.client.enroll(first, engines=[engine]).id for first, _ in pairs]

    def recognised():
        answers = [matched(stack.client.identify(engine, second)) for _, second in pairs]
        assert all(answer in (person, None) for answer, person in zip(answers, people, strict=True))
        return np.count_nonzero(answers)

    before, moved = recognised(), json.loads(stack.run("engines", "move", engine, "sface", "--json").stdout)
    assert [moved[name] for name in ("model", "templates", "false_match_rate", "enrolments_checked")] == [
        "sface",
        12,
        1e-4,
        0,
    ]
    assert recognised() >= max(10, before)
