from datetime import timedelta

import numpy as np
import pytest

from tests.support.gallery import ADMIN
from veilface import api
from veilface.errors import Problem
from veilface.runtime.ids import now
from veilface_auth.queries import engines
from veilface_auth.storage import tables
from veilface_auth.storage.reading import count_of
from veilface_auth.workflows import erase, opt_in
from veilface_auth.workflows.replay import replay_ledger
from veilface_auth.workflows.retain import Retention
from veilface_tools.synthetic import at_distance, unit_vectors


@pytest.fixture
def wait(gallery, advance):
    """Moves the clock by some days, and has a newly started auth sweep."""

    def wait(days, unused_days=None):
        advance(days=days)
        Retention(gallery.parts, unused_days).sweep()

    return wait


def change(gallery, **policy):
    gallery.change(**policy)


def renew(gallery, person, engine="e", **terms):
    return opt_in.opt_in(gallery.parts, ADMIN, person, engine, api.OptIn(**terms), {})


def test_inactivity_counts_from_when_it_is_set_or_shortened(gallery, wait, rng):
    vectors = unit_vectors(rng, 2, 128)
    people = [gallery.enrol(vector) for vector in vectors]

    def count():
        return gallery.read(engines.describe, "e").people

    wait(400)
    change(gallery, inactivity_days=90.0)
    wait(80)
    change(gallery, inactivity_days=10.0)
    wait(9)
    assert count() == 2
    assert gallery.identify(vectors[0]) == people[0]
    change(gallery, inactivity_days=12.0)
    wait(4)
    assert (count(), [gallery.identify(vector) for vector in vectors]) == (1, [people[0], None])


def test_a_lapse_holds_at_once_and_is_renewed_for_thirty_days_with_no_photo(gallery, wait, rng):
    first, second = unit_vectors(rng, 2, 128)
    change(gallery, consent_days=1.0)
    returns, leaves = gallery.enrol(first, "returns"), gallery.enrol(second, "leaves")
    change(gallery, consent_days=None)
    twin = gallery.enrol(at_distance(rng, second, 0.02))
    gallery.settle()
    wait(2)
    assert [gallery.identify(vector) for vector in (first, second)] == [None, twin]
    described = gallery.read(engines.describe, "e")
    assert (described.people, described.templates) == (1, 1)
    gallery.erase(twin)
    gallery.settle()
    wait(29)
    assert renew(gallery, returns).expires_at is None
    assert gallery.stores(second)
    wait(2)
    gallery.settle()
    assert [gallery.identify(vector) for vector in (first, second)] == [returns, None]
    assert (gallery.find("returns"), gallery.find("leaves"), gallery.stores(second)) == (returns, None, False)
    with pytest.raises(Problem, match="no such person"):
        renew(gallery, leaves)


def test_a_restore_does_not_undo_a_lapse_and_the_ledger_does_not_undo_a_renewal(gallery, wait, rng):
    person = gallery.enrol(vector := unit_vectors(rng, 1, 128)[0])
    change(gallery, inactivity_days=5.0)
    wait(6)
    gallery.write(
        lambda connection: connection.execute(tables.consents.update().values(lapsed_at=None, expires_at=None))
    )
    replay_ledger(gallery.parts)
    assert gallery.identify(vector) is None
    renew(gallery, person)
    replay_ledger(gallery.parts)
    assert gallery.identify(vector) == person


def test_unused_days_count_from_when_they_are_set(gallery, wait, rng):
    vectors = unit_vectors(rng, 2, 128)
    person, stays = gallery.enrol(vectors[0], "left"), gallery.enrol(vectors[1], "stays")
    gallery.act(erase.consent, person, "e")
    wait(400)
    for days, expected in ((0, person), (6, person), (2, None)):
        wait(days, unused_days=7)
        assert gallery.find("left") == expected
    assert gallery.find("stays") == stays
    gallery.act(erase.consent, stays, "e")
    for days, expected in ((6, stays), (2, None)):
        wait(days, unused_days=7)
        assert gallery.find("stays") == expected


@pytest.mark.slow("postgresql")
def test_a_lapse_in_one_engine_costs_no_one_their_place_in_another(gallery, wait, rng):
    vectors = unit_vectors(rng, 2, 128)
    gallery.add_engine("other", model="facenet-casia")
    stays, returns = (gallery.enrol(vector, into=["e", "other"]) for vector in vectors)
    renew(gallery, returns, "other", expires_at=now() + timedelta(days=1))
    change(gallery, inactivity_days=5.0)
    wait(2)
    wait(4)  # Which ends the last consent that `returns` has.
    renew(gallery, returns, "other")
    gallery.settle()
    assert [gallery.stores(vector) for vector in vectors] == [True, True]
    wait(31)
    gallery.settle()
    assert [gallery.stores(vector) for vector in vectors] == [False, False]
    assert [gallery.verify(*claim, "other") for claim in zip(vectors, (stays, returns), strict=True)] == ["match"] * 2


@pytest.mark.slow("postgresql")
def test_an_expired_consent_opens_no_door_even_before_it_is_swept(gallery, advance, rng):
    change(gallery, consent_days=1.0)
    person = gallery.enrol(vector := unit_vectors(rng, 1, 128)[0])
    assert gallery.verify(vector, person) == "match"
    advance(days=2)
    with pytest.raises(Problem, match="No person with that"):
        gallery.verify(vector, person)
    assert gallery.identify(vector) is None


def test_a_door_does_no_upkeep_however_many_consents_have_expired(gallery, rng):
    (vector,) = unit_vectors(rng, 1, 128)
    stays = gallery.enrol(at_distance(rng, vector, 0.3))
    gallery.import_all(np.array([at_distance(rng, vector, 0.1) for _ in range(400)]))
    expire = tables.consents.update().where(tables.consents.c.person_id != stays).values(expires_at=now())
    gallery.write(lambda connection: connection.execute(expire))
    assert gallery.identify(vector) == stays
    assert not gallery.read(count_of, tables.consents.c.lapsed_at.is_not(None))
