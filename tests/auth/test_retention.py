from datetime import timedelta

import pytest

from tests.support.gallery import ADMIN
from veilface import api, ids
from veilface.errors import Problem
from veilface.samples import at_distance, unit_vectors
from veilface_auth.consents import service as consents
from veilface_auth.engines import management
from veilface_auth.engines import service as engines
from veilface_auth.erasures import service as erasures
from veilface_auth.erasures.replay import replay_ledger
from veilface_auth.erasures.retention import Retention
from veilface_auth.storage import tables


@pytest.fixture
def wait(gallery, monkeypatch):
    """Moves the clock by some days, and has a newly started auth sweep."""

    class Clock(ids.datetime):
        ahead = timedelta()

        @classmethod
        def now(cls, zone):
            return real.now(zone) + cls.ahead

    def wait(days, unused_days=None):
        Clock.ahead += timedelta(days=days)
        Retention(gallery.database, unused_days).sweep()

    real = ids.datetime
    monkeypatch.setattr(ids, "datetime", Clock)
    return wait


def change(gallery, **policy):
    gallery.write(management.change, gallery.parts.models, ADMIN, "e", api.EngineChange(**policy))


def renew(gallery, person):
    return gallery.write(consents.opt_in, gallery.parts.records, ADMIN, person, "e", api.Terms(), {})


def test_inactivity_counts_from_when_it_is_set_or_shortened(gallery, wait, rng):
    vectors = unit_vectors(rng, 2, 128)
    people = [gallery.enrol(vector) for vector in vectors]

    def count():
        return gallery.read(engines.describe, gallery.engine).people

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
    described = gallery.read(engines.describe, gallery.engine)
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
    replay_ledger(gallery.database, gallery.keyvault)
    assert gallery.identify(vector) is None
    renew(gallery, person)
    replay_ledger(gallery.database, gallery.keyvault)
    assert gallery.identify(vector) == person


def test_unused_days_count_from_when_they_are_set(gallery, wait, rng):
    person = gallery.enrol(unit_vectors(rng, 1, 128)[0], "left")
    gallery.write(erasures.withdraw, ADMIN, person, "e")
    wait(400)
    for days, expected in ((0, person), (6, person), (2, None)):
        wait(days, unused_days=7)
        assert gallery.find("left") == expected
