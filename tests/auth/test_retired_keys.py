import gc
import weakref

import pytest

from tests.support.gallery import ADMIN
from veilface import api
from veilface_auth.gallery.matchers.matcher import matcher_for
from veilface_auth.workflows import rotate, upkeep
from veilface_tools.synthetic import unit_vectors

pytestmark = pytest.mark.parametrize("new_database", ["postgresql"], indirect=True)


def test_auth_keeps_a_key_that_is_in_use_and_drops_one_that_is_retired(gallery, rng):
    (vector,) = unit_vectors(rng, 1, 128)
    person, old = gallery.enrol(vector), gallery.engine.key_id
    assert gallery.identify(vector) == person
    keys = gallery.keyvault.evaluation_keys(old)
    held = [weakref.ref(each) for each in (keys, matcher_for(keys), gallery.keyvault.encryptor(old))]
    del keys

    def kept():
        upkeep.drop_retired_keys(gallery.parts)
        gc.collect()
        return [reference() is not None for reference in held]

    rotate.rotate(gallery.parts, ADMIN, api.Rotation(kind="engine", engine="e"))
    assert kept() == [True] * 3
    gallery.settle()
    assert kept() == [False] * 3
    assert gallery.identify(vector) == person


def test_an_actor_keeps_one_matcher_for_a_key_until_it_is_retired(gallery, new_database, rng):
    actors = pytest.importorskip("veilface_auth.gallery.matchers.actors", reason="the `ray` extra is not installed")
    (vector,) = unit_vectors(rng, 1, 128)
    gallery.enrol(vector)
    actor, key_id = actors.Actor(new_database), gallery.engine.key_id
    blocks = [held.block for held in gallery.snapshots.latest("e").blocks]
    sent = gallery.keyvault._fetch_evaluation_keys
    assert list(actor.score(128, blocks, sent(key_id), gallery.keys.encryptor.vector(vector)))
    matcher = weakref.ref(matcher_for(sent(key_id)))
    for in_use in ({key_id}, set()):
        actor.forget_keys_but(in_use)
        gc.collect()
        assert (matcher() is not None) == bool(in_use)
    actor._database.close()
