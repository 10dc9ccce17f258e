"""Backing up a deployment's data and its keys, as two files, and putting them back.

The data is an SQLite file with the application id "VFBK". The keys are a tar archive of keyvault's folder, with a
member `version`.
"""

import io
import os
import shutil
import sqlite3
import subprocess
import sys
import tarfile
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path

from veilface.errors import Explained
from veilface.files import replacing, sync, write_private
from veilface.ledger import Ledger, read_lines

APPLICATION_ID = int.from_bytes(b"VFBK")
VERSION = 1

_FOLDERS = {"engine": "engines", "photos": "photos", "records": "records"}
_LEDGER = "ledger"


@dataclass(frozen=True, repr=False)
class Stores:
    database_url: str
    keys: Path
    ledger: Path

    @property
    def has_keys(self) -> bool:
        return any(self.keys.glob("*/*.key"))


def back_up(stores: Stores, data_file: Path, keys_file: Path | None) -> None:
    """The data first: keys from a moment later still open it."""
    _with_database(stores, "dump", data_file)
    if keys_file is None:
        return
    with replacing(keys_file) as partial, tarfile.open(partial, "w") as archive:
        version = tarfile.TarInfo("version")
        version.size = len(text := f"{VERSION}\n".encode())
        archive.addfile(version, io.BytesIO(text))
        for path in sorted(stores.keys.iterdir()):
            if path.name != _LEDGER:
                archive.add(path, path.name, filter=_unless_passing)
        if stores.ledger.exists():
            archive.add(stores.ledger, _LEDGER, filter=_unless_passing)


def restore(stores: Stores, data_file: Path, keys_file: Path | None, ledgers: list[Path]) -> None:
    """Everything is checked before anything is replaced. The ledger only ever grows."""
    needed, lines = _keys_needed(data_file), [line for path in ledgers for line in read_lines(path)]
    staged, ledger = stores.keys / ".restoring", Ledger(stores.ledger)
    try:
        if keys_file:
            _unpack(keys_file, staged)
            lines += Ledger(staged / _LEDGER).lines()
        if missing := [name for name in needed if not ((staged if keys_file else stores.keys) / name).exists()]:
            raise Explained(
                f"The backup is under {len(missing)} key(s) that {keys_file or stores.keys} lacks: they were "
                "destroyed, or never there. Give --keys with the keys that were backed up beside this data."
            )
        known = set(ledger.lines())
        ledger.append(line for line in dict.fromkeys(lines) if line not in known)
        _with_database(stores, "load", data_file)
        write_private(ledger.restore_marker, b"")
        if keys_file:
            _put_in_place(staged, stores)
    finally:
        shutil.rmtree(staged, ignore_errors=True)


def _with_database(stores: Stores, verb: str, file: Path) -> None:
    """Only auth knows its tables, and nothing imports a service."""
    command = [sys.executable, "-P", "-m", "veilface_auth.storage.backup", verb, str(file.absolute())]
    settings = os.environ | {"VEILFACE_DATABASE_URL": stores.database_url}
    done = subprocess.run(command, env=settings, capture_output=True, text=True)
    if done.returncode:
        raise Explained(f"The database could not be copied: {done.stderr.strip().rpartition(chr(10))[2]}")


def _unless_passing(member: tarfile.TarInfo) -> tarfile.TarInfo | None:
    return None if member.name.endswith((".partial", ".destroyed", ".restoring", "lost+found")) else member


def _keys_needed(data_file: Path) -> list[str]:
    data_file.stat()
    try:
        with closing(sqlite3.connect(f"{data_file.absolute().as_uri()}?immutable=1", uri=True)) as file:
            facts = [
                file.execute(f"PRAGMA {name}").fetchone()[0]
                for name in ("application_id", "user_version", "quick_check")
            ]
            if facts != [APPLICATION_ID, VERSION, "ok"]:
                raise sqlite3.DatabaseError
            if file.execute("SELECT version_num < '0004' FROM alembic_version").fetchone()[0]:
                in_use = "SELECT 'engine', key_id FROM engines UNION SELECT 'photos', key_id FROM sealed_photos"
            else:
                in_use = (
                    "SELECT kind, id FROM encryption_keys WHERE kind != 'wrapping' AND state IN ('active', 'retiring')"
                )
            return [f"{_FOLDERS[kind]}/{key_id}.key" for kind, key_id in file.execute(in_use)]
    except sqlite3.DatabaseError:
        raise Explained(
            f"{data_file} is not a backup of Veilface's data, or is damaged, or is from a newer release."
        ) from None


def _unpack(keys_file: Path, folder: Path) -> None:
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir(mode=0o700, parents=True)
    try:
        with tarfile.open(keys_file, "r:") as archive:
            # Not extractall, which has no safe filter in Debian 12's Python.
            for member in archive:
                path = folder / member.name
                if not (path.resolve().is_relative_to(folder.resolve()) and (member.isdir() or member.isfile())):
                    raise tarfile.TarError
                (path if member.isdir() else path.parent).mkdir(mode=0o700, parents=True, exist_ok=True)
                if content := archive.extractfile(member):
                    path.write_bytes(content.read())
        usable = (folder / "version").exists() and (folder / "version").read_text() == f"{VERSION}\n"
    except tarfile.TarError:
        usable = False
    if not usable:
        raise Explained(f"{keys_file} is not a backup of Veilface's keys, or is damaged, or is from a newer release.")
    (folder / "version").unlink()
    for path in folder.rglob("*"):
        path.chmod(0o700 if path.is_dir() else 0o600)
        sync(path)


def _put_in_place(staged: Path, stores: Stores) -> None:
    witnessed = stores.ledger / "audit.json"
    if not witnessed.exists() and (staged / _LEDGER / witnessed.name).exists():
        shutil.copy(staged / _LEDGER / witnessed.name, witnessed)
    for old in stores.keys.iterdir():
        if old not in (staged, stores.ledger) and old.name not in (_LEDGER, "lost+found"):
            shutil.rmtree(old) if old.is_dir() else old.unlink()
    for new in staged.iterdir():
        if new.name != _LEDGER:
            new.rename(stores.keys / new.name)
    sync(stores.keys)
