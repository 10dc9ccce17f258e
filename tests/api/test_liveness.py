"""The passive check, on real captures of a person and of their printed photo."""

import shutil
import sqlite3
from contextlib import closing

import pytest

from tests.support.calls import face, matched, refusal, refused
from tests.support.heads import captures, client_of, failures, needs_heads, searches
from tests.support.photos import encoded, opened
from tests.support.stack import on_one_database
from tests.support.threads import threaded
from tests.support.vendor import Linked
from veilface.client import Client
from veilface.models.manifest import ModelFolder
from veilface_edge.vectors import Vectoriser
from veilface_tools.synthetic import unit_vectors

pytestmark = [needs_heads, on_one_database]


@pytest.fixture
def live():
    return captures("live", "0003")[1]


@pytest.fixture
def printed():
    return captures("print", "0003")[1]


@pytest.fixture
def person(stack, engine):
    return stack.client.enroll(captures("live", "0003")[0], engines=[engine], name="Member").id


def test_the_print_that_opens_an_engine_for_files_does_not_open_a_new_one(stack, engine, person, live, printed):
    def outcomes():
        found = [stack.client.identify(engine, photo) for photo in (live, printed)]
        found += [stack.client.verify(engine, person, photo) for photo in (live, printed)]
        return [(decision.outcome, decision.liveness) for decision in found]

    assert outcomes() == [("match", "passed"), ("not_live", "failed")] * 2
    stack.client.change_engine(engine, liveness="off")
    assert outcomes() == [("match", "not_checked")] * 4


def test_an_engine_that_was_stored_with_no_mode_is_passive(stack, printed):
    engine = stack.new_engine(liveness="off")
    with closing(sqlite3.connect(stack.data.database)) as database, database:
        forget = "UPDATE engines SET policy = json_remove(policy, '$.liveness', '$.liveness_threshold') WHERE id = ?"
        database.execute(forget, [engine])
    assert stack.client.identify(engine, printed).outcome == "not_live"


def test_a_failure_searches_nothing_tells_nothing_and_is_audited_and_counted(stack, engine, person, live, printed):
    door, before = client_of(stack, [engine]), failures("passive")
    with searches() as search:
        decisions = [door.identify(engine, printed), *(door.verify(engine, who, printed) for who in (person, "nobody"))]
        assert not search.called
        assert door.identify(engine, live).person.name == "Member"
        assert search.call_count == 1
    for decision in decisions:
        assert decision.model_dump(exclude_none=True).keys() == {"id", "outcome", "liveness", "face", "milliseconds"}
        (entry,) = stack.client.audit_log(reference=decision.id)
        assert entry.person_id is None
        assert entry.detail | {"kind": ""} == {
            "kind": "",
            "outcome": "not_live",
            "liveness": "failed",
            "check": "passive",
        }
    assert failures("passive") == before + 3


def test_a_print_cannot_lock_its_person_out(stack, engine, person, live, printed):
    assert {stack.client.verify(engine, person, printed).outcome for _ in range(6)} == {"not_live"}
    assert matched(stack.client.verify(engine, person, live)) == person


def test_a_print_that_is_held_up_to_a_kiosk_gets_few_tries(stack, engine, printed):
    assert {stack.client.identify(engine, printed, limit_tries=True).outcome for _ in range(5)} == {"not_live"}
    assert refused(stack.client.identify, engine, printed, limit_tries=True) == ("rate_limited", "too_many_tries")


def test_one_print_among_live_frames_fails_the_attempt(stack, engine, person, live, printed):
    assert matched(stack.client.identify(engine, [live, live])) == person
    for frames in ([printed, live, live], [live, live, printed]):
        assert stack.client.identify(engine, frames).outcome == "not_live"


def test_the_threshold_is_the_engines_own(stack):
    doubtful = captures("live", "0001")
    usual, strict = stack.new_engine(), stack.new_engine(liveness_threshold=0.99)
    photo = next(photo for photo in doubtful if stack.client.identify(strict, photo).outcome == "not_live")
    assert stack.client.identify(usual, photo).liveness == "passed"
    for change in ({"liveness_threshold": 0}, {"liveness_threshold": 1}, {"liveness": "on"}, {"liveness": False}):
        assert refusal(stack.http.patch(f"/v1/engines/{usual}", json=change)) == (400, "invalid_request")


def test_a_face_that_fills_the_frame_is_asked_to_step_back(stack, engine, person, live):
    left, top, right, bottom = stack.client.identify(engine, live).face.box
    close = encoded(opened(live).crop((left - 20, top - 20, right + 20, bottom + 20)))
    assert refused(stack.client.identify, engine, close) == ("poor_quality", "too_close")
    assert matched(stack.client.identify(engine, [close, live])) == person
    stack.client.change_engine(engine, liveness="off")
    assert matched(stack.client.identify(engine, close)) == person


def test_an_embedding_is_its_senders_word_except_where_a_challenge_is_demanded(stack, engine, rng):
    sample = face(unit_vectors(rng, 1, 128)[0])
    person = stack.client.enroll(sample, engines=[engine]).id
    decision = stack.client.identify(engine, sample)
    assert (matched(decision), decision.liveness) == (person, "not_checked")
    assert refused(client_of(stack, [engine]).identify, engine, sample)[0] == "forbidden"
    stack.client.change_engine(engine, liveness="challenge")
    stack.client.exempt(engine, person)
    assert refused(stack.client.identify, engine, sample) == ("invalid_request", "challenge_required")
    assert refused(stack.client.verify, engine, person, sample) == ("invalid_request", "challenge_required")


def test_a_mode_that_is_set_during_a_request_holds_for_it(stack, printed, live, monkeypatch):
    look = Vectoriser.look_at_attempt

    def changing(*arguments, **options):
        stack.client.change_engine(engine, liveness=mode)
        return look(*arguments, **options)

    monkeypatch.setattr(Vectoriser, "look_at_attempt", changing)
    engine, mode = stack.new_engine(liveness="off"), "passive"
    assert stack.client.identify(engine, printed).outcome == "not_live"
    mode = "challenge"
    assert refused(stack.client.identify, engine, live)[1] == "challenge_required"


def test_an_invitation_takes_no_print_to_register_or_to_sign_in(stack, engine, live, printed):
    key, before = stack.client.invite([engine, files := stack.new_engine(liveness="off")]), failures("passive")
    invitation = Client(stack.url, key.key)
    assert {offer.engine: offer.liveness for offer in invitation.offers()} == {engine: "passive", files: "off"}
    with searches() as search:
        for engines in ([engine], [files], []):  # They could opt in to the other afterwards.
            assert refused(invitation.enroll, printed, engines=engines)[0] == "not_live"
        assert not search.called
    person = invitation.enroll(live, engines=[engine])
    assert refused(invitation.sign_in, printed)[0] == "not_live"
    assert invitation.sign_in(live).person_id == person.id
    audited = stack.client.audit_log(actor=key.id, action="liveness.failed")
    assert [(entry.person_id, entry.detail) for entry in audited] == [(None, {"check": "passive"})] * 4
    assert failures("passive") == before + 4


def test_a_photo_is_not_checked_if_a_key_enrols_it_or_no_engine_on_offer_asks(stack, engine, printed):
    files = stack.new_engine(liveness="off")
    assert client_of(stack, [engine], ["enroll"]).enroll(printed, engines=[engine]).engines == [engine]
    assert Client(stack.url, stack.client.invite([files]).key).enroll(printed, engines=[files]).engines == [files]


def test_a_linked_engines_invitation_is_checked_too(stack, live, printed):
    engine = Linked(stack).engine
    invitation = Client(stack.url, stack.client.invite([engine]).key)
    assert refused(invitation.enroll, printed, engines=[engine])[0] == "not_live"
    stack.client.change_engine(engine, liveness="challenge")
    assert refused(invitation.enroll, live, engines=[engine])[1] == "challenge_required"
    assert invitation.challenge(engine).steps
    assert not list(stack.client.events(engine))


def test_with_no_liveness_model_photos_are_refused_and_the_rest_works(stack, model_dir, tmp_path, live, rng):
    assert stack.client.ready().liveness
    ModelFolder(shutil.copytree(model_dir / "sface", tmp_path / "model")).rewrite(liveness=None)
    with threaded(tmp_path / "data", VEILFACE_MODEL_DIR=tmp_path / "model") as bare:
        engine, files, advice = bare.new_engine(), bare.new_engine(liveness="off"), "veilface models pull liveness"
        person = bare.client.enroll(live, engines=[engine, files]).id
        for reply in (
            bare.http.post(f"/v1/engines/{engine}/identify", content=live),
            bare.http.post(f"/v1/engines/{engine}/identify", content=live, params={"fixed_camera": True}),
            bare.http.post(f"/v1/engines/{engine}/verify", content=live, params={"person_id": person}),
            bare.as_key(bare.client.invite([engine]).key).post("/v1/people", content=live),
        ):
            assert (*refusal(reply), reply.json()["reason"]) == (503, "unavailable", "no_liveness_model")
            assert advice in reply.json()["detail"]
        assert (bare.client.ready().liveness, advice in str(bare.client.ready().warnings)) == (False, True)
        assert matched(bare.client.identify(files, live)) == person
        assert bare.client.identify(engine, face(unit_vectors(rng, 1, 128)[0])).liveness == "not_checked"
