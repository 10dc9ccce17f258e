"""A backup of the data is one SQLite file, whichever database it came from. It holds no key.

python -m veilface_auth.storage.backup dump|load FILE        with VEILFACE_DATABASE_URL
"""

import os
import shutil
import sqlite3
import sys
import tempfile
from contextlib import closing
from pathlib import Path
from urllib.parse import quote

from alembic.migration import MigrationContext
from sqlalchemy import Connection, make_url, select

from veilface.backups import APPLICATION_ID, VERSION
from veilface.errors import Explained
from veilface.files import replacing
from veilface_auth.audit import log as audit
from veilface_auth.storage import tables
from veilface_auth.storage.database import Database
from veilface_auth.storage.deadlines import patience

_OTHER_CLIENTS = """SELECT count(*) FROM pg_stat_activity
    WHERE datname = current_database() AND backend_type = 'client backend' AND pid != pg_backend_pid()"""
_ROWS = {tables.block_contents: 4, tables.sealed_photos: 4}


def dump(url: str, target: Path) -> None:
    """Of one moment, while auth goes on serving."""
    with replacing(target) as partial:
        with closing(Database(url)) as source:
            if source.is_shared:
                with closing(_opened(partial)) as copy, source.read() as reading, copy.write() as writing:
                    _require_same_schema(reading, writing)
                    _copy(reading, writing)
            else:
                with closing(sqlite3.connect(_file_of(url))) as live:
                    live.execute("VACUUM INTO ?", [str(partial)])
        with closing(sqlite3.connect(partial, isolation_level=None)) as file:
            # A stored reply opens with its caller's API key, which no rotation reaches.
            file.executescript(
                "PRAGMA journal_mode = OFF; PRAGMA secure_delete = ON; UPDATE replies SET sealed = NULL;"
            )
            file.executescript(f"PRAGMA application_id = {APPLICATION_ID}; PRAGMA user_version = {VERSION};")


def load(url: str, source: Path) -> None:
    """Replaces all that the database holds, or nothing. Auth must not be running."""
    with closing(Database(url)) as target:
        if not target.is_shared:
            with replacing(path := _file_of(url)) as partial:
                shutil.copyfile(source, partial)
                with closing(_opened(partial)) as copy, copy.write() as writing:
                    audit.record_restore(writing)
                for suffix in ("-wal", "-shm"):
                    path.with_name(path.name + suffix).unlink(missing_ok=True)
            return
        target.migrate()
        with tempfile.TemporaryDirectory() as folder:
            staged = shutil.copyfile(source, Path(folder, "backup"))
            with closing(_opened(staged)) as copy, copy.read() as reading, target.write() as writing:
                if writing.exec_driver_sql(_OTHER_CLIENTS).scalar():
                    raise Explained("Something else is connected to it. Stop every replica of auth first.")
                writing.exec_driver_sql(f"TRUNCATE {', '.join(tables.metadata.tables)}")
                _copy(reading, writing)
                writing.exec_driver_sql("SELECT setval(pg_get_serial_sequence('terms', 'id'), max(id)) FROM terms")
                audit.record_restore(writing)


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
        raise Explained(f"It is at revision {theirs}, and this release at {ours}. Use the release that last served it.")


def _copy(reading: Connection, writing: Connection) -> None:
    for table in tables.metadata.sorted_tables:
        rows = reading.execute(select(table), execution_options={"yield_per": _ROWS.get(table, 5000)})
        for batch in rows.mappings().partitions():
            writing.execute(table.insert(), [dict(row) for row in batch])


if __name__ == "__main__":
    try:
        with patience():
            {"dump": dump, "load": load}[sys.argv[1]](os.environ["VEILFACE_DATABASE_URL"], Path(sys.argv[2]))
    except (Explained, OSError, sqlite3.Error) as error:
        sys.exit(str(error))
