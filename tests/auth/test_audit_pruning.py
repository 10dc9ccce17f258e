from datetime import timedelta
from ipaddress import ip_network

import pytest

from tests.support.gallery import Gallery
from tests.support.servers import free_port
from tests.support.vault import running_vault
from veilface import api
from veilface.api import audit
from veilface.runtime.ids import now
from veilface.sealing.vendors import VendorKey
from veilface_auth.acts import Act
from veilface_auth.audit import chain, pruning
from veilface_auth.outbound.addresses import Addresses
from veilface_auth.storage.tables import audit as table
from veilface_auth.workflows import link
from veilface_auth.workflows.retain import Retention
from veilface_tools.synthetic import unit_vectors


@pytest.fixture
def gallery(database, tmp_path, advance):
    """With a keyvault of its own. Entries 1 to 6 are 40 days old, and 7 to 9 new."""
    with running_vault(tmp_path / "vault") as vault:
        gallery = Gallery(database, vault)
        for days in (0, 0, 0, 0, 0, 40, 0, 0):
            advance(days=days)
            gallery.act(Act.audit, "test")
        yield gallery


def prune(gallery, days=30):
    pruning.Pruner(gallery.database, gallery.parts.witness, days).sweep()
    gallery.parts.witness.tell()


def entries(gallery):
    return gallery.read(chain.page, chain.Filter()).items


def verdict(gallery, **options):
    return audit.verify(entries(gallery), gallery.parts.witness.seen(), **options)


def change(gallery, statement):
    gallery.write(lambda connection: connection.execute(statement))


def test_old_entries_go_and_any_change_to_the_rest_is_noticed(gallery, monkeypatch):
    prune(gallery, None)
    assert len(entries(gallery)) == 9
    monkeypatch.setattr(pruning, "_BATCH", 4)
    prune(gallery)
    assert [(entry.sequence, entry.detail.get("through")) for entry in entries(gallery)] == [
        *((7, None), (8, None), (9, None)),
        *((10, 4), (11, 6)),
    ]
    assert verdict(gallery) == audit.Verdict(intact=True, entries=5, faults=[], notes=["Entries before 7 were pruned."])
    with gallery.database.write() as connection:
        for sequence in range(7, 12):
            this = table.c.sequence == sequence
            for statement in (table.delete().where(this), table.update().where(this).values(actor="other")):
                with connection.begin_nested() as undo:
                    connection.execute(statement)
                    left = chain.page(connection, chain.Filter()).items
                    assert not audit.verify(left, gallery.parts.witness.seen()).intact, (sequence, statement)
                    undo.rollback()


def test_a_pruning_that_auth_did_not_make_is_noticed_and_outlives_the_next(gallery, advance):
    prune(gallery)
    detail = {"through": 8, "hash": entries(gallery)[1].hash}
    gallery.act(lambda act: act.audit(audit.PRUNED, reference=audit.PRUNED, **detail))
    change(gallery, table.delete().where(table.c.sequence <= 8))
    assert verdict(gallery).faults == ["Entries are missing between 0 and 9."]
    advance(days=40)
    gallery.act(Act.audit, "test")
    prune(gallery)
    assert verdict(gallery).faults == ["Entries up to 11 had been changed or removed before they were pruned."]
    assert verdict(gallery, after=11).intact


def test_entries_that_were_dated_back_to_have_them_pruned_leave_a_trace(gallery):
    change(gallery, table.update().where(table.c.sequence == 7).values(at=entries(gallery)[0].at))
    prune(gallery)
    assert verdict(gallery).faults == ["Entries up to 7 had been changed or removed before they were pruned."]


def test_a_crash_after_keyvault_was_told_and_an_idle_log_both_verify(gallery, advance):
    gallery.parts.witness.allow_pruning(6, is_sound=True)
    assert verdict(gallery).intact
    for _ in range(3):
        advance(days=40)
        prune(gallery)
        gallery.restart()
        assert verdict(gallery).intact
    assert [entry.action for entry in entries(gallery)] == [audit.PRUNED] * 2
    assert not gallery.parts.witness.seen().breaks


def test_periods_still_count_from_a_setting_and_a_restore_whose_entries_were_pruned(gallery, advance, rng):
    gallery.enrol(unit_vectors(rng, 1, 128)[0], "unused", into=[])
    Retention(gallery.parts, 100).sweep()
    advance(days=50)
    gallery.act(lambda act: act.audit("data.restored", reference=chain.RESTORE))
    for days, is_there in ((35, True), (35, True), (35, False)):
        advance(days=days)
        gallery.act(Act.audit, "test")
        prune(gallery)
        assert {entry.action for entry in entries(gallery)} == {"test", audit.PRUNED}
        Retention(gallery.parts, 100).sweep()
        assert bool(gallery.find("unused")) == is_there


def test_a_vendors_decision_is_not_taken_again_once_it_was_pruned(gallery, advance):
    gallery.parts.addresses = Addresses([ip_network("127.0.0.1/32")])
    url = f"http://127.0.0.1:{free_port()}"
    gallery.add_engine("vendor", link=api.LinkRequest(url=url, public_key=VendorKey.generate().public))
    old = api.VendorDecision(id="1", at=now(), outcome="no_match")
    assert gallery.act(link.take_log, "vendor", api.VendorLog(decisions=[old])).recorded == 1
    advance(days=40)
    gallery.act(Act.audit, "test")
    prune(gallery)
    new = api.VendorDecision(id="2", at=now() - timedelta(days=20), outcome="no_match")
    taken = gallery.act(link.take_log, "vendor", api.VendorLog(decisions=[old, new]))
    assert (taken.recorded, taken.repeated) == (1, 1)
