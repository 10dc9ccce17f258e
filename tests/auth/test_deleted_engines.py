"""What goes on in the background once an engine is deleted."""

from datetime import timedelta
from ipaddress import ip_network

import pytest

from tests.support.gallery import ADMIN
from tests.support.servers import free_port
from tests.support.vault import running_vault
from veilface import api
from veilface.runtime.ids import now
from veilface_auth.events import farewell
from veilface_auth.outbound.addresses import Addresses
from veilface_auth.queries import receipts
from veilface_auth.storage import tables
from veilface_auth.storage.reading import count_of, ids_of
from veilface_auth.workflows import delete_engine, link
from veilface_auth.workflows.retain import Retention
from veilface_tools.synthetic import unit_vectors


@pytest.fixture(scope="module")
def vault(tmp_path_factory):
    """With a ledger of its own, or another file's replay of it would delete that file's engine."""
    with running_vault(tmp_path_factory.mktemp("vault")) as started:
        yield started


def test_no_receipt_is_purged_while_a_block_is_left_and_a_restart_goes_on(gallery, rng):
    people = [gallery.enrol(vector) for vector in unit_vectors(rng, 6, 128)]
    gallery.snapshots.latest("e")
    erasures = [gallery.erase(people[0]), delete_engine.delete(gallery.parts, ADMIN, "e").id, gallery.erase(people[1])]
    assert not gallery.step()
    assert {gallery.state(erasure) for erasure in erasures} == {"unsearchable"}
    gallery.snapshots.refresh()
    assert gallery.snapshots.held("e") is None
    gallery.restart()
    delete_engine.clear(gallery.parts)
    assert {gallery.state(erasure) for erasure in erasures} == {"purged"}
    for table in (tables.blocks, tables.templates):
        assert not gallery.read(count_of, table.c.engine_id == "e")


def test_those_who_are_left_in_no_engine_count_as_unused_from_then_and_a_lapse_runs_on(gallery, rng, advance):
    def left_after(days):
        advance(days=days)
        Retention(gallery.parts, 50).sweep()
        return gallery.read(ids_of, tables.people.c.id)

    member, lapsed = (gallery.enrol(vector) for vector in unit_vectors(rng, 2, 128))
    left_after(0)
    gallery.opt_in(lapsed, expires_at=now() + timedelta(days=59))
    left_after(60)
    delete_engine.delete(gallery.parts, ADMIN, "e")
    assert [left_after(days) for days in (29, 2, 20)] == [[member, lapsed], [member], []]


def test_a_webhook_is_told_once_and_is_given_up_without_being_taken_for_confirmed(gallery, advance):
    gallery.parts.addresses = Addresses([ip_network("127.0.0.1/32")])
    link.set_webhook(gallery.parts, ADMIN, "e", api.WebhookRequest(url=f"http://127.0.0.1:{free_port()}"))
    receipt = delete_engine.delete(gallery.parts, ADMIN, "e")
    assert gallery.read(ids_of, tables.events.c.type) == ["engine.deleted"]
    for days, is_tried in ((29, True), (2, False)):
        advance(days=days)
        gallery.write(farewell.forget_links)
        assert gallery.read(count_of, tables.links.c.url != "") == is_tried
        assert gallery.read(receipts.read, ADMIN, receipt.id).unconfirmed_engines == ["e"]
