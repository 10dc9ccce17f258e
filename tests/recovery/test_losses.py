"""A loss is never papered over, and there is a way on from each."""

import shutil

import pytest

from tests.support.gallery import ADMIN
from tests.support.site import Site, on_a_file, prepare_token
from veilface.errors import Explained, Problem
from veilface_auth import keyring
from veilface_auth.consents import grants
from veilface_auth.people import erased_ids
from veilface_auth.storage import tables
from veilface_auth.workflows import abandon, diagnose, erase, retain
from veilface_tools.synthetic import unit_vectors

pytestmark = on_a_file


@pytest.mark.parametrize("kind", ["files", "ids", "records", "photos"])
def test_a_lost_key_stops_readiness_and_backups_until_it_is_abandoned(site, pair, rng, kind):
    (vector,) = unit_vectors(rng, 1, 128)
    with site.running() as running:
        person = running.enrol(vector, "badge")
        key_id = running.read(keyring.ids, kind, "active")[0]
        if kind == "photos":
            with running.database.write() as connection:
                photo_id = connection.execute(tables.photos.select()).one().id
                connection.execute(tables.sealed_photos.insert().values(photo_id=photo_id, key_id=key_id, envelope=b""))
        with pytest.raises(Problem, match="does not open, can be abandoned"):
            abandon.abandon(running.parts, ADMIN, key_id)
    site.stores.back_up(*pair)
    next(site.data.keys.glob(f"*/{key_id}.key")).unlink()
    with site.running() as running:
        with pytest.raises(Problem, match="missing or do not open"):
            diagnose.warnings(running.parts)
        with pytest.raises(Explained, match=key_id):
            site.stores.back_up(*pair, overwrite=True)
        if kind == "ids":
            with pytest.raises(Problem, match="who was erased"):
                running.read(erased_ids.require_known, running.parts.records)
        assert abandon.abandon(running.parts, ADMIN, key_id).lost == (kind in ("records", "photos"))
        assert len(diagnose.warnings(running.parts)) == 1
        running.read(erased_ids.require_known, running.parts.records)
        assert (running.identify(vector), running.find("badge")) == (person, None if kind == "records" else person)
        assert running.enrol(-vector, "another") == running.find("another")
        site.stores.back_up(*pair, overwrite=True)


def test_a_restore_without_the_hsms_settings_leaves_its_keys_alone(site, pair, tmp_path, softhsm, monkeypatch):
    with site.running():
        site.stores.back_up(*pair)
    with monkeypatch.context() as with_hsm:
        for name, value in (prepare_token(tmp_path, "outside", with_hsm) | {"pkcs11_module": softhsm}).items():
            with_hsm.setenv(f"VEILFACE_{name.upper()}", str(value))
        site.stores.move_keys(None)
    before = site.files()
    with pytest.raises(Explained, match="set VEILFACE_PKCS11_MODULE"):
        site.stores.restore(*pair, replace=True)
    assert site.files() == before


def test_a_ledger_that_stands_in_for_a_lost_one_does_not_pass_for_it(site, pair, tmp_path):
    with site.running():
        site.stores.back_up(*pair)
    (other := Site(tmp_path / "other")).stores.restore_keys(pair[1])
    shutil.rmtree(site.stores.keys.ledger)
    with site.running():
        pass
    for stores in (other.stores, site.stores):
        with pytest.raises(Explained, match="no whole ledger"):
            stores.restore(pair[0], None, replace=True)
        stores.restore(pair[0], None, replace=True, without_ledger=True)
        stores.restore(pair[0], None, replace=True)


@pytest.mark.parametrize("withdraws", [False, True])
def test_a_newer_backup_undoes_a_lapse_but_not_a_withdrawal_after_it(site, pair, rng, withdraws, monkeypatch):
    (vector,) = unit_vectors(rng, 1, 128)
    with site.running() as running:
        person = running.enrol(vector)
        unused = running.read(grants.find, person, "e")
        running.identify(vector)
        site.stores.back_up(*pair)
        monkeypatch.setattr(
            retain.templates, "of_person", lambda *_: {}
        )  # As for a kept photo, the template goes at once.
        running.act(retain.lapse, unused, "inactivity")
        if withdraws:
            assert len({running.act(erase.consent, person, "e") for _ in range(2)}) == 1
    site.stores.restore(*pair, replace=True)
    with site.running() as running:
        assert running.identify(vector) == (None if withdraws else person)
