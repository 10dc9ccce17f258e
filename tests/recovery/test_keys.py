"""Nothing is replaced or destroyed until what remains has been shown to open everything."""

import io
import os
import shutil
import tarfile
from pathlib import Path

import jwt
import pytest

from tests.support.forms import flipped
from tests.support.site import Site, on_a_file, prepare_token
from veilface.errors import Explained, Problem
from veilface_auth.workflows import diagnose
from veilface_keyvault import keyfiles
from veilface_tools import backups
from veilface_tools.synthetic import unit_vectors


@pytest.fixture
def vector(rng):
    return unit_vectors(rng, 1, 128)[0]


@pytest.fixture
def person(site, pair, vector):
    """Enrolled, and backed up."""
    with site.running() as running:
        enrolled = running.enrol(vector, "badge-1")
    site.stores.back_up(*pair)
    return enrolled


def as_released(keys_file, without=lambda name: False):
    """Version 1, which has no list of its files."""
    with tarfile.open(keys_file) as archive:
        members = [(member, archive.extractfile(member).read()) for member in archive if member.isfile()]
    with tarfile.open(keys_file, "w") as archive:
        for member, content in members:
            if member.name != "SHA256SUMS" and not without(member.name):
                archive.addfile(member, io.BytesIO(b"1\n" if member.name == "version" else content))


def verifies(running, signature):
    keys = jwt.PyJWKSet(running.keyvault.signing_keys())
    return jwt.decode(signature, keys[jwt.get_unverified_header(signature)["kid"]])["erased"] == "person"


@pytest.mark.parametrize("version", [1, 2])
def test_a_backup_of_the_keys_that_is_cut_short_or_has_a_flipped_bit_changes_nothing(site, pair, person, version):
    data, keys = pair
    if version == 1:
        as_released(keys)
    with tarfile.open(keys) as archive:
        members = [member for member in archive if member.isfile()]
    whole, before = keys.read_bytes(), site.files()
    telling = [m for m in members if m.size > 1 and (version == 2 or m.name.endswith((".key", "pin")))]
    damaged = [flipped(whole, member.offset_data + member.size // 2) for member in telling]
    damaged += [flipped(whole, members[-2].offset + 5), whole[: members[-1].offset], whole[: members[3].offset], b""]
    for content in damaged:
        keys.write_bytes(content)
        with pytest.raises(Explained, match=r"damaged|cannot be used"):
            site.stores.restore(data, keys, replace=True)
    assert site.files() == before


@on_a_file
def test_damaged_data_replaces_nothing(site, pair, person, rng):
    data, keys = pair
    whole, before = data.read_bytes(), site.files()
    for content in [*(flipped(whole, at) for at in rng.integers(100, len(whole) - 47, 8)), whole[:-5000], b""]:
        data.write_bytes(content)
        with pytest.raises(Explained, match="damaged"):
            site.stores.restore(data, keys, replace=True)
    assert site.files() == before


def test_the_first_backup_has_the_keys_of_later_videos_and_receipts(site, pair, person, tmp_path):
    with site.running() as running:
        file_keys, signature = running.file_keys(), running.receipt(running.erase(person)).signature
    (other := Site(tmp_path / "other")).stores.restore(*pair, without_ledger=True)
    with other.running() as running:
        assert running.file_keys() == file_keys != {}
        assert verifies(running, signature)


def test_a_restore_keeps_live_keys_that_the_backup_lacks_through_any_rotation(site, pair, person, vector):
    with site.running() as running:
        file_keys, signature = running.file_keys(), running.receipt(running.erase(running.enrol(-vector))).signature
        for kind in ("engine", "records", "wrapping"):
            running.rotate(kind)
        assert len(running.destroy()) == 3
    as_released(pair[1], lambda name: Path(name).stem in file_keys or name.startswith(("signing", "verifying")))
    with pytest.raises(Explained, match="they were destroyed"):
        site.stores.restore(pair[0], None, replace=True)
    site.stores.restore(*pair, replace=True)
    with site.running() as running:
        assert (running.identify(vector), running.file_keys()) == (person, file_keys)
        assert verifies(running, signature)


def test_a_pilot_is_restored_under_another_deployments_token(
    site, pair, person, vector, tmp_path, softhsm, monkeypatch
):
    monkeypatch.setenv("VEILFACE_USE_SOFTHSM", "true")
    with (other := Site(tmp_path / "other")).running() as running:
        file_keys = running.file_keys()
    with pytest.raises(Explained, match="no whole ledger"):
        other.stores.restore(*pair, replace=True)
    other.stores.restore(*pair, [site.stores.keys.ledger / "ledger.jsonl"], replace=True)
    with other.running() as running:
        assert running.identify(vector) == person
        assert running.file_keys().items() > file_keys.items()
        assert running.find("badge-1") == person
    assert not (other.data.keys / "wrapping.key").exists()


def test_a_lost_wrapping_key_comes_back_from_a_backup_and_opens_newer_keys_too(site, pair, person, vector):
    with site.running() as running:
        running.rotate("engine")
    (site.data.keys / "wrapping.key").unlink(missing_ok=True)
    shutil.rmtree(site.data.keys / "softhsm/tokens", ignore_errors=True)
    with pytest.raises(Explained), site.running():
        pass
    site.stores.restore_keys(pair[1])
    with site.running() as running:
        assert running.identify(vector) == person


def test_keyvault_does_not_start_under_a_wrapping_key_that_opens_nothing(site, person, tmp_path):
    with (other := Site(tmp_path / "other")).running():
        pass
    for name in keyfiles.FOLDERS:
        shutil.rmtree(other.data.keys / name, ignore_errors=True)
    shutil.copytree(site.data.keys / "engines", other.data.keys / "engines")
    with pytest.raises(Explained, match="None of the stored keys opens"), other.running():
        pass


@on_a_file
def test_auth_does_not_start_with_another_deployments_keyvault(site, person):
    shutil.rmtree(site.data.keys)
    with pytest.raises(Explained, match="none of the keys"), site.running():
        pass


def test_a_key_that_does_not_open_stops_readiness_destruction_and_backups_until_it_is_back(site, pair, person, vector):
    (path,) = site.data.keys.glob("engines/*.key")
    good = [file.read_bytes() for file in pair]
    with site.running() as running:
        running.rotate("wrapping")
        path.write_bytes(flipped(path.read_bytes(), 5000))
        for deed in (lambda: diagnose.warnings(running.parts), running.destroy):
            with pytest.raises(Problem, match="not open"):
                deed()
    with pytest.raises(Explained, match=path.name):
        site.stores.back_up(*pair, overwrite=True)
    assert [file.read_bytes() for file in pair] == good
    site.stores.restore_keys(pair[1])
    with site.running() as running:
        assert [key.kind for key in running.destroy()] == ["wrapping"]
        assert running.identify(vector) == person
        assert "set-aside" in diagnose.warnings(running.parts)[-1]


def test_the_wrapping_key_of_a_file_that_a_rewrap_passed_by_is_not_destroyed(site):
    with site.running() as running:
        file_keys = running.file_keys()
        (path,) = site.data.keys.glob("verifying/*.key")  # Which auth knows nothing of.
        path.write_bytes(flipped(good := path.read_bytes(), 200))
        running.rotate("wrapping")
        with pytest.raises(Problem, match=f"wrapping-1 was not destroyed.*{path.name}"):
            running.destroy()
        path.write_bytes(good)
        assert len(running.destroy()) == 1
    with site.running() as running:
        assert (running.file_keys(), list(running.keyvault.status().damaged_files)) == (file_keys, [])


@on_a_file
def test_no_key_is_destroyed_between_the_copy_of_the_data_and_that_of_the_keys(site, pair, person, vector, monkeypatch):
    write = backups.keys_backup.write

    def rotating_meanwhile(*arguments):
        running.rotate("engine")
        (site.data.keys / "engines/half-written.key.x.partial").touch()
        for deed in (running.destroy, lambda: running.rotate("wrapping")):
            with pytest.raises(Problem, match="being backed up"):
                deed()
        write(*arguments)

    with site.running() as running:
        monkeypatch.setattr(backups.keys_backup, "write", rotating_meanwhile)
        site.stores.back_up(*pair, overwrite=True)
        assert len(running.destroy()) == 1
    site.stores.restore(*pair, replace=True)
    with site.running() as running:
        assert running.identify(vector) == person


@on_a_file
def test_no_backup_is_made_in_the_middle_of_a_move_or_without_a_key_that_the_data_is_under(site, pair, person):
    good = [file.read_bytes() for file in pair]
    (moved := site.data.keys / ".moved").mkdir()
    with pytest.raises(Explained, match="move of the keys was cut short"):
        site.stores.back_up(*pair, overwrite=True)
    moved.rmdir()
    (path,) = site.data.keys.glob("engines/*.key")
    path.unlink()
    with pytest.raises(Explained, match=f"lacks, such as engines/{path.name}"):
        site.stores.back_up(*pair, overwrite=True)
    assert [file.read_bytes() for file in pair] == good


@on_a_file
def test_a_backup_of_the_keys_writes_nothing_outside_the_place_it_is_unpacked_in(site, pair, person):
    as_released(pair[1])
    with tarfile.open(pair[1], "a") as archive:
        archive.addfile(tarfile.TarInfo("../stray"))
    with pytest.raises(Explained, match="not a backup"):
        site.stores.restore_keys(pair[1])
    assert not (site.data.keys / "stray").exists()


@on_a_file
def test_no_copy_that_a_killed_process_left_outlives_its_key(site):
    with site.running() as running:
        (path,) = site.data.keys.glob("records/*.key")
        (site.data.keys / ".staged").mkdir()
        copies = [path.with_name(f"{path.name}.x.partial"), site.data.keys / ".staged" / path.name]
        for copy in copies:
            shutil.copy(path, copy)
        running.rotate("records")
        assert [key.id for key in running.destroy()] == [path.stem]
        assert [file.exists() for file in (path, *copies)] == [False] * 3


@on_a_file
def test_no_move_leaves_a_key_behind_that_does_not_open(site, person, softhsm, monkeypatch):
    (path,) = site.data.keys.glob("engines/*.key")
    path.write_bytes(flipped(path.read_bytes(), 5000))
    before = site.files()
    monkeypatch.setenv("VEILFACE_USE_SOFTHSM", "true")
    with pytest.raises(Explained, match=f"Nothing was moved.*{path.name}"):
        site.stores.move_keys(None)
    assert site.files() == before


def test_the_keys_move_to_an_hsm_and_on_to_another(site, pair, person, vector, tmp_path, softhsm, monkeypatch):
    with site.running() as running:
        file_keys, erasure = running.file_keys(), running.erase(running.enrol(-vector))
        signatures = [running.receipt(erasure).signature]
    source = None
    for label in ("first", "second"):
        settings = prepare_token(tmp_path, label, monkeypatch) | {"pkcs11_module": softhsm}
        for name, value in settings.items():
            monkeypatch.setenv(f"VEILFACE_{name.upper()}", str(value))
        with pytest.raises(Explained, match="keys move"), site.running():
            pass
        assert [site.stores.move_keys(source) > 0 for _ in range(2)] == [True, False]
        with site.running() as running:
            assert (running.identify(vector), running.file_keys()) == (person, file_keys)
            signatures.append(running.receipt(erasure).signature)
            assert all(verifies(running, signature) for signature in signatures)
            assert jwt.decode(signatures[-1], jwt.PyJWK(running.keyvault.signing_keys()[0]))
        source = site.stores.keys
    assert not any((site.data.keys / name).exists() for name in ("wrapping.key", "softhsm"))
    site.stores.restore(*pair, replace=True)
    with site.running() as running:
        assert running.identify(vector) == person


@on_a_file
def test_a_move_that_dies_after_any_write_loses_nothing(site, person, tmp_path, softhsm, monkeypatch):
    """Each time that it flushes, the folder is copied as a kill would leave it."""
    with site.running() as running:
        file_keys = running.file_keys()
    monkeypatch.setenv("VEILFACE_USE_SOFTHSM", "true")
    left, fsync = [], os.fsync
    with monkeypatch.context() as watching:
        watching.setattr(
            os,
            "fsync",
            lambda file: left.append(shutil.copytree(site.data.keys, tmp_path / str(len(left)))) and fsync(file),
        )
        site.stores.move_keys(None)
    decided = next(step for step, copy in enumerate(left) if (copy / ".moved").exists())
    assert decided > 10
    for step in {0, decided // 3, *range(decided - 1, decided + 4), len(left) - 3, len(left) - 2}:
        for runs_again in (False, True):
            shutil.rmtree(site.data.keys)
            shutil.copytree(left[step], site.data.keys)
            if runs_again:
                site.stores.move_keys(None)
            with site.running() as running:
                assert running.file_keys() == file_keys
                assert not running.keyvault.status().damaged_files
            assert (site.data.keys / "wrapping.key").exists() == (step < decided and not runs_again)
            assert not [path for path in site.data.keys.iterdir() if path.is_dir() and path.name.startswith(".")]
