"""A face enters an engine only on the word of someone with authority there, or after a comparison with one that did."""

from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.support.calls import body, face, matched, refusal
from tests.support.photos import ADMIRAL, ASTRONAUT
from tests.support.stack import on_one_database
from tests.support.vendor import Linked
from veilface.client import ApiError, Client
from veilface.faces.samples import altered
from veilface_tools.synthetic import at_distance, unit_vectors


def enroller(stack, engine):
    return Client(stack.url, stack.client.create_key(["enroll", "embeddings"], [engine]).key)


def test_a_face_that_one_engines_key_swapped_in_enters_no_other_until_an_admin_vouches(stack, engine):
    key, other, linked = enroller(stack, engine), stack.new_engine(), Linked(stack).engine
    person = stack.client.enroll(ADMIRAL, engines=[engine])
    key.remove_photo(person.id, person.photos[0].id)
    first = key.add_photo(person.id, ASTRONAUT)
    key.add_photo(person.id, altered(ASTRONAUT))  # Which is compared, but only with the swapped one.
    key.remove_photo(person.id, first.id)
    me = Client(stack.url, stack.client.create_token(person.id, [other, linked]).key)
    for client, target in ((me, other), (stack.client, other), (me, linked)):
        with pytest.raises(ApiError, match="An admin can vouch"):
            client.opt_in(person.id, target)
    assert [matched(stack.client.identify(each, ASTRONAUT)) for each in (engine, other)] == [person.id, None]
    stack.client.add_photo(person.id, ASTRONAUT)
    assert me.opt_in("me", other).notices == []


@on_one_database
def test_a_face_registered_under_an_erased_persons_id_enters_no_other_engine(stack, engine):
    key = enroller(stack, engine)
    key.erase(stack.client.enroll(ADMIRAL, engines=[engine], external_id=engine).id)
    key.enroll(ASTRONAUT, engines=[engine], external_id=engine)
    with pytest.raises(ApiError, match="An admin can vouch"):
        stack.client.opt_in(next(stack.client.people(external_id=engine)).id, stack.new_engine())


@on_one_database
def test_a_photo_that_was_compared_with_the_first_outlives_it(stack, engine):
    key, other = enroller(stack, engine), stack.new_engine()
    person = key.enroll(ASTRONAUT, engines=[engine])
    key.add_photo(person.id, altered(ASTRONAUT))
    key.remove_photo(person.id, person.photos[0].id)
    real = next(stack.client.people(engine=engine)).id
    stack.client.opt_in(real, other)
    assert matched(stack.client.identify(other, ASTRONAUT)) == real


@on_one_database
def test_a_loose_threshold_in_one_engine_vouches_for_no_other(stack, engine):
    loose = stack.new_engine(threshold=1.4)
    key, person = enroller(stack, loose), stack.client.enroll(ADMIRAL, engines=[loose])
    key.add_photo(person.id, ASTRONAUT)
    key.remove_photo(person.id, person.photos[0].id)
    assert refusal(stack.http.put(f"/v1/people/{person.id}/consents/{engine}")) == (409, "conflict")


@on_one_database
def test_an_unvouched_face_does_not_follow_a_vouched_one_into_another_engine(stack, engine):
    loose = stack.new_engine(threshold=1.4)
    key, person = enroller(stack, loose), stack.client.enroll(ADMIRAL, engines=[loose])
    key.remove_photo(person.id, person.photos[0].id)
    key.add_photo(person.id, ASTRONAUT)
    stack.client.add_photo(person.id, ADMIRAL)
    assert refusal(stack.http.put(f"/v1/people/{person.id}/consents/{Linked(stack).engine}")) == (409, "conflict")
    stack.client.opt_in(person.id, engine)
    me = stack.as_key(stack.client.create_token(person.id).key)
    assert refusal(me.post("/v1/people/me/photos", content=altered(ASTRONAUT))) == (403, "forbidden")
    assert [matched(stack.client.identify(engine, photo)) for photo in (ADMIRAL, ASTRONAUT)] == [person.id, None]


@on_one_database
def test_a_token_adds_only_its_own_persons_face_in_an_engine_or_in_none(stack, engine):
    person = stack.client.enroll(ASTRONAUT)
    me = stack.as_key(stack.client.create_token(person.id, [engine]).key)
    assert refusal(me.post("/v1/people/me/photos", content=ADMIRAL)) == (422, "different_person")
    assert refusal(me.post("/v1/people/me/photos?only_if_new=true", content=ASTRONAUT)) == (409, "same_photo")
    second = me.post("/v1/people/me/photos", content=altered(ASTRONAUT)).json()["id"]
    assert me.put(f"/v1/people/me/consents/{engine}").json()["notices"] == []
    for photo in (person.photos[0].id, second):
        assert me.delete(f"/v1/people/me/photos/{photo}").is_success
    assert refusal(me.post("/v1/people/me/photos", content=ADMIRAL)) == (403, "forbidden")
    assert stack.client.identify(engine, ADMIRAL).outcome == "no_match"


def test_of_the_same_photo_sent_many_times_at_once_one_is_new(stack, engine, rng):
    (vector,) = unit_vectors(rng, 1, 128)
    path = f"/v1/people/{stack.client.enroll(face(vector), engines=[engine]).id}/photos"
    further = [body(at_distance(rng, vector, 0.6), only_if_new=True) for _ in range(3)]
    with ThreadPoolExecutor(12) as pool:
        replies = list(pool.map(lambda document: stack.http.post(path, json=document), further * 4))
    assert sorted(reply.json().get("code", "added") for reply in replies) == ["added"] * 3 + ["same_photo"] * 9
    assert stack.client.engine(engine).templates == 4


def test_two_strangers_sent_at_once_do_not_both_take_an_empty_record(stack, engine):
    person = stack.client.enroll(ADMIRAL, engines=[engine])
    stack.client.remove_photo(person.id, person.photos[0].id)
    with ThreadPoolExecutor(2) as pool:
        sending = pool.map(lambda p: stack.http.post(f"/v1/people/{person.id}/photos", content=p), (ADMIRAL, ASTRONAUT))
        assert sorted(reply.status_code for reply in sending) == [201, 422]
