import base64
import json
from datetime import timedelta

import pytest

from tests.support.calls import body, face, matched, refusal
from tests.support.photos import ADMIRAL, ASTRONAUT, opened
from tests.support.stack import eventually
from veilface import api
from veilface.client import ApiError, Client
from veilface.faces.samples import altered
from veilface.runtime.ids import now
from veilface_tools.synthetic import unit_vectors

SECOND = 1 / 86_400


def test_a_consent_records_its_terms_and_an_outdated_notice_is_refused(stack, rng):
    engine = stack.new_engine(purpose="Doors", notice="We open doors.", notice_version="2", consent_days=30)
    (vector,), soon = unit_vectors(rng, 1, 128), now() + timedelta(days=1)
    (default,) = stack.client.enroll(face(vector), engines=[engine]).consents
    assert (default.purpose, default.notice_version, default.release) == ("Doors", "2", ["name"])
    assert default.expires_at - default.granted_at == timedelta(days=30)
    own = api.Terms(purpose="Lifts", expires_at=soon, release=[])
    (chosen,) = stack.client.enroll(face(vector), engines=[engine], consent=own).consents
    assert (chosen.purpose, chosen.expires_at, chosen.release) == ("Lifts", soon, [])
    for terms, status in (
        ({"notice_version": "1"}, 409),
        ({"expires_at": "2001-01-01T00:00Z"}, 400),
        ({"release": ["x"]}, 400),
    ):
        assert refusal(stack.http.post("/v1/people", json=body(vector, engines=[engine], consent=terms)))[0] == status
    assert stack.client.engine(engine).templates == 2


def test_a_person_opts_in_with_no_new_photo_then_exports_withdraws_and_erases(stack):
    home, offered, closed = (stack.new_engine() for _ in range(3))
    person = stack.client.enroll(ADMIRAL, engines=[home], name="Grace", attributes={"floor": 3})
    me = Client(stack.url, stack.client.create_token(person.id, [offered]).key)
    assert {offer.engine for offer in me.offers()} == {home, offered}
    with pytest.raises(ApiError, match="does not offer"):
        me.opt_in("me", closed)
    first = me.opt_in("me", offered)
    assert me.opt_in("me", offered).pseudonym == first.pseudonym
    assert stack.client.engine(offered).templates == 1
    assert matched(stack.client.identify(offered, altered(ADMIRAL))) == person.id
    export = me.export("me")
    assert (export.person.name, export.person.attributes) == ("Grace", {"floor": 3})
    assert opened(base64.b64decode(export.photos[person.photos[0].id])).size == opened(ADMIRAL).size
    assert [entry.action for entry in export.history] == [
        "person.registered",
        "consent.granted",
        "key.created",
        "photo.read",
        "consent.granted",
        "consent.renewed",
        "decision",
    ]
    me.withdraw("me", offered)
    assert [matched(stack.client.identify(engine, ADMIRAL)) for engine in (home, offered)] == [person.id, None]
    receipt = me.erase("me")
    assert me.wait_until_purged(receipt.id).erased == "person"
    assert me.erase("me").id == receipt.id
    with pytest.raises(ApiError, match="no such person"):
        me.export("me")


def test_opting_in_needs_a_kept_photo_and_leaves_out_someone_elses(stack, engine):
    person = stack.client.enroll(ADMIRAL, keep_photo=False).id
    assert refusal(stack.http.put(f"/v1/people/{person}/consents/{engine}")) == (409, "conflict")
    for photo in (ADMIRAL, ASTRONAUT):
        stack.client.add_photo(person, photo)
    assert [notice.code for notice in stack.client.opt_in(person, engine).notices] == ["photo_left_out"]
    assert [matched(stack.client.identify(engine, photo)) for photo in (ADMIRAL, ASTRONAUT)] == [person, None]


def test_an_engines_key_can_opt_no_one_in(stack, engine):
    other = stack.new_engine()
    both = stack.with_scopes(["enroll", "identify", "photos", "link"], [engine, other])
    person = both.post("/v1/people", content=ADMIRAL, params={"engines": engine}).json()["id"]
    assert refusal(both.put(f"/v1/people/{person}/consents/{other}")) == (403, "forbidden")


def test_an_invitation_registers_one_person_in_what_it_offers(stack, engine):
    invited = stack.as_key(stack.client.invite([engine], external_id=engine, attributes={"team": "a"}).key)
    fields = {"engines": engine, "name": "Own choice"}
    for forbidden in ({"engines": stack.new_engine()}, {"external_id": "boss"}):
        assert refusal(invited.post("/v1/people", files={"image": ADMIRAL}, data=fields | forbidden))[0] == 403
    person = invited.post("/v1/people", files={"image": ADMIRAL}, data=fields).json()
    assert (person["name"], person["external_id"], person["attributes"]) == ("Own choice", engine, {"team": "a"})
    assert Client(stack.url, person["token"]).person("me").engines == [engine]
    assert refusal(invited.post("/v1/people", content=ADMIRAL)) == (401, "unauthorized")
    expired = stack.client.invite([engine], days=SECOND / 1000)
    assert refusal(stack.as_key(expired.key).get("/v1/offers")) == (401, "unauthorized")


def test_expiry_holds_from_the_next_request_and_a_renewal_needs_no_new_photo(stack, engine, advance, rng):
    terms, probes = (
        api.Terms(expires_at=now() + timedelta(minutes=1), release=[]),
        [ADMIRAL, face(rng.normal(size=128))],
    )
    people = [stack.client.enroll(probe, engines=[engine], consent=terms).id for probe in probes]
    advance(minutes=1)
    assert [stack.client.identify(engine, probe).outcome for probe in probes] == ["no_match"] * 2
    eventually(lambda: stack.client.engine(engine).templates == 0)
    for person in people:
        last = list(stack.client.history(person))[-1]
        assert (last.action, last.detail) == ("consent.withdrawn", {"cause": "expiry"})
        assert stack.client.person(person).engines == []
        me = stack.as_key(stack.client.create_token(person, [engine]).key)
        assert refusal(me.put(f"/v1/people/me/consents/{engine}")) == (403, "forbidden")
        assert stack.client.opt_in(person, engine).release == []
    assert [matched(stack.client.identify(engine, probe)) for probe in probes] == people


def test_a_person_may_shorten_their_terms_but_not_outlast_or_reword_them(stack):
    engine, end = stack.new_engine(purpose="Doors"), now() + timedelta(days=9)
    person = stack.client.enroll(ADMIRAL, engines=[engine], consent=api.Terms(purpose="Lifts", expires_at=end))
    me, path = stack.as_key(stack.client.create_token(person.id).key), f"/v1/people/me/consents/{engine}"

    def agreed(**terms):
        consent = api.Consent.model_validate(me.put(path, json=terms).json())
        return consent.purpose, consent.expires_at

    sooner, later = end - timedelta(days=1), end + timedelta(days=1)
    assert agreed(expires_at=sooner.isoformat()) == agreed() == ("Lifts", sooner)
    assert agreed(expires_at=None) == agreed(expires_at=later.isoformat()) == ("Lifts", end)
    assert me.delete(path).is_success
    assert agreed(purpose="Doors") == ("Doors", end)
    invited = stack.as_key(stack.client.invite([engine]).key)
    for terms, status in (({"purpose": "Nothing"}, 403), ({"notice_version": "mine"}, 409)):
        assert refusal(me.put(path, json=terms))[0] == status
        form = {"engines": engine, "consent": json.dumps(terms)}
        assert refusal(invited.post("/v1/people", files={"image": ADMIRAL}, data=form))[0] == status
    assert stack.http.put(f"/v1/people/{person.id}/consents/{engine}", json={"expires_at": None}).is_success
    assert agreed() == ("Doors", None)


def test_a_renewal_that_names_no_terms_widens_nothing(stack, engine):
    terms = api.Terms(release=[], expires_at=now() + timedelta(days=1))
    person = stack.client.enroll(ADMIRAL, engines=[engine], name="Grace", consent=terms)
    renewed = stack.client.opt_in(person.id, engine)
    assert (renewed.release, renewed.expires_at) == ([], terms.expires_at)
    widened = stack.http.put(
        f"/v1/people/{person.id}/consents/{engine}", json={"expires_at": None, "release": ["name"]}
    )
    assert (widened.json()["release"], widened.json()["expires_at"]) == (["name"], None)


def test_the_key_that_registered_someone_cannot_touch_their_photos_once_they_leave(stack, engine):
    shop = stack.with_scopes(["enroll"], [engine])
    person = shop.post("/v1/people", content=ADMIRAL, params={"engines": engine}).json()
    path = f"/v1/people/{person['id']}"
    assert shop.delete(f"{path}/consents/{engine}").is_success
    assert shop.get(path).json()["photos"] == []
    assert refusal(shop.post(f"{path}/photos", content=ASTRONAUT)) == (403, "forbidden")
    assert refusal(shop.delete(f"{path}/photos/{person['photos'][0]['id']}")) == (403, "forbidden")
    assert shop.delete(path).is_success


def test_a_used_invitation_can_only_fetch_the_reply_that_it_lost(stack, engine):
    invited = stack.as_key(stack.client.invite([engine]).key)
    first, again, other = (
        invited.post("/v1/people", content=ADMIRAL, params={"engines": engine}, headers={"Idempotency-Key": key})
        for key in ("one", "one", "two")
    )
    assert again.json()["token"] == first.json()["token"]
    for reply in (other, invited.get("/v1/offers")):
        assert refusal(reply) == (401, "unauthorized")
        assert "has been used" in reply.text
    assert stack.client.engine(engine).people == 1
