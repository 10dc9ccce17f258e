"""Merges, deleted engines and a pruned audit log, through restores."""

from ipaddress import ip_network

import pytest
from sqlalchemy import select

from tests.support.gallery import ADMIN
from tests.support.servers import free_port
from tests.support.site import Site
from veilface import api
from veilface.api import audit
from veilface.errors import Problem
from veilface.sealing.vendors import VendorKey
from veilface_auth.acts import Act
from veilface_auth.audit import chain
from veilface_auth.audit.pruning import Pruner
from veilface_auth.engines import directory
from veilface_auth.outbound.addresses import Addresses
from veilface_auth.storage import tables
from veilface_auth.storage.reading import ids_of
from veilface_auth.workflows import delete_engine, erase, merge
from veilface_tools.synthetic import unit_vectors

pytestmark = pytest.mark.parametrize("wrapping", ["file"], indirect=True)


def join(running, kept, other):
    merge.merge(running.parts, None, ADMIN, kept, api.MergeRequest(other=other, even_if_unlike=True), "", {})


def add_vendor(running, name):
    running.parts.addresses = Addresses([ip_network("127.0.0.1/32")])
    link = api.LinkRequest(url=f"http://127.0.0.1:{free_port()}", public_key=VendorKey.generate().public)
    running.add_engine(name, link=link)


def test_what_is_erased_of_a_merged_person_is_erased_of_the_records_that_a_restore_brings_back(site, pair, rng):
    vectors = unit_vectors(rng, 9, 128)
    with site.running() as running:
        early, second, first, late, twin, stays, double, unborn = (running.enrol(vector) for vector in vectors[:8])
    site.stores.back_up(*pair)
    with site.running() as running:
        newcomer = running.enrol(vectors[8])
        for kept, other in ((second, first), (early, second), (late, twin), (stays, double), (newcomer, unborn)):
            join(running, kept, other)
        receipt = running.erase(early)
        running.act(erase.consent, stays, "e")
    site.stores.restore(*pair, replace=True)
    with site.running() as running:
        assert running.read(ids_of, tables.people.c.id) == [late, twin, stays, double, unborn]
        running.erase(late)
        assert running.erase(newcomer) == running.erase(newcomer)
        assert running.read(ids_of, tables.people.c.id) == [stays, double]
        running.settle()
        assert running.state(receipt) == "purged"
        assert not running.blocks()


def test_no_restore_brings_a_deleted_engine_back(site, pair, rng):
    vectors = unit_vectors(rng, 2, 128)
    with site.running() as running:
        running.add_engine("stays", model="facenet-casia")
        add_vendor(running, "vendor")
        running.opt_in(before := running.enrol(vectors[0]), "vendor")
    site.stores.back_up(*pair)
    with site.running() as running:
        running.opt_in(since := running.enrol(vectors[1]), "vendor")
        add_vendor(running, "newer")
        running.opt_in(since, "newer")
        hide = running.read(directory.find, "vendor").pseudonyms.hide
        receipts = {name: delete_engine.delete(running.parts, ADMIN, name).id for name in ("e", "vendor", "newer")}
    site.stores.restore(*pair, replace=True)
    for _ in range(2):
        with site.running() as running:
            for name, receipt in receipts.items():
                assert delete_engine.delete(running.parts, ADMIN, name).id == receipt
                with pytest.raises(Problem, match="was deleted"):
                    running.add_engine(name, model="facenet-casia")
            delete_engine.clear(running.parts)
            running.destroy()
            assert {running.state(receipt) for receipt in receipts.values()} == {"shredded"}
            with running.database.read() as connection:
                for table in (tables.consents, tables.templates, tables.blocks, tables.untold):
                    assert not connection.execute(select(table)).all()
                told = connection.execute(select(tables.events).filter_by(type="person.withdrawn")).all()
            assert sorted(event.person_id for event in told) == sorted([hide(before), hide(since)])
            assert min(event.sequence for event in told) > 4


def test_a_signed_receipt_deletes_the_engine_again_when_the_ledger_is_lost(site, pair, tmp_path):
    with site.running() as running:
        running.add_engine("stays", model="facenet-casia")
    site.stores.back_up(*pair)
    with site.running() as running:
        (kept := tmp_path / "receipt.json").write_text(
            delete_engine.delete(running.parts, ADMIN, "e").model_dump_json()
        )
    other = Site(tmp_path / "other")
    other.stores.restore(*pair, receipts=[kept], replace=True)
    with other.running() as running, pytest.raises(Problem, match="was deleted"):
        running.read(directory.find, "e")


def test_a_restored_log_may_be_pruned_only_as_far_as_its_backup_was(site, pair, advance):
    def grow_and_prune(running):
        advance(days=40)
        for _ in range(3):
            running.act(Act.audit, "test")
        Pruner(running.database, running.parts.witness, 30).sweep()
        running.parts.witness.tell()

    def verdict(running):
        running.parts.witness.tell()
        return audit.verify(running.read(chain.page, chain.Filter()).items, running.parts.witness.seen())

    with site.running() as running:
        grow_and_prune(running)
    site.stores.back_up(*pair)
    with site.running() as running:
        grow_and_prune(running)
    site.stores.restore(*pair, replace=True)
    with site.running() as running:
        assert verdict(running).intact
        first = running.read(chain.page, chain.Filter()).items[0]
        running.act(
            lambda act: act.audit(audit.PRUNED, reference=audit.PRUNED, through=first.sequence, hash=first.hash)
        )
        running.write(lambda connection: connection.execute(tables.audit.delete().filter_by(sequence=first.sequence)))
        assert not verdict(running).intact
