"""A hosted engine's webhook."""

from itertools import groupby

import pytest
from standardwebhooks import WebhookVerificationError

from tests.camera.test_link import GRACE, connect
from tests.camera.test_liveness import show
from tests.support.calls import refused
from tests.support.doors import new_name
from tests.support.photos import ADMIRAL
from tests.support.stack import eventually, on_one_database
from tests.support.vendor import Linked
from veilface.client import Client


def delivered(client, engine):
    return eventually(lambda: client.engine(engine).webhook.waiting == 0)


def test_a_webhook_hears_of_opt_ins_decisions_and_erasures_in_order(stack, relay, new_face):
    client, engine, hook = stack.client, stack.new_engine(liveness="off"), new_name("hook")
    door = client.create_door(new_name(), engine).id
    client.identify(engine, new_face())
    secret = client.set_webhook(engine, f"{relay.url}/{hook}").secret
    person = client.enroll(ADMIRAL, engines=[engine], name="Grace Hopper", external_id=new_name("card"))
    alias = person.consents[0].pseudonym
    asked = [
        client.identify(engine, new_face()),
        client.verify(engine, person.id, ADMIRAL, reference="order 17"),
        client.identify_at(door, ADMIRAL),
    ]
    client.set_access(person.id, engine, suspended=True)
    with connect(stack, client.add_camera(door=door)) as link:
        eventually(lambda: show(link, GRACE) or client.engine(engine).webhook.last_event == 5)
    client.withdraw(person.id, engine)
    client.opt_in(person.id, engine)
    client.erase(person.id)
    delivered(client, engine)

    events = relay.verified(hook, secret)
    assert [event["data"].pop("sequence") for event in events] == list(range(1, 9))
    assert {event["data"].pop("engine") for event in events} == {engine}
    assert [event["data"].pop("person_id") for event in events] == [alias, None, *[alias] * 6]
    assert [kind for kind, _ in groupby(event["type"].removeprefix("person.") for event in events)] == [
        *("opted_in", "decision", "withdrawn", "opted_in", "erased")
    ]
    assert [event["data"].pop("id") for event in events[1:5]][:3] == [decision.id for decision in asked]
    assert {event["data"].pop("liveness") for event in events[1:5]} == {"not_checked"}
    assert [event["data"] for event in events if event["data"]] == [
        {"kind": "identify", "outcome": "no_match"},
        {"kind": "verify", "outcome": "match", "reference": "order 17"},
        {"kind": "identify", "outcome": "match", "door": door, "access": "granted", "reason": "allowed"},
        {"kind": "identify", "outcome": "denied", "door": door, "access": "denied", "reason": "suspended"},
    ]
    assert [event.id for event in client.events(engine)] == relay.orders(hook)
    client.replay(engine, 7)
    delivered(client, engine)
    assert relay.orders(hook)[8:] == relay.orders(hook)[6:8]


@pytest.mark.slow("postgresql")
def test_a_receiver_that_is_down_holds_up_no_decision_and_is_named_on_receipts(stack, engine, relay, new_face):
    client, known, url = stack.client, new_face(), f"{relay.url}/{engine}"
    secret = client.set_webhook(engine, url).secret
    with relay.stopped():
        person = client.enroll(known, engines=[engine]).id
        assert client.identify(engine, known).outcome == "match"
        receipt = client.erase(person)
        assert receipt.unconfirmed_engines == [engine]
        eventually(lambda: any(engine in check.detail for check in client.status().checks))
    assert client.set_webhook(engine, url).secret is None
    delivered(client, engine)
    assert [e["type"] for e in relay.verified(engine, secret)] == ["person.opted_in", "decision", "person.erased"]
    assert client.erasure(receipt.id).unconfirmed_engines == []


@pytest.mark.slow("postgresql")
def test_a_webhook_that_is_removed_drops_what_waited_and_a_new_one_goes_on_counting(stack, engine, relay, new_face):
    client = stack.client
    first = client.set_webhook(engine, f"{relay.url}/status/500")
    receipt = client.erase(client.enroll(new_face(), engines=[engine]).id)
    eventually(lambda: list(client.deliveries(engine)))
    client.remove_webhook(engine)
    assert (client.engine(engine).webhook, client.erasure(receipt.id).unconfirmed_engines) == (None, [])
    assert not any(engine in check.detail for check in client.status().checks)
    assert refused(client.remove_webhook, engine)[0] == refused(lambda: list(client.events(engine)))[0] == "not_found"
    client.identify(engine, new_face())
    second = client.set_webhook(engine, f"{relay.url}/{engine}")
    decision = client.identify(engine, new_face())
    delivered(client, engine)
    (event,) = relay.verified(engine, second.secret)
    assert (event["data"]["sequence"], event["data"]["id"]) == (3, decision.id)
    with pytest.raises(WebhookVerificationError):
        relay.verified(engine, first.secret)


@on_one_database
def test_a_webhook_is_for_a_hosted_engine_and_its_address_only_for_a_manager(stack, office, relay):
    assert refused(stack.client.set_webhook, office, "relay")[0] == "invalid_request"
    linked = Linked(stack).engine
    assert "linked" in stack.http.put(f"/v1/engines/{linked}/webhook", json={"url": relay.url}).text
    assert "linked" in stack.http.delete(f"/v1/engines/{linked}/webhook").text
    stack.client.set_webhook(office, relay.url)
    for scope, is_told in (("identify", False), ("desk", False), ("manage", True)):
        caller = Client(stack.url, stack.client.create_key([scope], [office]).key)
        assert [bool(each.webhook) for each in (caller.engine(office), *caller.engines())] == [is_told] * 2
