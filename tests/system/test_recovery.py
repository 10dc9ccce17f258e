"""Backups and restores as an operator runs them, with a vendor who remembers what the database forgets."""

import shutil

from tests.support.calls import face, matched, refusal
from tests.support.forms import flipped
from tests.support.photos import ADMIRAL, ASTRONAUT
from tests.support.stack import eventually, failed_start, run_command, running
from tests.support.threads import threaded
from tests.support.vendor import Linked
from veilface.client import Client
from veilface.faces.samples import altered
from veilface_tools.synthetic import unit_vectors

LOOPBACK = {"VEILFACE_WEBHOOK_NETWORKS": "127.0.0.1/32"}
PAIR = ("data.db", "--keys", "keys.tar", "--data", "data")


def test_vendors_are_put_right_after_a_restore_and_receipts_stand_in_for_a_lost_ledger(tmp_path, rng):
    data, vectors = tmp_path / "data", unit_vectors(rng, 2, 128)
    with threaded(data, **LOOPBACK) as stack:
        engine, linked = stack.new_engine(), Linked(stack)
        person = stack.client.enroll(ADMIRAL).id
        shop = Client(stack.url, stack.client.create_key(["enroll", "embeddings"], [engine]).key)
        erased, withdrawn = (shop.enroll(face(vector), engines=[engine]).id for vector in vectors)
        stays = shop.enroll(ASTRONAUT, engines=[engine]).id
        photo = shop.add_photo(stays, altered(ASTRONAUT)).id
        assert run_command(tmp_path, "backup", *PAIR).returncode == 0
        later = Linked(stack)
        with linked.serving(), later.serving():
            for vendor in (linked, later):
                stack.client.opt_in(person, vendor.engine)
                eventually(vendor.is_up_to_date)
        receipts = [shop.erase(erased), shop.withdraw(withdrawn, engine), shop.remove_photo(stays, photo)]
    assert run_command(tmp_path, "restore", *PAIR, "--replace").returncode == 0

    with threaded(data, **LOOPBACK) as stack:
        waited = stack.run("erase", person, "--wait")
        assert (waited.returncode, waited.stderr.count("has not confirmed")) == (1, 2)
        receipt = stack.client.erase(person)
        assert receipt.unconfirmed_engines == sorted([linked.engine, later.engine])
        for vendor in (linked, later):
            vendor.connect(stack)
            with vendor.serving():
                stack.client.change_link(vendor.engine)
                eventually(vendor.is_up_to_date)
            assert vendor.vendor.photos == {}
        assert (linked.accepted, later.accepted) == (
            [(1, "opted_in"), (2, "withdrawn")],
            [(1, "opted_in"), (2, "erased")],
        )
        assert stack.client.erasure(receipt.id).unconfirmed_engines == []

    admin_key = (data / "admin.key").read_text()
    shutil.rmtree(data)
    (tmp_path / "receipts.json").write_text("\r\n".join(each.model_dump_json() for each in receipts), "utf-16")
    head, claims, _ = receipt.signature.split(".")
    (tmp_path / "forged").write_text(f"{head}.{claims}.{receipts[0].signature.rpartition('.')[2]}")
    assert "not signed by these keys" in run_command(tmp_path, "restore", *PAIR, "--receipt", "forged").stderr
    assert run_command(tmp_path, "restore", *PAIR, "--receipt", "receipts.json").returncode == 0
    (data / "admin.key").write_text(admin_key)
    with threaded(data, **LOOPBACK) as stack:
        assert [stack.client.identify(engine, face(vector)).outcome for vector in vectors] == ["no_match"] * 2
        assert sorted((len(p.photos), p.engines) for p in stack.client.people()) == [(1, []), (1, []), (1, [engine])]
        stack.client.opt_in(person, linked.engine)
        assert [event.sequence > 2 for event in stack.client.events(linked.engine)] == [True]
        assert stack.client.engine(linked.engine).link.waiting == 1


def test_a_pilot_moves_to_softhsm_and_postgresql_and_its_old_database_is_never_taken_for_the_real_one(
    tmp_path, postgres, softhsm, rng
):
    data, probe = tmp_path / "data", face(unit_vectors(rng, 1, 128)[0])
    with threaded(data, VEILFACE_USE_SOFTHSM=False) as stack:
        engine, other = stack.new_engine(), stack.new_engine()
        person = stack.client.enroll(probe, engines=[engine, other]).id
        (lost,) = (key.id for key in stack.client.encryption_keys() if key.engine == other)
        assert "Keyvault is running" in stack.run("keys", "move", "--data", data).stderr
    assert "Moved" in run_command(tmp_path, "keys", "move", "--data", data).stdout
    assert run_command(tmp_path, "backup", *PAIR).returncode == 0
    elsewhere = {"VEILFACE_DATABASE_URL": postgres.new_database()}
    moved = run_command(tmp_path, "restore", *PAIR, **elsewhere)
    assert (moved.returncode, "no longer used" in moved.stderr) == (0, True), moved.stderr
    assert "--replace" in run_command(tmp_path, "restore", *PAIR, **elsewhere).stderr
    refused = run_command(tmp_path, "backup", "stale.db", "--data", data)
    assert (refused.returncode, (tmp_path / "stale.db").exists()) == (2, False)
    assert all("VEILFACE_DATABASE_URL" in said for said in (refused.stderr, failed_start(data)))

    path = data / f"keyvault/engines/{lost}.key"
    path.write_bytes(flipped(path.read_bytes(), 1000))
    with running(data, **elsewhere) as stack:
        assert refusal(stack.http.get("/readyz")) == (503, "unavailable")
        doctor = stack.run("doctor")
        assert (doctor.returncode, lost in doctor.stdout) == (1, True)
        assert matched(stack.client.identify(engine, probe)) == person
        assert stack.client.wait_until_purged(stack.client.erase(person).id).state == "purged"
    assert run_command(tmp_path, "keys", "restore", "keys.tar", "--data", data, **elsewhere).returncode == 0
