"""A backup of the data is one SQLite file, whichever database it came from. It holds no key.

Its application id is "VFBK". After its last page, where SQLite does not look, come "VFBK-SHA256", the file's change
counter, and the SHA-256 of the pages. Earlier releases wrote no such end, and a change made with SQLite voids it.
"""

import hashlib
import os
import shutil
import sqlite3
import tempfile
import time
from collections.abc import Iterator, Sequence
from contextlib import closing, suppress
from pathlib import Path
from urllib.parse import quote

from alembic.migration import MigrationContext
from sqlalchemy import Connection, exc, func, inspect, make_url, select

from veilface.api.audit import Entry
from veilface.errors import Explained, Problem
from veilface.files import replacing
from veilface_auth import keyring
from veilface_auth.audit import chain
from veilface_auth.model.entries import Erasure, Merged, Revoked
from veilface_auth.model.principal import VEILFACE
from veilface_auth.storage import tables
from veilface_auth.storage.database import Database, is_pooled
from veilface_auth.storage.deadlines import patience
from veilface_auth.storage.reading import ids_of, read_all

APPLICATION_ID = int.from_bytes(b"VFBK")
VERSION = 1

_END, _END_BYTES = b"VFBK-SHA256", 11 + 4 + 32
_COUNTER = slice(24, 28)
_FOLDERS = {"engine": "engines", "photos": "photos", "records": "records", "files": "photos", "ids": "ids"}
_OTHER_CLIENTS = """SELECT count(*) FROM pg_stat_activity
    WHERE datname = current_database() AND backend_type = 'client backend' AND pid != pg_backend_pid()"""
_AT_WORK = " AND (state IS DISTINCT FROM 'idle' OR state_change > now())"
# Auth asks for work four times a second.
_WATCH_SECONDS = 2
_ROWS = {tables.block_contents: 4, tables.sealed_photos: 4}


@patience()
def dump(url: str, path: Path) -> list[str]:
    """Of one moment, while auth goes on serving, into an empty file. Gives the key files that it needs."""
    with closing(Database(url)) as source:
        if source.is_shared:
            with closing(_opened(path)) as copy, source.read() as reading, copy.write() as writing:
                _require_same_schema(reading, writing)
                _copy(reading, writing)
        else:
            with closing(sqlite3.connect(f"{_file_of(url).absolute().as_uri()}?mode=rw", uri=True)) as live:
                live.execute("VACUUM INTO ?", [str(path.absolute())])
    with closing(sqlite3.connect(path, isolation_level=None)) as file:
        # A stored reply opens with its caller's API key, which no rotation reaches.
        file.executescript("PRAGMA journal_mode = OFF; PRAGMA secure_delete = ON; UPDATE replies SET sealed = NULL;")
        file.executescript(f"PRAGMA application_id = {APPLICATION_ID}; PRAGMA user_version = {VERSION};")
    with path.open("r+b") as file:
        counter = file.read(100)[_COUNTER]
        file.seek(0)
        file.write(_END + counter + hashlib.file_digest(file, "sha256").digest())
    return _keys_needed(path)


@patience()
def prepare(url: str, source: Path, replace: bool) -> tuple[list[str], list[str]]:
    """Changes nothing. Gives the key files that the backup needs, and ledger lines for what the database has done."""
    _require_whole(source)
    # Without those, the data still opens. Auth then says that they are missing.
    needed = _keys_needed(source, but=keyring.PERMANENT)
    occupied = Explained("This would discard what is stored now. Back that up, and give --replace.")
    with closing(Database(url)) as target:
        if not target.is_shared and not _file_of(url).exists():
            return needed, []
        try:
            with target.read() as connection:
                if target.is_shared:
                    _require_alone(connection)
                present = set(inspect(connection).get_table_names())
                if not replace and _holds_data(connection, present):
                    raise occupied
                return needed, list(_deeds(connection, present)) if tables.ledger_outbox.name in present else []
        except (Problem, exc.DatabaseError):
            if target.is_shared:
                raise
            if not replace:
                raise occupied from None
            return needed, []  # A damaged file is what a restore is for.


@patience()
def load(url: str, source: Path) -> None:
    """Replaces all that the database holds, or nothing. Auth must not be running."""
    with closing(Database(url)) as target:
        if not target.is_shared:
            with replacing(path := _file_of(url)) as partial:
                _copy_pages(source, partial)
                with closing(_opened(partial)) as copy, copy.write() as writing:
                    _record_restore(writing)
                for suffix in ("-wal", "-shm"):
                    path.with_name(path.name + suffix).unlink(missing_ok=True)
            return
        target.migrate()
        with tempfile.TemporaryDirectory() as folder:
            _copy_pages(source, staged := Path(folder, "backup"))
            with closing(_opened(staged)) as copy, copy.read() as reading, target.write() as writing:
                _require_alone(writing)
                writing.exec_driver_sql(f"TRUNCATE {', '.join(tables.metadata.tables)}")
                _copy(reading, writing)
                writing.exec_driver_sql("SELECT setval(pg_get_serial_sequence('terms', 'id'), max(id)) FROM terms")
                _record_restore(writing)


def _require_alone(connection: Connection) -> None:
    """A pooler keeps idle sessions whether or not it has clients, so there it is their use that shows one."""
    if pooled := is_pooled(connection):
        time.sleep(_WATCH_SECONDS)
    if connection.exec_driver_sql(_OTHER_CLIENTS + _AT_WORK * pooled).scalar():
        raise Explained("Something else is connected to the database. Stop every replica of auth first.")


def _holds_data(connection: Connection, present: set[str]) -> bool:
    """More than a first start leaves, which is one admin key."""
    allowed = {tables.engines: 0, tables.people: 0, tables.erasures: 0, tables.api_keys: 1}
    return any(
        connection.execute(select(func.count()).select_from(table)).scalar_one() > rows
        for table, rows in allowed.items()
        if table.name in present
    )


def _deeds(connection: Connection, present: set[str]) -> Iterator[str]:
    """Keyvault may have been down, or its ledger lost, since the database did them."""
    yield from connection.scalars(select(tables.ledger_outbox.c.entry))
    for merge in read_all(connection, Merged, select(tables.merges)) if tables.merges.name in present else ():
        yield merge.model_dump_json()
    asked = select(*tables.erasures.c["id", "person_id", "target", "subject", "requested_by", "requested_at"])
    for erasure in read_all(connection, Erasure, asked):
        yield erasure.model_dump_json(exclude_none=True)
    for key_id in ids_of(connection, tables.api_keys.c.id, tables.api_keys.c.revoked_at.is_not(None)):
        yield Revoked(id=key_id).model_dump_json()


def _record_restore(connection: Connection) -> None:
    entry = Entry(sequence=0, at="", action="data.restored", actor=VEILFACE.key_id, reference=chain.RESTORE)
    chain.append(connection, [entry])


def _checksum(path: Path) -> bytes | None:
    with path.open("rb") as file, suppress(OSError):
        counter = file.read(100)[_COUNTER]
        file.seek(-_END_BYTES, os.SEEK_END)
        if (end := file.read()).startswith(_END + counter):
            return end[-32:]
    return None


def _require_whole(path: Path) -> None:
    if expected := _checksum(path):
        digest, left = hashlib.sha256(), path.stat().st_size - _END_BYTES
        with path.open("rb") as file:
            while piece := file.read(min(left, 1 << 20)):
                digest.update(piece)
                left -= len(piece)
        if digest.digest() != expected:
            raise Explained(f"{path} is damaged: it does not match its checksum. Nothing changed.")


def _copy_pages(source: Path, target: Path) -> None:
    shutil.copyfile(source, target)
    if _checksum(target):
        os.truncate(target, target.stat().st_size - _END_BYTES)


def _keys_needed(path: Path, but: Sequence[str] = ()) -> list[str]:
    try:
        with closing(sqlite3.connect(f"{path.absolute().as_uri()}?immutable=1", uri=True)) as file:
            facts = [
                file.execute(f"PRAGMA {name}").fetchone()[0]
                for name in ("application_id", "user_version", "page_count", "page_size", "quick_check")
            ]
            application, version, pages, page_size, verdict = facts
            if (application, version, verdict) != (APPLICATION_ID, VERSION, "ok") or (
                path.stat().st_size < pages * page_size
            ):
                raise sqlite3.DatabaseError
            if file.execute("SELECT version_num < '0004' FROM alembic_version").fetchone()[0]:
                in_use = "SELECT 'engine', key_id FROM engines UNION SELECT 'photos', key_id FROM sealed_photos"
            else:
                in_use = keyring.NEEDED
            rows = file.execute(in_use)
            return [f"{_FOLDERS[kind]}/{key_id}.key" for kind, key_id in rows if kind not in but]
    except sqlite3.DatabaseError:
        raise Explained(
            f"{path} is not a backup of Veilface's data, or is damaged, or is from a newer release."
        ) from None


def _opened(path: Path) -> Database:
    database = Database(f"sqlite:///{quote(str(path.absolute()))}")
    database.migrate()
    return database


def _file_of(url: str) -> Path:
    return Path(make_url(url).database or "")


def _require_same_schema(reading: Connection, writing: Connection) -> None:
    """Only the tables and columns that this release knows would be copied."""
    theirs, ours = (MigrationContext.configure(each).get_current_revision() for each in (reading, writing))
    if theirs != ours:
        raise Explained(
            f"The database is at revision {theirs}, and this release at {ours}. Use the release that last served it."
        )


def _copy(reading: Connection, writing: Connection) -> None:
    for table in tables.metadata.sorted_tables:
        rows = reading.execute(select(table), execution_options={"yield_per": _ROWS.get(table, 5000)})
        for batch in rows.mappings().partitions():
            writing.execute(table.insert(), [dict(row) for row in batch])
