"""Transactions that mean the same on SQLite and PostgreSQL."""

import logging
import sqlite3
import threading
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from pathlib import Path
from typing import Any

from alembic import command
from alembic.config import Config
from alembic.util import CommandError
from psycopg.pq import Format
from sqlalchemy import Connection, Table, create_engine, event, exc, make_url
from sqlalchemy.dialects import postgresql, sqlite

from veilface.errors import Explained, Problem
from veilface_auth.storage.deadlines import bounded, patience, server_limits

log = logging.getLogger(__name__)

_PRAGMAS = (
    "journal_mode = WAL",
    "synchronous = FULL",
    "foreign_keys = ON",
    "secure_delete = ON",
    "temp_store = MEMORY",
)
_BUSY_SECONDS = 30
_MIGRATION_LOCK = 0x7665696C  # "veil"
_OLDEST_SQLITE = (3, 35)  # For RETURNING and DROP COLUMN.
_READER_PATIENCE_MS = 250


class Database:
    def __init__(self, url: str, seconds: float | None = None) -> None:
        """`seconds` bounds each statement on PostgreSQL."""
        try:
            parsed = make_url(url)
        except (exc.ArgumentError, ValueError):
            parsed = None
        if parsed is None or parsed.get_backend_name() not in ("sqlite", "postgresql", "postgres"):
            raise Explained("VEILFACE_DATABASE_URL must be a sqlite:/// or postgresql:// URL.")

        self._sqlite = parsed.get_backend_name() == "sqlite"
        if self._sqlite and sqlite3.sqlite_version_info < _OLDEST_SQLITE:
            raise Explained(
                f"Veilface needs SQLite {'.'.join(map(str, _OLDEST_SQLITE))} or newer, and this Python has "
                f"{sqlite3.sqlite_version}. Upgrade the system's SQLite, or use a Python that brings its own."
            )
        self._seconds = seconds
        # Neither driver begins a transaction. `_transaction` does.
        self._engine = create_engine(
            parsed if self._sqlite else parsed.set(drivername="postgresql+psycopg"),
            connect_args={"timeout": _BUSY_SECONDS, "isolation_level": None}
            if self._sqlite
            else {"connect_timeout": 5, "autocommit": True},
            hide_parameters=True,
            pool_size=8,
            max_overflow=24,
            pool_timeout=10,
            pool_use_lifo=True,
        )
        # SQLite's own writers wait by sleeping and polling.
        self._writer: AbstractContextManager[object] = threading.Lock() if self._sqlite else nullcontext()
        if self._sqlite:
            event.listen(self._engine, "connect", _configure_sqlite)
        else:
            connect = bounded(seconds).connect
            event.listen(self._engine, "do_connect", lambda _, __, where, options: connect(*where, **options))
            event.listen(self._engine, "connect", _configure_postgresql, insert=True)
            event.listen(self._engine, "do_execute", _choose_format)

    def close(self) -> None:
        self._engine.dispose()

    @contextmanager
    def read(self) -> Iterator[Connection]:
        """Every statement sees the same moment."""
        with self._transaction(writing=False) as connection:
            yield connection

    @contextmanager
    def write(self) -> Iterator[Connection]:
        """On disk when the block ends. Each statement sees the latest commit, so read after taking a lock."""
        with self._writer, self._transaction(writing=True) as connection:
            yield connection

    @property
    def is_shared(self) -> bool:
        """Whether other replicas of auth may be using it."""
        return not self._sqlite

    def empty_log(self) -> bool:
        """SQLite's log holds old versions of pages, deleted rows and all. False if a reader still needs it."""
        if not self._sqlite:
            return True
        with self._writer, _explained(), self._engine.connect() as connection:
            connection.exec_driver_sql(f"PRAGMA busy_timeout = {_READER_PATIENCE_MS}")
            try:
                return not connection.exec_driver_sql("PRAGMA wal_checkpoint(TRUNCATE)").one()[0]
            finally:
                connection.invalidate()

    def shrink(self) -> None:
        """SQLite's log keeps the size of its largest transaction, and each connection a copy of its last block."""
        if self._sqlite:
            self.empty_log()
            self._engine.dispose()

    def migrate(self) -> None:
        config = Config()
        config.set_main_option("script_location", str(Path(__file__).with_name("migrations")).replace("%", "%%"))
        with patience(), self.write() as connection:
            if not self._sqlite:
                connection.exec_driver_sql(f"SELECT pg_advisory_xact_lock({_MIGRATION_LOCK})")
            config.attributes["connection"] = connection
            try:
                command.upgrade(config, "head")
            except CommandError:
                raise Explained("The database was written by a newer Veilface. Upgrade this one.") from None

    @contextmanager
    def _transaction(self, *, writing: bool) -> Iterator[Connection]:
        with _explained(), self._engine.connect() as connection:
            if self._sqlite:
                connection.exec_driver_sql("BEGIN IMMEDIATE" if writing else "BEGIN")
            else:  # In one message, so that the limits cost no round trip.
                begin = f"BEGIN ISOLATION LEVEL {'READ COMMITTED' if writing else 'REPEATABLE READ'}"
                _begin(connection, "; ".join([begin, *server_limits(self._seconds, writing=writing)]))
            yield connection
            connection.commit()


def _begin(connection: Connection, statement: str) -> None:
    """It also serves as the ping: a connection that the server closed while it was idle is opened again."""
    try:
        connection.exec_driver_sql(statement)
    except exc.DBAPIError as error:
        if not error.connection_invalidated:
            raise
        connection.rollback()
        connection.exec_driver_sql(statement)


def _choose_format(cursor: Any, statement: str, parameters: object, context: Any) -> None:
    """A query with the option `binary` gets its bytes as they are, and not as hexadecimal text."""
    if context.execution_options.get("binary"):
        cursor.format = Format.BINARY


@contextmanager
def _explained() -> Iterator[None]:
    try:
        yield
    except (exc.OperationalError, exc.InterfaceError, exc.TimeoutError) as error:
        cause = getattr(error, "orig", error)
        if "password authentication failed" in str(cause):
            raise Problem("unavailable", "The database refused the password. Check auth's settings.") from None
        log.error("the database failed: %s", getattr(cause, "sqlite_errorname", type(cause).__name__))
        raise Problem("unavailable", "The database is unreachable, busy or full. Try again shortly.") from None
    except exc.DatabaseError as error:
        if error.connection_invalidated:
            raise Problem("unavailable", "The database closed the connection. Try again shortly.") from None
        if getattr(error.orig, "sqlite_errorname", "").startswith(("SQLITE_CORRUPT", "SQLITE_NOTADB")):
            raise Problem("unavailable", "The database file is damaged. Restore it from a backup.") from None
        raise


def insert_new(connection: Connection, table: Table, **values: object) -> bool:
    """Insert a row, unless that would repeat a unique value. Waits for a transaction that is inserting the same."""
    statement = sqlite.insert(table) if connection.dialect.name == "sqlite" else postgresql.insert(table)
    inserted = statement.values(values).on_conflict_do_nothing().returning(*table.primary_key)
    return connection.execute(inserted).first() is not None


def is_pooled(connection: Connection) -> bool:
    """Whether it goes through a pooler such as PgBouncer, where each transaction may get another session."""
    return bool(connection.info.get("pooled"))


def _configure_postgresql(connection: Any, record: Any) -> None:
    """A pooler greets its client with a process id that it has made up."""
    (process_id,) = connection.execute("SELECT pg_backend_pid()").fetchone()
    record.info["pooled"] = process_id != connection.info.backend_pid
    if record.info["pooled"]:  # A prepared statement belongs to a session.
        connection.prepare_threshold = None


def _configure_sqlite(connection: Any, _: object) -> None:
    for pragma in _PRAGMAS:
        connection.execute(f"PRAGMA {pragma}")
