"""An engine's key and model changing under searches, enrolments and erasures, one step at a time."""

from dataclasses import replace

import numpy as np
import pytest

from tests.support.gallery import ADMIN
from veilface import api
from veilface.errors import KEY_CHANGED, Problem
from veilface.he.packing import smallest_shape
from veilface.runtime.ids import new_id
from veilface.sealing import hybrid
from veilface.sealing.envelope import Image
from veilface_auth.gallery import planner
from veilface_auth.gallery.search import Probe
from veilface_auth.workflows import move
from veilface_auth.workflows import rotate as rotation
from veilface_auth.workflows.compare import Sample
from veilface_tools.synthetic import unit_vectors

MOVE = api.MoveRequest(model="other", threshold=0.8)


def rotate(gallery):
    return rotation.rotate(gallery.parts, ADMIN, api.Rotation(kind="engine", engine="e"))


@pytest.mark.slow("sqlite")
def test_every_answer_is_right_at_every_step_of_a_rotation(gallery, rng, monkeypatch):
    vectors = unit_vectors(rng, 301, 128)
    people, old = gallery.import_all(vectors[:300]), gallery.keys
    gallery.settle()
    monkeypatch.setattr(planner, "_STEP_BUDGET", 1)
    assert [(key.state, key.remaining) for key in rotate(gallery).items] == [("retiring", 300), ("active", None)]
    assert len(rotate(gallery).items) == 2
    stale = Probe(old.encryptor.vector(vectors[0]).to_bytes())
    for attempt in (
        lambda: gallery.decide("e", stale),
        lambda: gallery.register(Sample(new_id(), new_id(), {"e": stale})),
    ):
        with pytest.raises(Problem) as caught:
            attempt()
        assert caught.value.reason == KEY_CHANGED
    people.append(gallery.enrol(vectors[300]))
    erasure, people[100] = gallery.erase(people[100]), None
    mixed = 0
    while gallery.step():
        mixed += len({block.key_id for block in gallery.blocks()}) == 2
        assert [gallery.identify(vector) for vector in vectors[::100]] == people[::100]
        gallery.restart()
    assert mixed
    gallery.settle()
    assert ({block.key_id for block in gallery.blocks()}, gallery.engine.previous_key_id) == ({gallery.keys.id}, None)
    assert gallery.snapshots.latest("e").clustering
    assert [key.id for key in rotation.destroy(gallery.parts, ADMIN, api.Destruction()).items] == [old.id]
    assert old.id not in gallery.vault.store.folder.ids()
    assert gallery.state(erasure) == "purged"  # Their name's key is still there.
    assert gallery.identify(vectors[7]) == people[7]


class Moving:
    """Stands in for edge: each photo has one vector in the old model and another in the new."""

    def __init__(self, gallery, rng):
        gallery.parts.models["other"] = replace(gallery.parts.models["facenet-casia"], dimension=64)
        self.gallery, self.rng, self.new, self.photo_key = gallery, rng, {}, hybrid.generate()[0]

    def enrol(self):
        (old,), (new,) = unit_vectors(self.rng, 1, 128), unit_vectors(self.rng, 1, 64)
        sealed = hybrid.seal("0" * 32, self.photo_key, Image.from_file(b"photo"), b"")
        sample = Sample(new_id(), new_id(), {"e": self.gallery.encrypted(old, "e")}, sealed)
        self.gallery.register(sample)
        self.new[sample.photo_id] = new
        return sample.person_id, old, new

    def step(self, meanwhile=lambda: None):
        successor, rows = move.prepare(self.gallery.parts, ADMIN, "e", MOVE)
        meanwhile()
        ids, encryptor = list(reversed(rows)), self.gallery.vault.keys(successor.key_id).encryptor
        block = (
            encryptor.block(np.array([self.new[i] for i in ids]), smallest_shape(64, len(ids))).to_bytes()
            if ids
            else b""
        )
        return self.gallery.act(move.advance, "e", MOVE, block, ids, []).done


def test_a_move_takes_in_newcomers_and_brings_back_no_one_who_left(gallery, rng):
    moving = Moving(gallery, rng)
    people, receipts = [moving.enrol() for _ in range(4)], []
    assert not moving.step(meanwhile=lambda: receipts.append(gallery.erase(people[0][0])))
    receipts.append(gallery.erase(people[1][0]))
    people.append(moving.enrol())
    assert not moving.step()
    # The move ends in the middle of a search, whose serial then belongs to someone else.
    gallery.keyvault.meanwhile = moving.step
    with pytest.raises(Problem, match="rotated"):
        gallery.identify(people[2][1])
    assert [gallery.identify(new) for _, _, new in people] == [None, None, *(person for person, _, _ in people[2:])]
    gallery.settle()
    assert (gallery.engine.model, gallery.engine.templates, gallery.engine.people) == ("other", 3, 3)
    assert {gallery.state(receipt) for receipt in receipts} == {"purged"}


def test_a_move_that_would_lose_someone_is_refused_and_one_that_is_cancelled_leaves_nothing(gallery, rng):
    moving = Moving(gallery, rng)
    person, old, _ = moving.enrol()
    moving.step()
    gallery.enrol(unit_vectors(rng, 1, 128)[0])
    with pytest.raises(Problem, match="1 of the engine's people"):
        moving.step()
    assert gallery.act(move.cancel, "e").moving_to is None
    with pytest.raises(Problem, match="1 of the engine's people"):
        moving.step()
    gallery.settle()
    assert gallery.identify(old) == person
