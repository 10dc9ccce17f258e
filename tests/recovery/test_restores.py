"""What a restored database does not know must not count against anyone, nor be promised to them."""

from ipaddress import ip_network

import pytest
from sqlalchemy import select

from tests.support.gallery import ADMIN
from tests.support.servers import free_port
from veilface import api
from veilface.errors import Explained
from veilface.sealing.vendors import VendorKey
from veilface_auth.consents import store
from veilface_auth.engines import management
from veilface_auth.engines.service import find_engine
from veilface_auth.erasures.retention import Retention
from veilface_auth.links.addresses import Addresses
from veilface_auth.storage.tables import events
from veilface_tools.synthetic import unit_vectors

pytestmark = pytest.mark.parametrize("wrapping", ["file"], indirect=True)


def test_inactivity_counts_afresh_from_a_restore(site, pair, advance, rng):
    with site.running() as running:
        running.enrol(unit_vectors(rng, 1, 128)[0])
        running.write(management.change, running.parts.models, ADMIN, "e", api.EngineChange(inactivity_days=10.0))
    site.stores.back_up(*pair)
    advance(days=50)
    site.stores.restore(*pair, replace=True)
    with site.running() as running:
        for days, consents in ((9, 1), (2, 0)):
            advance(days=days)
            Retention(running.database, None).sweep()
            assert running.read(lambda connection: len(connection.execute(store.with_terms()).all())) == consents


def test_a_vendor_is_not_told_to_drop_someone_who_is_still_opted_in(site, pair, rng):
    link = api.LinkRequest(url=f"http://127.0.0.1:{free_port()}", public_key=VendorKey.generate().public)
    with site.running() as running:
        running.parts.addresses = Addresses([ip_network("127.0.0.1/32")])
        running.add_engine("vendor", link=link)
        person, engine = running.enrol(unit_vectors(rng, 1, 128)[0]), running.read(find_engine, "vendor")
        running.write(store.grant, ADMIN, engine, [person], api.Terms())
    site.stores.back_up(*pair)
    with site.running() as running:
        running.write(store.renew, ADMIN, engine, person, api.Terms())
    site.stores.restore(*pair, replace=True)
    with site.running() as running, running.database.read() as connection:
        told = connection.execute(select(events.c.sequence, events.c.type).order_by(events.c.sequence)).all()
    assert told == [(1, "person.opted_in"), (3, "person.opted_in")]


def test_an_erasure_that_is_done_again_is_not_shredded_while_a_key_opens_a_later_backup(site, pair, rng):
    with site.running() as running:
        person = running.enrol(unit_vectors(rng, 1, 128)[0], into=[])
    site.stores.back_up(*pair)
    with site.running() as running:
        running.write(store.grant, ADMIN, running.engine, [person], api.Terms())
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
