"""What a restored database does not know must not count against anyone, nor be promised to them."""

from ipaddress import ip_network

import pytest
from sqlalchemy import select

from tests.support.servers import free_port
from veilface import api
from veilface.errors import Explained
from veilface.sealing.vendors import VendorKey
from veilface_auth.consents import grants
from veilface_auth.outbound.addresses import Addresses
from veilface_auth.storage.tables import events
from veilface_auth.workflows.retain import Retention
from veilface_tools.synthetic import unit_vectors

pytestmark = pytest.mark.parametrize("wrapping", ["file"], indirect=True)


def test_inactivity_counts_afresh_from_a_restore(site, pair, advance, rng):
    with site.running() as running:
        running.enrol(unit_vectors(rng, 1, 128)[0])
        running.change(inactivity_days=10.0)
    site.stores.back_up(*pair)
    advance(days=50)
    site.stores.restore(*pair, replace=True)
    with site.running() as running:
        for days, consents in ((9, 1), (2, 0)):
            advance(days=days)
            Retention(running.parts, None).sweep()
            assert (
                running.read(
                    lambda connection: len(connection.execute(grants.WITH_TERMS.where(grants.in_force())).all())
                )
                == consents
            )


def test_a_vendor_is_not_told_to_drop_someone_who_is_still_opted_in(site, pair, rng):
    link = api.LinkRequest(url=f"http://127.0.0.1:{free_port()}", public_key=VendorKey.generate().public)
    with site.running() as running:
        running.parts.addresses = Addresses([ip_network("127.0.0.1/32")])
        running.add_engine("vendor", link=link)
        running.opt_in(person := running.enrol(unit_vectors(rng, 1, 128)[0]), "vendor")
    site.stores.back_up(*pair)
    with site.running() as running:
        running.opt_in(person, "vendor")
    site.stores.restore(*pair, replace=True)
    with site.running() as running, running.database.read() as connection:
        told = connection.execute(select(events.c.sequence, events.c.type).order_by(events.c.sequence)).all()
    assert told == [(1, "person.opted_in"), (3, "person.opted_in")]


def test_an_erasure_that_is_done_again_is_not_shredded_while_a_key_opens_a_later_backup(site, pair, rng):
    with site.running() as running:
        person = running.enrol(unit_vectors(rng, 1, 128)[0], into=[])
    site.stores.back_up(*pair)
    with site.running() as running:
        running.opt_in(person)
        erasure = running.erase(person)
    site.stores.restore(*pair, replace=True)
    with site.running() as running:
        for kinds, state in ((["records", "photos"], "purged"), (["engine"], "shredded")):
            for kind in kinds:
                running.rotate(kind)
            running.destroy()
            assert running.state(erasure) == state


def test_a_list_of_receipts_is_refused_if_one_has_no_signature(site, pair, tmp_path, rng):
    with site.running() as running:
        receipts = [running.receipt(running.erase(running.enrol(vector))) for vector in unit_vectors(rng, 2, 128)]
    site.stores.back_up(*pair)
    receipts[1].signature = None
    (listed := tmp_path / "receipts.json").write_text("\n".join(receipt.model_dump_json() for receipt in receipts))
    with pytest.raises(Explained, match="each with its `signature`"):
        site.stores.restore(*pair, receipts=[listed], replace=True)
