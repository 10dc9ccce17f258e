"""The commands for doors, access, webhooks and tills."""

import json
import shlex
from datetime import datetime

import jwt
import pytest

from tests.support.relay import PASSWORD
from tests.support.stack import on_one_database

pytestmark = on_one_database


@pytest.fixture
def run(stack):
    def run(line, status=0, **settings):
        done = stack.run(*shlex.split(line), **settings)
        assert done.returncode == status, done.stderr
        return json.loads(done.stdout) if "--json" in line else done.stdout + done.stderr

    return run


@pytest.fixture
def member(stack, office, new_face, tmp_path):
    """Their external id, and a file that shows them."""
    known, path = new_face(), tmp_path / "face.json"
    path.write_text(json.dumps({"embedding": known.values, "model": known.model}))
    return stack.client.enroll(known, engines=[office], external_id=tmp_path.name).external_id, path


def test_a_door_is_made_changed_tried_and_deleted(stack, run, office, relay, broker, member, tmp_path):
    (tmp_path / "password").write_text(f"{PASSWORD}\r\n", newline="")
    http = f"POST {relay.url}/basic/side username=admin"
    mqtt = f"MQTT side payload=on,5 url={broker.url} discovery=false"
    made = run(f"doors create side -e {office} --action '{http} password-file={tmp_path}/password' --json")
    shown = run(f"doors set side --label Side --rule team=night --action '{http}' --action '{mqtt}'")
    assert shown.splitlines() == [
        f"Door side of engine {office}: Side",
        "  rule: team=night",
        f"  action 1: {http}",
        f"  action 2: {mqtt}",
    ]
    assert run(f"identify {member[1]} --door side", 1) == "denied: no_rule\n"
    assert run("doors set side --no-rules --label '' --json")["actions"][1]["payload"] == "on,5"
    with broker.subscribed("side") as heard:
        assert "; opened door side" in run(f"verify {member[1]} --door side --external-id {member[0]}")
        assert (len(heard()), len(relay.verified("side", made["secret"]))) == (1, 1)
    with relay.stopped():
        assert "Action 1: No answer" in run("doors open side", 1)
        assert "; failed to open door side" in run(f"identify {member[1]} --door side", 1)
    assert "The last order to open door side failed" in run("doctor")
    assert [(door["id"], door["label"]) for door in run("doors --json")["items"]] == [("side", None)]
    assert "password-file" in run(f"doors set side --action '{http} password=plain'", 2)
    assert "--engine or --door" in run(f"identify {member[1]} --door side -e {office}", 2)
    camera = run("camera add --door side --json")
    assert (camera["door"], camera["engine"], run("doors delete side --json")["id"]) == ("side", office, "side")
    assert [bool(each.revoked_at) for each in stack.client.cameras()] == [True]


def test_a_bare_date_is_the_whole_day_in_the_given_zone_or_the_machines(run, office, member):
    def dates(options, **settings):
        access = run(f"access set --external-id {member[0]} -e {office} {options} --json", **settings)
        return [access[name] and datetime.fromisoformat(access[name]).timestamp() for name in ("from", "until")]

    def moments(*texts):
        return [text and datetime.fromisoformat(text).timestamp() for text in texts]

    one_long_day = moments("2021-10-30T23:00Z", "2021-11-01T00:00Z")
    assert dates("--from 2021-10-31 --until 2021-10-31 --timezone Europe/London") == one_long_day
    assert run(f"identify {member[1]} -e {office}", 1) == "denied: expired\n"
    assert dates("--until 2030-07-31", TZ="America/New_York")[1:] == moments("2030-08-01T04:00Z")
    assert dates("--from none --until 2099-01-31T18:00+02:00") == moments(None, "2099-01-31T16:00Z")
    assert "2027-01-31" in run(f"access set --external-id {member[0]} -e {office} --until 31/01/2099", 2)
    assert run(f"access resume --external-id {member[0]} -e {office}").startswith(
        f"Access to {office}: in force, until"
    )


def test_a_webhook_is_set_and_removed_and_a_till_prints_its_proof(run, office, relay, member):
    assert "whsec_" in run(f"webhook set {office} {relay.url}/hook")
    said = run(f"verify {member[1]} -e {office} --external-id {member[0]} --reference 'order 17' --sign").splitlines()
    claims = jwt.decode(said[1], options={"verify_signature": False})
    (event,) = run(f"webhook events {office} --json")["items"]
    assert (event["decision"]["id"], claims["reference"]) == (claims["id"], "order 17")
    assert run(f"webhook remove {office} --json")["url"] == f"{relay.url}/hook"
    assert "has no webhook" in run(f"webhook show {office}", 2)
