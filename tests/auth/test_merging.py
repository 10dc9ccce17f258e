"""What a merge must not let an older record, or work that is under way, undo."""

from datetime import timedelta

import pytest

from tests.support.gallery import ADMIN, Gallery
from tests.support.vault import running_vault
from veilface import api
from veilface.runtime.ids import new_id, now
from veilface_auth.model.principal import Principal
from veilface_auth.queries import visibility
from veilface_auth.storage import tables
from veilface_auth.storage.reading import ids_of
from veilface_auth.workflows import erase, merge
from veilface_auth.workflows.replay import replay_ledger
from veilface_auth.workflows.retain import Retention
from veilface_tools.synthetic import unit_vectors


@pytest.fixture
def gallery(database, tmp_path):
    """With a ledger of its own."""
    with running_vault(tmp_path / "vault") as vault:
        yield Gallery(database, vault)


def join(gallery, kept, other):
    request = api.MergeRequest(other=other, even_if_unlike=True)
    return merge.merge(gallery.parts, None, ADMIN, kept, request, "", {}).person


def test_an_old_lapse_of_the_kept_record_does_not_end_the_consent_that_it_took_over(gallery, rng, advance):
    vectors = unit_vectors(rng, 2, 128)
    other, kept = (gallery.enrol(vector) for vector in vectors)
    gallery.opt_in(kept, expires_at=now() + timedelta(days=1))
    advance(days=2)
    Retention(gallery.parts, None).sweep()
    gallery.act(erase.consent, kept, "e")
    assert join(gallery, kept, other).erases_at is None
    replay_ledger(gallery.parts)
    advance(days=40)
    Retention(gallery.parts, None).sweep()
    assert gallery.identify(vectors[0]) == kept


def test_two_lapsed_records_are_still_erased_after_the_later_ones_grace(gallery, rng, advance):
    people = [gallery.enrol(vector) for vector in unit_vectors(rng, 2, 128)]
    for person in people:
        gallery.opt_in(person, expires_at=now() + timedelta(days=1))
        advance(days=10)
        Retention(gallery.parts, None).sweep()
    assert join(gallery, *people).engines == []
    for days, left in ((25, people[:1]), (10, [])):
        advance(days=days)
        Retention(gallery.parts, None).sweep()
        assert gallery.read(ids_of, tables.people.c.id) == left


def test_the_receipt_of_a_merged_person_waits_for_what_was_erased_under_their_former_id(gallery, rng):
    (vector,) = unit_vectors(rng, 1, 128)
    kept, other = gallery.enrol(vector, into=[]), gallery.enrol(vector)
    gallery.act(erase.consent, other, "e")
    join(gallery, kept, other)
    desk = Principal(new_id(), frozenset({"desk"}), frozenset({"e"}))
    assert gallery.read(visibility.find_person, desk, kept).id == kept
    erasure = gallery.erase(kept)
    assert gallery.state(erasure) == "unsearchable"
    gallery.settle()
    assert gallery.state(erasure) == "purged"
