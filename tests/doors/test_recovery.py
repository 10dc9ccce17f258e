"""Doors and webhooks through a restart, a rotation, a restore and a lost key."""

import base64
import shutil
from functools import partial
from urllib.parse import quote

from tests.doors.test_events import delivered
from tests.support.doors import LOGIN, decisions_in
from tests.support.relay import PASSWORD, USER
from tests.support.stack import run_command
from tests.support.threads import threaded
from tests.support.vendor import WEBHOOKS

PAIR = ("data.db", "--keys", "keys.tar", "--data", "data")
PATH, TOPIC = "digest/key-4f1c9a", "topic-77b2e0"


def test_secrets_are_nowhere_in_the_clear_and_outlive_a_rotation_and_a_restore(tmp_path, relay, broker, new_face):
    (tmp_path / "password").write_text(f"{PASSWORD}\n")
    site = {"VEILFACE_MQTT_URL": broker.locked_url.replace("//", f"//{USER}@")}
    start = partial(threaded, tmp_path / "data", **WEBHOOKS, **site, VEILFACE_MQTT_PASSWORD_FILE=tmp_path / "password")
    known, actions = new_face(), [relay.action(PATH, auth="digest", **LOGIN), {"type": "mqtt", "topic": TOPIC}]
    with start() as stack:
        client, engine, later = stack.client, stack.new_engine(), stack.new_engine()
        body = {"id": "front", "engine": engine, "actions": actions}
        secret = stack.http.post("/v1/doors", json=body, headers={"Idempotency-Key": "once"}).json()["secret"]
        hook = client.set_webhook(engine, f"{relay.url}/hook-kept").secret
        client.set_webhook(later, f"{relay.url}/hook-lost")
        client.remove_webhook(later)
        person = client.enroll(known, engines=[engine]).id
        with relay.stopped():
            said = [client.open_door("front").model_dump_json(), client.status().model_dump_json()]
        for action in (
            actions[0] | {"auth": "other"},
            {"type": "http", "password": PASSWORD, "url": actions[0]["url"]},
        ):
            said.append(stack.http.patch("/v1/doors/front", json={"actions": [action]}).text)
        desk = stack.with_scopes(["desk"], [engine])
        said += [desk.get("/v1/doors").text, stack.http.get("/v1/audit").text]
        client.rotate("records")
        client.wait_until_rotated()
        assert client.destroy_keys()
        client.set_webhook(engine, f"{relay.url}/hook-kept")
        delivered(client, engine)
        assert run_command(tmp_path, "backup", *PAIR).returncode == 0

        client.set_access(person, engine, suspended=True)
        client.identify_at("front", known)
        client.set_webhook(later, f"{relay.url}/hook-lost")
        forgotten = client.enroll(new_face(), engines=[later]).consents[0].pseudonym
        delivered(client, engine), delivered(client, later)

    files = [path for path in (*(tmp_path / "data").rglob("*"), tmp_path / "data.db") if path.is_file()]
    everything = b"".join(path.read_bytes() for path in files) + "".join(said).encode()
    assert b"was not opened" in everything
    for text in (PASSWORD, quote(PASSWORD, safe=""), "sesame", PATH, TOPIC, secret[6:], hook[6:]):
        assert text.encode() not in everything
    assert base64.b64decode(secret[6:]) not in everything

    assert run_command(tmp_path, "restore", *PAIR, "--replace").returncode == 0
    with start() as stack, broker.subscribed(TOPIC) as heard:
        client = stack.client
        decision = client.identify_at("front", known)
        assert (decision.reason, decision.opened) == ("allowed", True)  # The backup knew of no suspension.
        assert decisions_in(heard()) == [order["data"]["decision"] for order in relay.verified(PATH, secret)]
        assert relay.orders(PATH) == [decision.id]
        delivered(client, engine)
        sequences = [event["data"]["sequence"] for event in relay.verified("hook-kept", hook)]
        assert (len(sequences), sequences) == (3, sorted(set(sequences)))
        assert any(later in check.detail for check in client.status().checks)
        again = client.set_webhook(later, f"{relay.url}/hook-again").secret
        delivered(client, later)
        assert [(e["type"], e["data"]["person_id"]) for e in relay.verified("hook-again", again)] == [
            ("person.withdrawn", forgotten)
        ]
        with relay.stopped():
            waiting = client.identify(engine, known)
        (records,) = (key.id for key in client.encryption_keys() if (key.kind, key.state) == ("records", "active"))
    with start() as stack:
        stack.client.set_webhook(engine, f"{relay.url}/hook-kept")
        delivered(stack.client, engine)
        assert relay.verified("hook-kept", hook)[-1]["data"]["id"] == waiting.id

    for path in (tmp_path / "data/keyvault").rglob(f"{records}*"):
        shutil.move(path, tmp_path)
    with start() as stack:
        stack.client.abandon_key(records)
        assert stack.client.identify_at("front", known).opened is False
        assert any("actions of door front were lost" in check.detail for check in stack.client.status().checks)
        mended = stack.client.change_door("front", actions=[relay.action("mended")])
        assert (stack.client.open_door("front").opened, mended.warnings) == (True, [])
        assert len(relay.verified("mended", mended.secret)) == 1
