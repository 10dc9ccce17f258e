"""The operator's say over access, and a till's signed verify."""

from datetime import UTC, datetime, timedelta, timezone

import jwt
import pytest

from tests.support.calls import matched, refusal, refused
from tests.support.doors import new_name
from tests.support.photos import ADMIRAL
from tests.support.stack import on_one_database
from veilface.client import ApiError, Client
from veilface.faces.samples import altered


@pytest.mark.slow("postgresql")
def test_a_member_lapses_cannot_let_themselves_back_in_and_is_renewed_with_one_history(stack, engine, relay, advance):
    door = stack.client.create_door(name := new_name(), engine, actions=[relay.action(name)]).id
    desk = Client(stack.url, stack.client.create_key(["desk"], [engine]).key)
    kiosk = Client(stack.url, stack.client.create_key(["identify"], door=door).key)
    paid_until = datetime.now(timezone(timedelta(hours=5, minutes=30))) + timedelta(hours=1)
    invitation = desk.invite([engine], external_id=new_name("card"), access={"until": paid_until})
    joined = Client(stack.url, invitation.key).enroll(ADMIRAL, engines=[engine], name="Grace Hopper")
    own, granted = Client(stack.url, joined.token), [kiosk.identify_at(door, ADMIRAL)]
    (member,) = desk.people(external_id=joined.external_id)
    assert [(each.until, each.reason) for each in member.access] == [(paid_until, None)]

    advance(hours=2)
    for attempt in (
        lambda: own.set_access("me", engine, until=None),
        lambda: own.change_person("me", attributes={"team": "staff"}),
        lambda: own.change_person("me", external_id="another"),
        lambda: own.end_lockout(engine, "me"),
        lambda: own.exempt(engine, "me"),
        lambda: own.invite([engine]),
        lambda: own.create_token("me"),
        lambda: own.open_door(door),
        lambda: own.change_door(door, rules=[]),
        lambda: own.enroll(ADMIRAL, engines=[engine]),
        lambda: Client(stack.url, invitation.key).enroll(ADMIRAL, engines=[engine]),
    ):
        assert refused(attempt)[0] in ("forbidden", "unauthorized")
    for attempt in (
        lambda: own.opt_in("me", engine, remove_end=True),
        lambda: own.withdraw("me", engine) and own.opt_in("me", engine),
        lambda: own.add_photo("me", altered(ADMIRAL)),
        lambda: own.change_person("me", name="Grace Brewster Hopper"),
        lambda: Client(stack.url, invitation.key).sign_in(ADMIRAL),
    ):
        attempt()
        assert kiosk.identify_at(door, ADMIRAL).reason == "expired"
    assert own.person("me").access[0].reason == "expired"

    assert desk.set_access(member.id, engine, until=paid_until + timedelta(days=30)).reason is None
    granted.append(kiosk.identify_at(door, ADMIRAL))
    assert [matched(decision) for decision in granted] == [member.id] * 2
    assert relay.orders(door) == [decision.id for decision in granted]
    history = [e for e in own.history("me") if e.action in ("decision", "access.changed")]
    changed = "access.changed"
    story = [changed, "allowed", *["expired"] * 5, changed, "allowed"]
    assert [entry.detail.get("reason", entry.action) for entry in history] == story


@pytest.mark.slow("postgresql")
def test_access_holds_on_the_engines_own_routes_and_only_in_that_engine(stack, office, engine, new_face, advance):
    client, known, start = stack.client, new_face(), datetime.now(UTC) + timedelta(hours=1)
    person = client.enroll(known, engines=[office, engine]).id

    def answers():
        found = [client.identify(office, known), client.verify(office, person, known)]
        assert all(bool(each.person) == (each.outcome == "match") for each in found)
        (answer,) = {(each.outcome, each.reason, each.access) for each in found}
        return answer[:2]

    client.set_access(person, office, from_=start, until=start + timedelta(hours=1), suspended=True)
    assert answers() == ("denied", "suspended")
    assert client.set_access(person, office, until=start + timedelta(hours=2)).reason == "suspended"
    client.set_access(person, office, suspended=False)
    assert answers() == ("denied", "not_started")
    advance(hours=1)
    assert answers() == ("match", None)
    advance(hours=2)
    for _ in range(6):  # More than would lock a stranger out.
        assert answers() == ("denied", "expired")
    assert matched(client.identify(engine, known)) == person
    client.set_access(person, office, until=None)
    assert answers() == ("match", None)


@on_one_database
def test_access_that_makes_no_sense_is_refused(stack, office, new_face):
    person = stack.client.enroll(new_face(), engines=[office]).id
    stack.client.set_access(person, office, until="2030-01-01T00:00Z")
    for change in (
        {},
        {"until": "2031-01-01"},
        {"until": "9999-12-31T23:59:59-12:00"},
        {"suspended": None},
        {"from": "2030-01-01T00:00Z"},
        {"from": "2029-01-01T00:00Z", "until": "2028-01-01T00:00Z"},
    ):
        assert refusal(stack.http.put(f"/v1/people/{person}/access/{office}", json=change))[0] == 400
    assert refused(stack.client.set_access, person, "nowhere", suspended=True)[0] == "not_found"


@on_one_database
def test_a_till_verifies_by_external_id_and_can_prove_the_decision_later(stack, office, new_face):
    known, card = new_face(), new_name("card")
    person = stack.client.enroll(known, engines=[office], external_id=card)
    till = Client(stack.url, stack.client.create_key(["identify", "embeddings"], [office]).key)
    keys = jwt.PyJWKSet(till.signing_keys().keys)

    def proven(signature):
        header = jwt.get_unverified_header(signature)
        assert header["typ"] == "veilface-decision+jwt"
        return jwt.decode(signature, keys[header["kid"]])

    paid, declined = (
        till.verify(office, None, shown, external_id=card, reference="order 17", sign=True)
        for shown in (known, new_face())
    )
    for decision, outcome in ((paid, "match"), (declined, "no_match")):
        claims = proven(decision.signature)
        assert claims == decision.model_dump(mode="json", exclude={"signature", "face", "milliseconds"})
        assert (claims["outcome"], claims["reference"], claims["engine"]) == (outcome, "order 17", office)
        (entry,) = stack.client.audit_log(reference=decision.id)
        assert (entry.person_id, entry.detail["caller_reference"]) == (person.id, "order 17")
    assert proven(paid.signature)["person"]["id"] == person.consents[0].pseudonym
    with pytest.raises(jwt.InvalidSignatureError):
        proven(f"{paid.signature.rpartition('.')[0]}.{declined.signature.rpartition('.')[2]}")
    assert till.verify(office, None, known, external_id=card).signature is None

    outsider = stack.client.enroll(new_face(), external_id=new_name("card")).external_id
    details = set()
    for unknown in (outsider, "nobody"):
        with pytest.raises(ApiError) as caught:
            till.verify(office, None, known, external_id=unknown)
        details.add((caught.value.code, caught.value.detail))
    assert [code for code, _ in details] == ["not_found"]
    assert refused(till.verify, office, None, known)[0] == "invalid_request"
    assert refused(till.verify, office, person.id, known, external_id=card)[0] == "invalid_request"


@on_one_database
def test_a_form_can_ask_for_a_signature(stack, engine):
    card = stack.client.enroll(ADMIRAL, engines=[engine], external_id="0017").external_id
    fields = {"external_id": card, "reference": "42", "sign": "true"}
    decision = stack.http.post(f"/v1/engines/{engine}/verify", data=fields, files={"image": ADMIRAL}).json()
    claims = jwt.decode(decision.pop("signature"), options={"verify_signature": False})
    assert (decision.pop("face") is not None, decision["reference"], claims) == (True, "42", decision)


def test_a_second_invitation_ends_with_the_first(stack, engine):
    first, second = (Client(stack.url, stack.client.invite([engine], external_id=engine).key) for _ in range(2))
    person = first.enroll(ADMIRAL, engines=[engine])
    stack.client.set_access(person.id, engine, suspended=True)
    Client(stack.url, person.token).erase("me")
    assert refused(second.enroll, ADMIRAL, engines=[engine])[0] == "unauthorized"
