"""One deployment with two models, from registration to shredding and back from a backup."""

import json
import shutil
import sqlite3
import threading
from contextlib import closing
from datetime import timedelta

import pytest

from tests.support.calls import face, matched
from tests.support.photos import ADMIRAL, ASTRONAUT
from tests.support.stack import eventually, run_command, running
from tests.support.threads import threaded
from tests.support.vendor import Linked
from veilface.client import Client
from veilface.faces.samples import altered
from veilface.runtime.ids import now
from veilface_tools.synthetic import unit_vectors

DETAILS = {"name": "Grace Brewster Hopper", "external_id": "badge-19061209", "attributes": {"rank": "rear admiral"}}


@pytest.fixture(scope="module")
def stack(tmp_path_factory, model_dir):
    root = tmp_path_factory.mktemp("privacy")
    settings = {"VEILFACE_MODEL_DIR": model_dir, "VEILFACE_WEBHOOK_NETWORKS": "127.0.0.0/8"}
    with running(root / "data", **settings) as started:
        yield started


def sql(stack, statement, *values):
    with closing(sqlite3.connect(stack.data.database, timeout=30)) as database, database:
        return database.execute(statement, values).fetchall()


def test_one_registration_serves_two_models_and_a_vendor_and_outlives_a_withdrawal_and_a_move(stack):
    engines = [stack.new_engine(), stack.new_engine(model="facenet-casia")]
    doors = {engine: Client(stack.url, stack.client.create_key(["identify"], [engine]).key) for engine in engines}

    def names():
        found = [door.identify(engine, altered(ASTRONAUT)).person for engine, door in doors.items()]
        return [person and person.name for person in found]

    with Linked(stack).serving() as linked:
        person = stack.client.enroll(ASTRONAUT, name="Eileen")
        me = Client(stack.url, stack.client.create_token(person.id, [*engines, linked.engine]).key)
        alias = [me.opt_in("me", engine).pseudonym for engine in (*engines, linked.engine)][-1]
        assert names() == ["Eileen", "Eileen"]
        assert len({key.id for key in stack.client.encryption_keys() if key.engine in engines}) == 2
        assert eventually(lambda: linked.vendor.photos).keys() == {alias}
        me.withdraw("me", engines[0])
        assert names() == [None, "Eileen"]
        assert linked.client.person(alias).name == "Eileen"
    moved = stack.run("engines", "move", engines[1], "sface", "--json")
    assert json.loads(moved.stdout)["model"] == "sface"
    assert names() == [None, "Eileen"]


def test_auth_killed_in_the_middle_of_a_delivery_loses_no_event(stack):
    arrived, killed = threading.Event(), threading.Event()
    with Linked(stack).serving() as linked:
        linked.fault = lambda event: None if arrived.is_set() else arrived.set() or (killed.wait(60) and 500)
        person = stack.client.enroll(ASTRONAUT, engines=[linked.engine])
        stack.client.withdraw(person.id, linked.engine)
        assert arrived.wait(60)
        stack.kill("auth")
        killed.set()
        eventually(linked.is_up_to_date)
    assert linked.accepted == [(1, "opted_in"), (2, "withdrawn")]


def test_audit_verify_fails_when_the_last_row_is_changed_and_an_export_verifies(stack, tmp_path):
    stack.new_engine(purpose="=1+1")
    assert stack.run("audit", "export", tmp_path / "log.jsonl").returncode == 0
    assert "intact" in stack.run("audit", "verify", tmp_path / "log.jsonl").stdout
    last = "WHERE sequence = (SELECT max(sequence) FROM audit)"
    sql(stack, f"UPDATE audit SET actor = actor || 'x' {last}")
    failed = stack.run("audit", "verify")
    sql(stack, f"UPDATE audit SET actor = rtrim(actor, 'x') {last}")
    assert (failed.returncode, "was changed" in failed.stdout) == (1, True)
    assert stack.client.verify_audit().intact


def test_an_erased_person_leaves_the_store_then_the_backups_and_no_restore_brings_them_back(stack, rng, tmp_path):
    engine, (vector,) = stack.new_engine(), unit_vectors(rng, 1, 128)
    client = Client(stack.url, stack.key, retries=1)  # So that its replies are stored.
    person = client.enroll(ADMIRAL, engines=[engine], **DETAILS)
    other = client.enroll(ASTRONAUT, engines=[engine], name="Eileen", external_id="stays", attributes={"a": 1})
    client.enroll(face(vector), engines=[engine])
    door, sealed_file = client.create_key(["identify"], [engine]), client.seal_image(ADMIRAL)
    client.wait_until_compacted(engine)
    short = person.id.replace("-", "")
    (row,) = sql(
        stack,
        "SELECT people.sealed, CAST(external_id AS BLOB), envelope, ciphertexts, replies.sealed FROM people "
        "JOIN photos ON photos.person_id = people.id JOIN sealed_photos ON sealed_photos.photo_id = photos.id "
        "JOIN templates ON templates.photo_id = photos.id JOIN blocks USING (engine_id) "
        "JOIN block_contents ON block_id = blocks.id "
        "JOIN replies ON replies.person_id = people.id WHERE people.id = ?",
        short,
    )
    plain = [text.encode() for text in (DETAILS["name"], DETAILS["external_id"], DETAILS["attributes"]["rank"])]
    traces = [blob[len(blob) // 2 :][:16] for blob in row]

    def stored(needles):
        content = b"".join(path.read_bytes() for path in stack.data.path.rglob("*") if path.is_file())
        return [needle in content for needle in needles]

    assert (stored(traces), stored(plain)) == ([True] * 5, [False] * 3)
    data, keys = tmp_path / "data.db", tmp_path / "keys.tar"
    assert stack.run("backup", data, "--keys", keys, "--data", stack.data.path).returncode == 0
    assert not any(needle in data.read_bytes() for needle in [*plain, traces[-1]])

    client.revoke_key(door.id)
    receipt = client.wait_until_purged(client.erase(person.id).id)
    assert (receipt.state, stored(traces)) == ("purged", [False] * 5)
    assert [entry.action for entry in client.audit_log(person_id=person.id)][-1] == "person.erased"

    old = {key.id for key in client.encryption_keys() if key.state != "destroyed"}
    assert stack.run("keys", "rotate").returncode == 0
    assert client.erasure(receipt.id).state == "purged"
    assert {key.id for key in client.destroy_keys()} == old
    assert client.erasure(receipt.id).state == "shredded"
    assert not old & {path.stem for path in stack.data.keys.rglob("*")}
    stack.kill("keyvault")
    assert client.identify(engine, ASTRONAUT).person.attributes == {"a": 1}
    assert next(client.people(external_id="stays")).id == other.id
    assert client.photo(other.id, other.photos[0].id)
    assert client.open_image(sealed_file) == ADMIRAL

    # The live keys, on another machine.
    target = tmp_path / "restored"
    shutil.copytree(stack.data.keys, target / "keyvault")
    assert "they were destroyed" in run_command(tmp_path, "restore", data, "--data", target).stderr
    assert (
        "no whole ledger" in run_command(tmp_path, "restore", data, "--keys", keys, "--data", tmp_path / "bare").stderr
    )
    assert run_command(tmp_path, "restore", data, "--keys", keys, "--data", target, "--replace").returncode == 0
    shutil.copy(stack.data.admin_key, target)
    with threaded(target) as restored:
        assert [matched(restored.client.identify(engine, photo)) for photo in (ADMIRAL, ASTRONAUT)] == [None, other.id]
        assert restored.http.get(f"/v1/people/{person.id}").status_code == 404
        assert restored.as_key(door.key).get("/v1/engines").status_code == 401
        assert restored.client.wait_until_purged(receipt.id).state == "purged"
        verdict = restored.client.verify_audit()
        assert (verdict.intact, len(verdict.notes)) == (True, 1)


@pytest.mark.slow
def test_an_older_backup_cannot_end_for_good_a_consent_that_was_renewed(tmp_path, rng):
    (vector,), data = unit_vectors(rng, 1, 128), tmp_path / "data"
    with threaded(data) as stack:
        engine = stack.new_engine()
        person = stack.client.enroll(face(vector), engines=[engine]).id
        assert "inside" in stack.run("backup", data / "old.db", "--data", data).stderr
        stack.client.opt_in(person, engine, expires_at=now() + timedelta(hours=1))
        assert stack.run("backup", "old.db", "--data", data).returncode == 0
        stack.client.opt_in(person, engine, expires_at=now() + timedelta(days=9))
        assert stack.run("backup", "new.db", "--data", data).returncode == 0
    with closing(sqlite3.connect(tmp_path / "old.db")) as old, old:  # As if the hour had passed.
        old.execute("UPDATE consents SET expires_at = granted_at")
    for backup, expected in (("old.db", None), ("new.db", person)):
        assert run_command(tmp_path, "restore", backup, "--data", data, "--replace").returncode == 0
        with threaded(data) as stack:
            assert matched(stack.client.identify(engine, face(vector))) == expected
            eventually(lambda: person in (data / "keyvault/ledger/ledger.jsonl").read_text())
