"""Challenges, answered with photos of real heads that turn."""

import base64
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from itertools import product

import pytest

from tests.support.calls import matched, refusal, refused
from tests.support.heads import (
    BOTH_WAYS,
    answer,
    captures,
    client_of,
    failures,
    flat_views,
    needs_heads,
    rigged,
    searches,
    views,
)
from tests.support.photos import encoded, opened
from tests.support.production import production, replica_of
from tests.support.stack import on_one_database
from tests.support.threads import threaded
from veilface.client import ApiError, Client
from veilface.runtime.ids import new_id

pytestmark = needs_heads

ENDED, LOCKED = ("conflict", "challenge_ended"), ("rate_limited", "challenges_locked")
REQUIRED = ("invalid_request", "challenge_required")


@pytest.fixture
def member():
    return views("01-1")


@pytest.fixture
def stranger():
    return views("05-1")


@pytest.fixture
def engine(stack):
    return stack.new_engine(liveness="challenge", pseudonyms=False)


@pytest.fixture
def person(stack, engine, member):
    return stack.client.enroll(member["front"], engines=[engine]).id


@pytest.fixture
def door(stack, engine):
    return client_of(stack, [engine])


def attempt(client, engine, seen, steps=None):
    return client.identify(engine, answer(rigged(client, engine), seen, steps))


def fail(client, engine, seen):
    assert attempt(client, engine, seen, ["front"] * 4).outcome == "not_live"


def wait_for(client, engine):
    with pytest.raises(ApiError) as caught:
        client.challenge(engine)
    assert (caught.value.code, caught.value.reason) == LOCKED
    return caught.value.retry_after


@on_one_database
def test_a_person_who_turns_as_asked_matches_and_their_photo_alone_does_not(engine, person, door, member, stranger):
    with searches() as search:
        assert refused(door.identify, engine, member["front"]) == REQUIRED
        assert refused(door.verify, engine, person, member["front"]) == REQUIRED
        assert not search.called
    decision = door.identify(engine, answer(door.challenge(engine), member))
    assert (matched(decision), decision.liveness) == (person, "passed")
    assert matched(door.verify(engine, person, answer(door.challenge(engine), member))) == person
    decision = attempt(door, engine, stranger)
    assert (decision.outcome, decision.liveness) == ("no_match", "passed")


@on_one_database
def test_no_wrong_answer_is_searched(stack, engine, person, door, member, stranger):
    stack.client.change_engine(engine, lockout_attempts=0)
    left, right, front = member["left"], member["right"], member["front"]
    wrong = {
        "order": [[right], [left], [left], [right]],
        "still": [[front]] * 4,
        "flat": [[flat_views(front, 30)[step]] for step in BOTH_WAYS],
        "another's turn": [[left], [right], [right], [stranger["left"]]],
        "another's frame": [[left], [right, stranger["right"]], [right], [left]],
        "shaking": [[left, right]] * 4,
        "no face": [[left], [right], [right], [encoded(opened(front).crop((0, 0, 60, 60)))]],
    }
    before = failures("challenge")
    with searches() as search:
        for name, steps in wrong.items():
            decision = door.identify(engine, replace(answer(rigged(door, engine), member), steps=steps))
            assert (decision.outcome, decision.person, decision.distance) == ("not_live", None, None), name
        assert not search.called
    audited = stack.client.audit_log(engine=engine, action="decision")
    assert [(entry.person_id, entry.detail["check"]) for entry in audited] == [(None, "challenge")] * len(wrong)
    assert failures("challenge") == before + len(wrong)
    late = [[front, member[step], member[step], front] for step in BOTH_WAYS]
    assert matched(door.identify(engine, replace(answer(rigged(door, engine), member), steps=late))) == person


@on_one_database
def test_every_frame_must_look_live_and_the_front_ones_must_be_of_whoever_turns(
    stack, engine, person, door, member, stranger
):
    files = [("image", stranger["front"]), ("image", member["front"]), ("image", member["front"])]
    files += [(f"step_{number}", stranger[step]) for number, step in enumerate(BOTH_WAYS, 1)]
    fields = {"challenge": rigged(stack.client, engine).id}
    reply = stack.http.post(f"/v1/engines/{engine}/identify", files=files, data=fields)
    assert refusal(reply) == (422, "different_person")
    decision = attempt(door, engine, member | {"front": captures("print", "0003")[1]})
    assert [entry.detail["check"] for entry in stack.client.audit_log(reference=decision.id)] == ["passive"]


@on_one_database
def test_turned_frames_that_do_not_look_live_make_no_turn(engine, person, door, member):
    def too_close(photo):
        left, top, right, bottom = door.identify(
            engine, answer(rigged(door, engine), member | {"front": photo})
        ).face.box
        return encoded(opened(photo).crop((left - 15, top - 15, right + 15, bottom + 15)))

    assert attempt(door, engine, member | {"left": too_close(member["left"])}).outcome == "not_live"


@on_one_database
def test_an_answer_is_judged_on_an_engine_that_demands_none(stack, engine, person, door, member):
    for mode in ("passive", "off"):
        stack.client.change_engine(engine, liveness=mode)
        fail(door, engine, member)
        assert attempt(door, engine, member).liveness == "passed"


@pytest.mark.slow("postgresql")
def test_a_challenge_is_good_once_for_its_key_and_engine_and_not_for_long(stack, engine, person, member, advance):
    door = client_of(stack, [engine, other := stack.new_engine()])
    good = answer(door.challenge(engine), member)
    assert refused(door.identify, other, good) == refused(client_of(stack, [engine]).identify, engine, good) == ENDED
    for made_up in (new_id(), "x", "\0"):
        assert refused(door.identify, engine, replace(good, challenge=made_up)) == ENDED
    advance(seconds=60)
    assert matched(door.identify(engine, good)) == person
    assert refused(door.identify, engine, good) == refused(door.verify, engine, person, good) == ENDED
    failed, late = door.challenge(engine), door.challenge(engine)
    assert door.identify(engine, answer(failed, member, ["front"] * 4)).outcome == "not_live"
    assert refused(door.identify, engine, answer(failed, member)) == ENDED
    advance(seconds=91)
    assert refused(door.identify, engine, answer(late, member)) == ENDED


def outcomes_at_once(clients, engine, sample):
    def outcome(client):
        try:
            return client.identify(engine, sample).outcome
        except ApiError as error:
            return error.reason

    with ThreadPoolExecutor(len(clients)) as pool:
        return Counter(pool.map(outcome, clients))


def test_an_answer_that_is_sent_several_times_at_once_passes_once(engine, person, door, member):
    found = outcomes_at_once([door] * 4, engine, answer(door.challenge(engine), member))
    assert found == {"match": 1, "challenge_ended": 3}


@pytest.mark.slow
def test_replicas_share_challenges(tmp_path, postgres, member):
    with production(tmp_path / "data", postgres) as stack, replica_of(stack) as replica:
        engine, clients = stack.new_engine(liveness="challenge"), [stack.client, replica.client]
        person = stack.client.enroll(member["front"], engines=[engine]).id
        assert matched(replica.client.identify(engine, answer(stack.client.challenge(engine), member))) == person
        found = outcomes_at_once(clients * 2, engine, answer(replica.client.challenge(engine), member))
        assert found == {"match": 1, "challenge_ended": 3}


@pytest.mark.slow
def test_a_restart_revives_no_challenge_and_ends_no_lockout(tmp_path, member):
    with threaded(tmp_path / "data") as stack:
        engine, locked = stack.new_engine(), stack.new_engine(lockout_attempts=1)
        used, unused = (answer(stack.client.challenge(engine), member) for _ in range(2))
        stack.client.identify(engine, used)
        fail(stack.client, locked, member)
    with threaded(tmp_path / "data") as stack:
        assert refused(stack.client.challenge, locked) == LOCKED
        assert refused(stack.client.identify, engine, used) == ENDED
        assert stack.client.identify(engine, unused).liveness == "passed"


@on_one_database
def test_all_sixteen_orders_are_drawn_about_equally(stack):
    """A fair draw fails this about twice in a million runs."""
    engine = stack.new_engine(lockout_attempts=0)
    drawn = Counter(tuple(stack.client.challenge(engine).steps) for _ in range(256))
    assert drawn.keys() == set(product(("left", "right"), repeat=4))
    assert sum((count - 16) ** 2 / 16 for count in drawn.values()) < 57


@pytest.mark.slow("postgresql")
def test_failures_lock_one_key_out_for_ever_longer_until_someone_is_let_in(
    stack, engine, person, door, member, stranger, advance
):
    stack.client.change_engine(engine, lockout_attempts=2, lockout_seconds=100)
    fail(door, engine, member)
    for wait in (30, 60, 100):
        fail(door, engine, member)
        assert wait - 20 < wait_for(door, engine) <= wait
        advance(seconds=wait)
        assert attempt(door, engine, stranger).outcome == "no_match"
    fail(door, engine, member)
    assert matched(attempt(stack.client, engine, member)) == person
    assert wait_for(door, engine)
    advance(seconds=100)
    assert matched(attempt(door, engine, member)) == person
    fail(door, engine, member)
    assert door.challenge(engine).steps


@pytest.mark.slow("postgresql")
def test_nobody_can_draw_until_a_challenge_suits_them(stack, engine, door, advance):
    for _ in range(5):
        door.challenge(engine)
    assert 70 < wait_for(door, engine) <= 90
    advance(seconds=90)
    assert wait_for(door, engine) <= 30
    advance(seconds=30)
    door.challenge(engine)
    assert wait_for(door, engine) > 70
    stack.client.end_challenge_lockouts(engine)
    assert len(list(stack.client.audit_log(engine=engine, action="challenges.unlocked"))) == 1
    for _ in range(5):
        door.challenge(engine)
    advance(minutes=62)
    assert door.challenge(engine).id != door.challenge(engine).id


@pytest.mark.slow("postgresql")
def test_only_someone_who_is_exempt_matches_without_turning(stack, engine, person, door, member, stranger):
    live, printed = captures("live", "0003")[1], captures("print", "0003")[1]
    exempt = stack.client.enroll(live, engines=[engine, other := stack.new_engine(liveness="challenge")]).id
    stack.client.exempt(engine, exempt)
    assert {consent.engine: consent.exempt for consent in stack.client.person(exempt).consents} == {
        engine: True,
        other: False,
    }
    assert matched(door.identify(engine, live)) == matched(door.verify(engine, exempt, live)) == exempt
    assert door.identify(engine, printed).outcome == door.verify(engine, exempt, printed).outcome == "not_live"
    assert (
        refused(stack.client.identify, other, live) == refused(door.verify, engine, person, member["front"]) == REQUIRED
    )
    known, unknown = (
        stack.http.post(f"/v1/engines/{engine}/identify", content=one["front"]) for one in (member, stranger)
    )
    assert (known.json(), known.headers.keys()) == (unknown.json(), unknown.headers.keys())
    assert known.json()["reason"] == "challenge_required"
    stack.client.end_exemption(engine, exempt)
    assert refused(door.identify, engine, live) == REQUIRED
    actions = [entry.action for entry in stack.client.history(exempt) if entry.action.startswith("exemption")]
    assert sorted(actions) == ["exemption.ended", "exemption.granted"]


@on_one_database
def test_an_exemption_outlasts_a_renewal_and_not_a_withdrawal(stack, engine, person, door, member):
    stack.client.exempt(engine, person)
    assert stack.client.opt_in(person, engine).exempt
    stack.client.withdraw(person, engine)
    assert refused(stack.client.exempt, engine, person)[0] == "not_found"
    stack.client.opt_in(person, engine)
    assert refused(door.identify, engine, member["front"]) == REQUIRED
    own = Client(stack.url, stack.client.create_token(person, [engine]).key)
    assert refused(own.exempt, engine, "me")[0] == "forbidden"


@on_one_database
def test_a_stranger_gets_few_tries_at_someone_who_is_exempt(stack, engine, person, door, stranger):
    stack.client.exempt(engine, person)
    with searches() as search:
        reasons = [refused(door.identify, engine, stranger["front"], limit_tries=True)[1] for _ in range(6)]
    assert (reasons, search.call_count) == (["challenge_required"] * 5 + ["too_many_tries"], 5)
    assert {door.verify(engine, person, stranger["front"]).outcome for _ in range(5)} == {"no_match"}
    assert refused(door.verify, engine, person, stranger["front"])[1] == "locked_out"


@on_one_database
def test_an_invitation_answers_a_challenge_to_register_and_none_to_sign_in(stack, engine, door, member):
    invitation = Client(stack.url, stack.client.invite([engine, passive := stack.new_engine()]).key)
    assert refused(invitation.enroll, member["front"], engines=[passive]) == REQUIRED
    assert refused(invitation.challenge, stack.new_engine())[0] == "forbidden"
    assert refused(invitation.enroll, answer(door.challenge(engine), member)) == ENDED
    drawn = invitation.challenge(engine)
    assert refused(invitation.enroll, answer(drawn, member, ["front"] * 4))[0] == "not_live"
    assert refused(invitation.enroll, answer(drawn, member)) == ENDED
    person = invitation.enroll(answer(invitation.challenge(engine), member), engines=[engine])
    assert (person.engines, len(person.photos)) == ([engine], 1)
    assert refused(invitation.challenge, engine)[0] == "unauthorized"
    assert invitation.sign_in(member["front"]).person_id == person.id


@on_one_database
def test_a_malformed_answer_is_explained_and_leaves_the_challenge_open(stack, engine, person, member):
    path, drawn = f"/v1/engines/{engine}/identify", rigged(stack.client, engine)
    frames = {"image": member["front"]} | {f"step_{n}": member[step] for n, step in enumerate(drawn.steps, 1)}
    good = {name: base64.b64encode(frame).decode() for name, frame in frames.items()} | {"challenge": drawn.id}
    embedding = {"image": None, "embedding": [1] * 128, "model": "sface"}
    for change, word in [
        *(({"challenge": bad}, "`challenge`") for bad in (None, "", 7, [drawn.id], {"id": 1}, "é", "x" * 65, False)),
        *(({"step_2": bad}, "`step_2`") for bad in (None, [], [good["step_2"]] * 5, 7, [[]], {}, "!", "", ["AAAA"])),
        ({"step_5": good["step_1"]}, "step_5"),
        ({"step_0": good["step_1"]}, "step_0"),
        ({"image": None}, "`image`"),
        (embedding, "photos"),
    ]:
        reply = stack.http.post(path, json=good | change)
        assert (refusal(reply)[0], word in reply.json()["detail"]) == (400, True), (change.keys(), reply.text)
        assert good["step_1"][100:130] not in reply.text
    for files, fields, word in [
        (frames, {}, "`challenge`"),
        (frames, {"challenge": [drawn.id] * 2}, "`challenge`"),
        (frames | {"step_3": b""}, {"challenge": drawn.id}, "`step_3`"),
        (frames | {"step_3": b"text"}, {"challenge": drawn.id}, "`step_3`"),
        (frames | {"step_5": member["left"]}, {"challenge": drawn.id}, "`step_4`"),
        ({"image": member["front"]}, {"challenge": drawn.id}, "`step_1`"),
    ]:
        reply = stack.http.post(path, files=files, data=fields)
        assert (refusal(reply)[0], word in reply.json()["detail"]) == (400, True), reply.text
    assert refusal(stack.http.post(path, content=member["front"], params={"challenge": drawn.id}))[0] == 400
    assert refusal(stack.http.post(f"/v1/people/{person}/photos", json=good))[0] == 400
    assert stack.http.post(path, files=frames, data={"challenge": drawn.id}).json()["outcome"] == "match"
