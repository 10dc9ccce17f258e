"""Races and faults, placed exactly: the real database and keyvault, with the jobs run by hand."""

import itertools
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import numpy as np
import pytest
from sqlalchemy import select

from tests.support.stack import eventually
from veilface.errors import Problem
from veilface.he.ciphertexts import Ciphertexts, Kind
from veilface.he.packing import Shape, unpack
from veilface_auth.gallery import compaction, jobs, repack, state, worker
from veilface_auth.keyvault import Keyvault
from veilface_auth.storage import leases, tables
from veilface_auth.workflows import erase
from veilface_tools.synthetic import at_distance, unit_vectors


@pytest.fixture
def vectors(rng):
    return unit_vectors(rng, 5, 128)


def test_compaction_merges_enrolments_and_a_purge_removes_the_ciphertext(gallery, vectors):
    people = [gallery.enrol(vector) for vector in vectors]
    gallery.settle()
    assert [block.live_count for block in gallery.blocks()] == [5]
    receipt = gallery.erase(people[2])
    assert (gallery.identify(vectors[2]), gallery.state(receipt)) == (None, "unsearchable")
    assert gallery.stores(vectors[2])
    gallery.settle()
    assert gallery.state(receipt) == "purged"
    assert not gallery.stores(vectors[2])
    assert [gallery.identify(vector) for vector in vectors] == [*people[:2], None, *people[3:]]


def test_someone_erased_during_a_repack_does_not_come_back(gallery, vectors):
    people, receipts = [gallery.enrol(vector) for vector in vectors], []
    gallery.keyvault.meanwhile = lambda: receipts.append(gallery.erase(people[0]))
    gallery.step()
    assert [(block.filled, block.live_count) for block in gallery.blocks()] == [(5, 4)]
    assert (gallery.identify(vectors[0]), gallery.state(receipts[0])) == (None, "unsearchable")
    gallery.settle()
    assert gallery.state(receipts[0]) == "purged"
    assert not gallery.stores(vectors[0])


def test_a_receipt_waits_for_templates_that_an_earlier_withdrawal_retired(gallery, vectors):
    people = [gallery.enrol(vector) for vector in vectors]
    gallery.settle()
    gallery.act(erase.consent, people[0], "e")
    receipt = gallery.erase(people[0])
    assert (gallery.state(receipt), gallery.stores(vectors[0])) == ("unsearchable", True)
    gallery.settle()
    assert (gallery.state(receipt), gallery.stores(vectors[0])) == ("purged", False)


@pytest.mark.parametrize("new_database", ["sqlite"], indirect=True)
def test_an_erasure_is_not_purged_until_the_ledger_has_it_and_no_reader_holds_the_log(gallery, vectors):
    gallery.parts.witness.tell_if_possible = lambda _: None
    receipt = gallery.erase(gallery.enrol(vectors[0]))
    gallery.settle()
    assert (gallery.state(receipt), gallery.stores(vectors[0])) == ("unsearchable", False)
    with gallery.database.read() as reader:
        reader.scalar(select(tables.erasures.c.id))
        gallery.parts.witness.tell()
        assert gallery.state(receipt) == "unsearchable"
    assert gallery.state(receipt) == "purged"


def test_someone_enrolled_during_a_repack_is_kept(gallery, vectors):
    people = [gallery.enrol(vector) for vector in vectors[:4]]
    gallery.keyvault.meanwhile = lambda: people.append(gallery.enrol(vectors[4]))
    gallery.settle()
    assert [gallery.identify(vector) for vector in vectors] == people
    assert len(gallery.blocks()) == 1


def test_someone_erased_during_a_search_does_not_match(gallery, vectors):
    person = gallery.enrol(vectors[0])
    gallery.keyvault.meanwhile = lambda: gallery.erase(person)
    assert gallery.identify(vectors[0]) is None


def test_a_rival_erased_during_a_search_no_longer_makes_it_ambiguous(gallery, vectors, rng):
    person, rival = (gallery.enrol(at_distance(rng, vectors[0], distance)) for distance in (0.52, 0.5))
    assert gallery.identify(vectors[0]) is None
    gallery.keyvault.meanwhile = lambda: gallery.erase(rival)
    assert gallery.identify(vectors[0]) == person


def test_a_search_is_right_when_its_blocks_are_repacked_under_it(gallery, vectors):
    people = [gallery.enrol(vector) for vector in vectors]
    gallery.keyvault.meanwhile = gallery.settle
    assert gallery.identify(vectors[3]) == people[3]
    assert len(gallery.blocks()) == 1


def test_a_worker_that_lost_its_lease_commits_nothing(gallery, vectors):
    for vector in vectors:
        gallery.enrol(vector)
    before, claim = gallery.blocks(), jobs.take(gallery.database, "e", "repack")
    assert jobs.take(gallery.database, "e", "repack") is None
    gallery.write(leases.end)
    successor = jobs.take(gallery.database, "e", "repack")
    compaction.step(gallery.database, gallery.keyvault, gallery.parts.records, gallery.snapshots, claim)
    assert gallery.blocks() == before
    compaction.step(gallery.database, gallery.keyvault, gallery.parts.records, gallery.snapshots, successor)
    assert len(gallery.blocks()) == 1


def test_keyvault_sees_only_masks_and_new_ones_on_a_retry(gallery, vectors):
    def fail():
        raise Problem("unavailable", "The reply was lost.")

    for vector in vectors:
        gallery.enrol(vector)
    gallery.keyvault.meanwhile = fail
    gallery.settle()

    def seen(requests):
        pieces = [Ciphertexts.parse(r.ciphertexts, gallery.keys.id, Kind.TEMPLATES) for r in requests if r.ciphertexts]
        return np.concatenate([unpack(gallery.keys.decryptor.decrypt(piece), Shape(128)) for piece in pieces])

    first, second = map(seen, gallery.keyvault.sent)
    assert first.shape == (5 * 32, 128)
    for view in (first, second, first - second):
        assert view.std(axis=1).min() > 2**24


def test_a_fault_while_blocks_are_masked_is_the_one_reported_and_loses_nothing(gallery, vectors, monkeypatch, caplog):
    def masks(shape):
        if next(calls) == 2:
            raise MemoryError
        return real(shape)

    people, calls, real = [gallery.enrol(vector) for vector in vectors], itertools.count(), repack._fresh_masks
    monkeypatch.setattr(repack, "_fresh_masks", masks)
    monkeypatch.setattr(gallery.keyvault, "repack", partial(Keyvault.repack, gallery.keyvault))  # As a true stream.
    gallery.settle()
    assert [record.exc_info[0] for record in caplog.records if "tried again" in record.msg] == [MemoryError]
    assert len(gallery.blocks()) == 1
    assert [gallery.identify(vector) for vector in vectors] == people


def test_a_search_of_many_blocks_streams_and_finds_what_one_message_does(gallery, vectors, monkeypatch):
    people = [gallery.enrol(vector) for vector in vectors]
    for at_once in (len(vectors), len(vectors) - 1):
        monkeypatch.setattr("veilface_auth.keyvault._BLOCKS_AT_ONCE", at_once)
        assert [gallery.identify(vector) for vector in vectors] == people


def test_a_corrupt_block_is_named_and_never_searched_around(gallery, vectors):
    for vector in vectors[:2]:
        gallery.enrol(vector)
    bad, contents = gallery.blocks()[0], tables.block_contents
    with gallery.database.write() as connection:
        data = connection.scalar(select(contents.c.ciphertexts).where(contents.c.block_id == bad.id))
        flipped = data[:1000] + bytes([data[1000] ^ 1]) + data[1001:]
        connection.execute(contents.update().where(contents.c.block_id == bad.id).values(ciphertexts=flipped))
    with pytest.raises(Problem, match=bad.id) as caught:
        gallery.identify(vectors[1])
    assert caught.value.code == "unavailable"


def test_enrolment_waits_and_then_gives_up_when_compaction_is_behind(gallery, rng, monkeypatch):
    monkeypatch.setattr(worker, "_PATIENCE_SECONDS", 0.1)
    for vector in unit_vectors(rng, worker.MAX_TAIL, 128):
        gallery.worker.wait_for_room(["e"])
        gallery.enrol(vector)
    with pytest.raises(Problem, match="behind on compaction"):
        gallery.worker.wait_for_room(["e"])
    gallery.step()
    gallery.worker.wait_for_room(["e"])


@pytest.mark.parametrize("new_database", ["postgresql"], indirect=True)
def test_a_job_that_is_being_cancelled_is_not_taken(gallery):
    gallery.write(partial(jobs.schedule_clustering, at_once=True), "e", 0)
    with ThreadPoolExecutor() as pool, gallery.database.write() as connection:
        state.read(connection, "e", lock=True)
        jobs.cancel(connection, "e", "cluster")
        taking = pool.submit(jobs.take, gallery.database, "e", "cluster")
        waiting = "SELECT count(*) FROM pg_locks WHERE NOT granted"
        eventually(lambda: taking.done() or connection.exec_driver_sql(waiting).scalar())
    assert taking.result() is None
