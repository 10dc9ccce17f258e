"""Races and faults, placed exactly: the real database and keyvault, with the jobs run by hand."""

import numpy as np
import pytest
from sqlalchemy import select

from veilface import api
from veilface.ckks.ciphertexts import Ciphertexts, Kind
from veilface.ckks.packing import Shape, unpack
from veilface.errors import Problem
from veilface.ids import new_id, now
from veilface.samples import at_distance, unit_vectors
from veilface.timing import Stopwatch
from veilface_auth.decisions.service import decide
from veilface_auth.engines import service as engines
from veilface_auth.engines.models import known_models
from veilface_auth.erasures import service as erasures
from veilface_auth.gallery import compaction, jobs, worker
from veilface_auth.gallery.blocks import list_blocks, read_content
from veilface_auth.gallery.search import Searcher
from veilface_auth.gallery.snapshots import Snapshots
from veilface_auth.keys.principal import Principal
from veilface_auth.keyvault import Keyvault
from veilface_auth.people import enrolment
from veilface_auth.people.photos import Sample
from veilface_auth.storage import tables
from veilface_auth.storage.replies import Attempt

ADMIN = Principal(new_id(), frozenset({"admin"}), frozenset())


class Watched(Keyvault):
    """Records what Repack is sent, and runs `meanwhile` once, just as keyvault answers."""

    meanwhile = None

    def __init__(self, channel):
        super().__init__(channel)
        self.sent = []

    def repack(self, requests):
        self.sent.append(list(requests))
        return self._after(super().repack(iter(self.sent[-1])))

    def nearest(self, requests):
        return self._after(super().nearest(requests))

    def _after(self, reply):
        action, self.meanwhile = self.meanwhile, None
        if action:
            action()
        return reply


class Gallery:
    def __init__(self, database, vault):
        self.database, self.keyvault = database, Watched(vault.channels["auth"])
        snapshots = Snapshots(database)
        self.searcher = Searcher(self.keyvault, snapshots)
        self.worker = worker.Worker(database, self.keyvault, snapshots)
        request = api.EngineRequest(id="e", model="facenet-casia")
        engines.create(database, self.keyvault, known_models(None), request, Attempt(api.Engine, "", None, b""))
        self.keys = vault.keys(self.read(engines.find_engine, "e").key_id)

    def read(self, function, *arguments):
        with self.database.read() as connection:
            return function(connection, *arguments)

    def write(self, function, *arguments):
        with self.database.write() as connection:
            return function(connection, *arguments)

    def enrol(self, vector):
        sample = Sample(new_id(), new_id(), {"e": self.keys.encryptor.vector(vector).to_bytes()})
        return self.write(enrolment.register, ADMIN, api.PersonDetails(), sample).id

    def erase(self, person):
        return self.write(erasures.erase_person, ADMIN, person).id

    def state(self, erasure):
        return self.read(erasures.read, ADMIN, erasure).state

    def identify(self, vector):
        probe = self.keys.encryptor.vector(vector).to_bytes()
        decision = decide(self.database, self.searcher, ADMIN, "e", probe, None, Stopwatch())
        return decision.person.id if decision.person else None

    def step(self):
        self.write(lambda connection: connection.execute(tables.jobs.update().values(due_at=now())))
        return self.worker.run_due_jobs()

    def settle(self):
        assert any(not self.step() for _ in range(50))

    def blocks(self):
        return self.read(list_blocks, "e")

    def stores(self, vector):
        """Whether any place of any block, live or dead, decrypts to this template."""
        for block in self.blocks():
            slots = self.keys.decryptor.decrypt(self.read(read_content, block).ciphertexts)
            if (unpack(slots, Shape(128, block.depth)) @ vector > 0.99).any():
                return True
        return False


@pytest.fixture
def gallery(database, vault):
    return Gallery(database, vault)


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
    gallery.write(erasures.withdraw, ADMIN, people[0], "e")
    receipt = gallery.erase(people[0])
    assert (gallery.state(receipt), gallery.stores(vectors[0])) == ("unsearchable", True)
    gallery.settle()
    assert (gallery.state(receipt), gallery.stores(vectors[0])) == ("purged", False)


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
    before, claim = gallery.blocks(), gallery.write(jobs.claim, "e")
    assert gallery.write(jobs.claim, "e") is None
    gallery.write(jobs.release_all)
    successor = gallery.write(jobs.claim, "e")
    compaction.step(gallery.database, gallery.keyvault, claim)
    assert gallery.blocks() == before
    compaction.step(gallery.database, gallery.keyvault, successor)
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


def test_a_random_history_agrees_with_a_plaintext_gallery(gallery, rng):
    known, present = list(unit_vectors(rng, 120, 128)), {}
    for index, vector in enumerate(known):
        present[index] = gallery.enrol(vector)
        if rng.random() < 0.25:
            gallery.erase(present.pop(rng.choice(list(present))))
        if rng.random() < 0.3:
            gallery.step()
        asked = rng.integers(index + 1)
        assert gallery.identify(at_distance(rng, known[asked], 0.6)) == present.get(asked)
    gallery.settle()
    assert sum(block.filled for block in gallery.blocks()) == len(present)
    assert gallery.read(engines.find_engine, "e").templates == len(present)
