"""Doors that are wired to a real Mosquitto and a stand-in relay."""

import json
import time
from datetime import UTC, datetime, timedelta
from ipaddress import ip_network
from unittest.mock import patch

import pytest
from prometheus_client import REGISTRY
from standardwebhooks import Webhook, WebhookVerificationError

from tests.camera.test_link import GRACE, connect, listening
from tests.camera.test_liveness import show
from tests.support.calls import refusal, refused
from tests.support.doors import LOGIN, Relay, decisions_in, new_name
from tests.support.heads import captures, needs_heads
from tests.support.photos import ADMIRAL, ASTRONAUT, encoded, opened
from tests.support.stack import eventually, on_one_database
from tests.support.videos import scene
from veilface import api
from veilface.camera.records import Broken, Refused
from veilface.client import Client
from veilface.errors import Explained
from veilface_auth.gallery.search import Searcher
from veilface_auth.model.door import Door, Wiring
from veilface_auth.outbound import orders
from veilface_auth.outbound.addresses import Addresses
from veilface_auth.outbound.webhooks import new_secret
from veilface_edge.cameras.watcher import Watcher

pytestmark = on_one_database


@pytest.fixture
def wired(stack, office, relay, broker):
    """Makes a door with an action of each kind, whose path and topic are its id."""

    def make(engine=office, **settings):
        name = new_name()
        return stack.client.create_door(name, engine, actions=[relay.action(name), broker.action(name)], **settings)

    return make


@pytest.fixture
def member(stack, office, new_face):
    stack.client.enroll(known := new_face(), engines=[office], name="Eileen Collins")
    return known


def at(stack, door, scopes=("identify", "embeddings")):
    return Client(stack.url, stack.client.create_key(scopes, door=door.id).key)


def counted(door, result):
    return REGISTRY.get_sample_value("veilface_door_orders_total", {"door": door.id, "result": result})


def audited(stack, door, action="decision"):
    return list(stack.client.audit_log(door=door.id, action=action))


def doctor_says(stack, door):
    return [check.detail for check in stack.client.status().checks if door.id in check.detail]


def test_a_face_opens_the_door_once_with_a_signed_order_that_names_no_one(stack, engine, wired, relay, broker, tell):
    person, door = stack.client.enroll(ADMIRAL, engines=[engine], name="Grace Hopper"), wired(engine)
    kiosk = at(stack, door, ["identify"])
    with broker.subscribed(door.id) as heard:
        started = time.monotonic()
        decision = kiosk.identify_at(door.id, ADMIRAL)
        tell(
            f"A photo at a door: {time.monotonic() - started:.2f} s, {decision.milliseconds['search_open']} ms to open"
        )
        (message,) = heard()
    assert (decision.outcome, decision.access, decision.reason, decision.opened) == (
        "match",
        "granted",
        "allowed",
        True,
    )
    assert (decision.person.name, decision.door, decision.liveness) == ("Grace Hopper", door.id, "passed")
    (order,) = relay.verified(door.id, door.secret)
    assert order == json.loads(message.payload)
    assert (order["type"], order["data"]) == ("door.open", {"door": door.id, "engine": engine, "decision": decision.id})
    assert (message.qos, message.retain, counted(door, "delivered")) == (0, False, 1)
    (entry,) = audited(stack, door)
    assert (entry.reference, entry.person_id, entry.detail["access"]) == (decision.id, person.id, "granted")
    renewed = stack.client.change_door(door.id, new_secret=True)
    with pytest.raises(WebhookVerificationError):
        relay.verified(door.id, renewed.secret)
    assert stack.client.door(door.id).secret is None


@pytest.mark.parametrize("method", ["GET", "POST"])
@pytest.mark.parametrize("auth", ["basic", "digest"])
def test_a_relay_that_wants_a_password_gets_one_order(stack, office, relay, method, auth):
    name = new_name()
    action = relay.action(f"{auth}/{name}?id=0&on=true", method=method, auth=auth, **LOGIN)
    door = stack.client.create_door(name, office, actions=[action])
    assert stack.client.change_door(name, actions=door.actions).actions[0].password is None
    opening = stack.client.open_door(name)
    (request,) = relay.requests(name)
    assert (request.method, request.path, opening.opened) == (method, f"/{auth}/{name}?id=0&on=true", True)
    assert (bool(request.body), request.headers["webhook-id"]) == (method == "POST", opening.id)
    sent_at = datetime.fromtimestamp(int(request.headers["webhook-timestamp"]), UTC)
    assert request.headers["webhook-signature"] == Webhook(door.secret).sign(opening.id, sent_at, request.body)
    assert [entry.reference for entry in audited(stack, door, "door.opened_by_hand")] == [opening.id]
    # A password does not follow its action to another address.
    stack.client.change_door(name, actions=[door.actions[0].model_copy(update={"url": f"{action['url']}&again"})])
    assert (stack.client.open_door(name).errors, len(relay.requests(name))) == (["Action 1: It answered 401."], 1)


@pytest.mark.parametrize("listener", ["locked_url", "tls_url"])
def test_a_broker_that_wants_a_password_gets_one_order(stack, office, broker, listener):
    name, loopback = new_name(), Addresses([ip_network("127.0.0.1"), ip_network("::1")])
    door = Door(**dict(stack.client.create_door(name, office)), engine_id=office, sealed=None)

    def send(url, **login):
        action = api.MqttAction(**broker.action(name, url=url, payload="on,5", **LOGIN | login))
        return orders.Orders(loopback).send(door, Wiring(actions=[action], secret=new_secret()), "order")

    with broker.subscribed(name) as heard:
        assert send(url := getattr(broker, listener)) == []
        assert send(url, password="wrong") == ["Action 1: The broker refused the connection: Not authorized."]
        unnamed = broker.tls_url.replace("localhost", "127.0.0.1")
        assert send(unnamed) == ["Action 1: No answer: SSLCertVerificationError."]
        assert [message.payload for message in heard()] == [b"on,5"]


def test_whoever_is_refused_is_told_why_and_opens_nothing(stack, office, wired, relay, broker, new_face):
    now, client = datetime.now(UTC), stack.client
    later = {"from": f"{now + timedelta(hours=2):%H:%M}", "to": f"{now - timedelta(hours=2):%H:%M}"}
    door = wired(timezone="UTC", rules=[{"attributes": {"team": "day"}}, {"attributes": {"team": "night"}, **later}])
    kiosk, people = at(stack, door), {}
    states = {
        "suspended": ("day", {"suspended": True}),
        "not_started": ("day", {"from_": now + timedelta(hours=1)}),
        "expired": ("day", {"until": now}),
        "no_rule": ("cleaners", None),
        "outside_hours": ("night", None),
        "withdrawn": ("day", None),
        "erased": ("day", None),
        "allowed": ("day", {"from_": now, "until": now + timedelta(hours=1)}),
    }
    for reason, (team, access) in states.items():
        person = client.enroll(known := new_face(), engines=[office], attributes={"team": team}).id
        people[reason] = person, known
        if access:
            client.set_access(person, office, **access)
    allowed, leavers = people.pop("allowed"), [people.pop("withdrawn"), people.pop("erased")]
    client.withdraw(leavers[0][0], office)
    client.erase(leavers[1][0])
    with broker.subscribed(door.id) as heard:
        for reason, (person, known) in people.items():
            for decision in (kiosk.identify_at(door.id, known), kiosk.verify_at(door.id, person, known)):
                assert (decision.outcome, decision.access, decision.reason) == ("denied", "denied", reason)
                assert (decision.person, decision.distance, decision.opened) == (None, None, None)
                entry = audited(stack, door)[-2:]
                assert (person, reason) in [(each.person_id, each.detail["reason"]) for each in entry]
        unknown = [kiosk.identify_at(door.id, known) for known in (new_face(), *(known for _, known in leavers))]
        unknown.append(kiosk.verify_at(door.id, allowed[0], new_face()))
        assert {(each.outcome, each.access, each.reason) for each in unknown} == {("no_match", "denied", "no_match")}
        card = kiosk.verify_at(door.id, *leavers[0])
        assert (card.outcome, card.access, card.reason) == ("no_match", "denied", "no_consent")
        assert card.id in [entry.reference for entry in audited(stack, door)]
        granted = [kiosk.identify_at(door.id, allowed[1]).id, kiosk.verify_at(door.id, *allowed).id]
        assert decisions_in(heard()) == relay.orders(door.id) == granted


def test_a_card_that_is_locked_out_is_denied_and_audited(stack, office, wired, relay, member, new_face):
    door, person = wired(), stack.client.identify(office, member).person.id
    stack.client.change_engine(office, lockout_attempts=1)
    reasons = [stack.client.verify_at(door.id, person, shown).reason for shown in (new_face(), member)]
    assert (reasons, relay.orders(door.id)) == (["no_match", "locked_out"], [])
    assert (person, "locked_out") in [(entry.person_id, entry.detail["reason"]) for entry in audited(stack, door)]


@needs_heads
def test_a_print_of_a_member_opens_nothing(stack, engine, wired, relay):
    stack.client.enroll(captures("live", "0003")[0], engines=[engine])
    door = wired(engine)
    printed, live = (stack.client.identify_at(door.id, captures(kind, "0003")[1]) for kind in ("print", "live"))
    assert (printed.access, printed.reason, printed.liveness) == ("denied", "not_live", "failed")
    assert relay.orders(door.id) == [live.id]


@pytest.mark.parametrize("outage", ["stopped", "frozen"])
def test_a_relay_and_a_broker_that_come_back_find_no_order(stack, wired, relay, broker, member, outage):
    door = wired()
    with broker.subscribed(door.id) as heard:
        with getattr(relay, outage)(), getattr(broker, outage)():
            missed = stack.client.identify_at(door.id, member)
        assert (missed.access, missed.opened, counted(door, "failed")) == ("granted", False, 1)
        (failure,) = audited(stack, door, "door.failed")
        assert (failure.reference, failure.detail["error"].count("No answer")) == (missed.id, 2)
        assert [failure.detail["error"] in text for text in doctor_says(stack, door)] == [True]
        assert failure.detail["error"] in stack.client.door(door.id).warnings[0]
        with broker.subscribed(door.id) as heard_since:
            following = stack.client.identify_at(door.id, member)
            assert decisions_in(heard_since()) == relay.orders(door.id) == [following.id]
        if outage == "frozen":  # Then the first subscriber was connected throughout.
            assert decisions_in(heard()) == [following.id]
    assert doctor_says(stack, door) == stack.client.door(door.id).warnings == []
    assert len(broker.retained(door.id)) == 1


def test_a_subscriber_that_was_away_finds_no_order_even_on_a_broker_that_queues_everything(stack, wired, broker):
    door = wired()
    with broker.subscribed(door.id, session=door.id):
        pass
    queued = stack.client.open_door(door.id)
    with broker.subscribed(door.id, session=door.id) as heard:
        assert decisions_in(heard()) == [queued.id]
    with patch.object(orders, "SECONDS", 1):
        stack.client.open_door(door.id)
    time.sleep(2.1)  # Mosquitto counts in whole seconds.
    with broker.subscribed(door.id, session=door.id) as heard:
        assert heard() == []


@pytest.mark.parametrize(("status", "error"), [(500, "It answered 500."), (307, "Redirects are not followed.")])
def test_one_action_that_fails_is_reported_and_holds_up_no_other(stack, office, relay, status, error):
    name = new_name()
    stack.client.create_door(name, office, actions=[relay.action(f"status/{status}"), relay.action(name)])
    opening = stack.client.open_door(name)
    assert (opening.opened, opening.errors, relay.orders(name)) == (False, [f"Action 1: {error}"], [opening.id])
    assert relay.requests("redirected") == []
    assert stack.client.change_door(name, actions=[relay.action(name)]).warnings == []


def test_a_decision_that_took_too_long_opens_nothing(stack, wired, relay, member, advance):
    door, search = wired(), Searcher.search
    with patch.object(Searcher, "search", lambda *given, **named: advance(seconds=9) or search(*given, **named)):
        decision = stack.client.identify_at(door.id, member)
    assert (decision.access, decision.opened, relay.orders(door.id)) == ("granted", False, [])
    assert audited(stack, door, "door.failed")[0].detail["error"] == "The decision took too long."


def test_a_face_whose_search_waited_out_an_outage_opens_nothing_afterwards(stack, wired, relay):
    stack.client.enroll(ADMIRAL, engines=[engine := stack.new_engine(liveness="off")])
    door, look_at = wired(engine), Watcher.look
    camera = stack.client.add_camera(door=door.id)

    def held_up(watcher, frame, moment, announce):
        look_at(watcher, frame, moment - 9, announce)

    with patch.object(Watcher, "look", held_up), connect(stack, camera) as link:
        (failure,) = eventually(lambda: show(link, GRACE) or audited(stack, door, "door.failed"))
    assert (failure.detail["error"], relay.orders(door.id)) == ("The decision took too long.", [])


def test_only_discovery_is_retained_and_it_follows_the_door(stack, office, broker):
    name, client = new_name(), stack.client
    first, second = broker.action(f"{name}/1"), broker.action(f"{name}/2", payload="on,5")
    topics = [f"homeassistant/device_automation/veilface_{name}/open_{number}/config" for number in (1, 2)]
    assert client.create_door(name, office, label="Front", actions=[first, second]).warnings == []
    assert client.open_door(name).opened
    found = broker.retained(name)
    assert {topic: (each["topic"], each["payload"], each["device"]["name"]) for topic, each in found.items()} == {
        topics[0]: (f"{name}/1", name, "Front"),
        topics[1]: (f"{name}/2", "on,5", "Front"),
    }
    with broker.subscribed(topics[0]) as heard:
        client.change_door(name, label="Back", actions=[second, first | {"discovery": False}])
        assert all(message.payload for message in heard())
    found = broker.retained(name)
    assert [(topic, each["topic"], each["device"]["name"]) for topic, each in found.items()] == [
        (topics[0], f"{name}/2", "Back")
    ]
    client.delete_door(name)
    assert broker.retained(name) == {}
    with broker.stopped():
        assert "Home Assistant was not told" in client.create_door(name, office, actions=[first]).warnings[0]


def test_orders_go_only_where_the_allow_list_lets_them(stack, office, relay, broker, tmp_path):
    name = new_name()
    with Relay(tmp_path, "127.0.0.2") as unlisted:
        for action in (unlisted.action(name), broker.action(name, url=unlisted.url.replace("http", "mqtt"))):
            reply = stack.http.post("/v1/doors", json={"id": name, "engine": office, "actions": [action]})
            assert (refusal(reply)[0], "VEILFACE_WEBHOOK_NETWORKS" in reply.text) == (400, True)
    by_name = [
        {**each, "url": each["url"].replace("127.0.0.1", "localhost")}
        for each in (relay.action(name), broker.action(name))
    ]
    door = Door(**dict(stack.client.create_door(name, office)), engine_id=office, sealed=None)
    with broker.subscribed(name) as heard:
        errors = orders.Orders(Addresses()).send(door, Wiring(actions=by_name, secret=new_secret()), "order")
        assert (["is private" in error for error in errors], heard(), relay.orders(name)) == ([True, True], [], [])
    with pytest.raises(Explained, match=r"VEILFACE_MQTT_URL.*VEILFACE_WEBHOOK_NETWORKS"):
        orders.Orders(Addresses(), broker.url)


def test_no_door_is_given_the_address_that_another_engines_webhook_calls(stack, office, engine):
    tenant = Client(stack.url, stack.client.create_key(["manage"], [office]).key)
    stack.client.set_webhook(engine, "http://127.0.0.1:9/open")

    def calling(path):
        return {"actions": [{"type": "http", "url": f"http://127.0.0.1:9/{path}"}]}

    assert refused(tenant.create_door, new_name(), office, **calling("other"))[0] == "forbidden"
    assert refused(stack.client.create_door, new_name(), office, **calling("open"))[0] == "conflict"
    assert stack.client.create_door(new_name(), office, **calling("other")).actions


def test_a_tenant_cannot_share_anothers_relay_or_broker_by_address_or_by_name(stack, engine, wired, relay, broker):
    wired()
    tenant = Client(stack.url, stack.client.create_key(["manage"], [engine]).key)
    named = relay.action("x", url=f"https://localhost:{relay.port}")
    with patch.object(Addresses, "resolve", lambda *_: ["127.0.0.1"]):  # Where localhost is also ::1.
        for action in (relay.action("x"), named, broker.action("x", url=f"mqtts://localhost:{broker.port}")):
            assert refused(tenant.create_door, new_name(), engine, actions=[action])[0] == "forbidden"


@pytest.mark.parametrize(
    ("settings", "words"),
    [
        ({"timezone": "London"}, "Europe/London"),
        ({"timezone": "+01:00"}, "Europe/London"),
        ({"rules": [{"days": ["mon"]}]}, "needs the door's `timezone`"),
        ({"rules": [{"days": ["monday"]}]}, "'mon'"),
        ({"rules": [{"days": []}]}, "days"),
        ({"rules": [{"from": "9:00"}]}, "such as 07:30"),
        ({"rules": [{"to": "24:01"}]}, "such as 07:30"),
        ({"rules": [{"from": "09:00", "to": "09:00"}]}, "same time"),
        ({"rules": [{"team": "night"}]}, "team"),
        ({"rules": None}, "rules"),
        ({"actions": [{"type": "mqtt", "topic": "doors/#"}]}, "wildcard"),
        ({"actions": [{"type": "mqtt", "topic": "doors/front"}]}, "VEILFACE_MQTT_URL"),
        ({"actions": [{"type": "http", "url": "relay"}]}, "looks like"),
    ],
)
def test_a_bad_setting_is_refused_with_its_cause(stack, office, settings, words):
    door = stack.client.create_door(new_name(), office)
    for reply in (
        stack.http.post("/v1/doors", json={"id": "never", "engine": office, **settings}),
        stack.http.patch(f"/v1/doors/{door.id}", json=settings),
    ):
        assert refusal(reply) == (400, "invalid_request")
        assert words in reply.json()["detail"]


def test_a_doors_keys_and_cameras_work_nowhere_else_and_end_with_it(stack, office, wired, relay, member):
    door, other = wired(), wired()
    kiosk, camera = at(stack, door), stack.client.add_camera(door=door.id)
    person = kiosk.identify_at(door.id, member).person.id
    for call in (
        lambda: kiosk.identify_at(other.id, member),
        lambda: kiosk.verify_at(other.id, person, member),
        lambda: kiosk.identify(office, member),
        lambda: kiosk.verify(office, person, member),
        lambda: next(kiosk.decisions(office)),
        lambda: list(kiosk.connected_cameras(office)),
        lambda: kiosk.open_door(door.id),
        lambda: kiosk.door(door.id),
        lambda: Client(stack.url, camera.key).identify_at(door.id, ADMIRAL),
    ):
        assert refused(call)[0] == "forbidden"
    assert relay.orders(other.id) == []
    with connect(stack, camera) as link:
        stack.client.delete_door(door.id)
        with pytest.raises(Refused, match="revoked"):
            eventually(lambda: show(link, b"no picture"))
    stack.client.create_door(door.id, office)
    assert refused(kiosk.identify_at, door.id, member)[0] == "unauthorized"
    with pytest.raises((Refused, Broken)):
        connect(stack, camera)


def test_a_camera_opens_its_door_once_for_a_visit_and_never_for_one_who_is_denied(stack, wired, relay, broker):
    engine = stack.new_engine(liveness="off")
    in_her_place = encoded(opened(ASTRONAUT).crop((100, 10, 350, 290)))
    frames = {ADMIRAL: GRACE, ASTRONAUT: encoded(scene(in_her_place, size=(640, 480)))}
    door, person = wired(engine), stack.client.enroll(ADMIRAL, engines=[engine]).id
    camera = stack.client.add_camera(door=door.id)

    def visit(*steps):
        """Each photo is shown until it has been searched, and a few frames more. Gives what was announced."""
        with listening(stack.http, engine) as following:
            with connect(stack, camera) as link:
                for photo in steps:
                    count = len(audited(stack, door))
                    eventually(lambda: show(link, frames[photo]) or is_decided(count, photo))  # noqa: B023
                    examined = looked_at()
                    eventually(lambda: show(link, frames[photo]) or looked_at() > examined + 4)  # noqa: B023
            return [following(), *iter(lambda: following(1), None)]

    def is_decided(count, photo):
        return any(bool(entry.person_id) == (photo is ADMIRAL) for entry in audited(stack, door)[count:])

    def looked_at():
        return REGISTRY.get_sample_value("veilface_camera_frames_total", {"fate": "examined"})

    with broker.subscribed(door.id) as heard:
        # To the camera, a head that turns far is another face in the same place.
        (granted,) = visit(ADMIRAL, ASTRONAUT, ADMIRAL)
        assert (granted["access"], granted["opened"], granted["camera"]) == ("granted", True, camera.id)
        assert [entry.detail["access"] for entry in audited(stack, door)].count("granted") == 2
        stack.client.set_access(person, engine, suspended=True)
        before = len(audited(stack, door))
        (denied,) = visit(ADMIRAL)
        assert (denied["outcome"], denied["reason"], denied["person"]) == ("denied", "suspended", None)
        assert [entry.reference for entry in audited(stack, door)[before:]] == [denied["id"]]
        assert decisions_in(heard()) == relay.orders(door.id) == [granted["id"]]
