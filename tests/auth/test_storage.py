from datetime import datetime

import pytest
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext
from sqlalchemy import func, select

from tests.support.servers import free_port
from veilface.errors import Explained, Problem
from veilface.runtime.ids import now
from veilface_auth.storage.database import Database
from veilface_auth.storage.tables import metadata, replies


def test_the_migrations_build_the_schema_that_the_code_expects(database):
    database.migrate()
    with database.read() as connection:
        assert compare_metadata(MigrationContext.configure(connection), metadata) == []


def test_a_database_from_a_newer_release_is_refused(database):
    with database.write() as connection:
        connection.exec_driver_sql("UPDATE alembic_version SET version_num = '9999'")
    with pytest.raises(Explained, match="newer Veilface"):
        database.migrate()


def test_a_read_sees_one_moment_and_a_failed_write_leaves_nothing(database):
    count = select(func.count()).select_from(replies)

    def write(key, fail):
        with database.write() as connection:
            connection.execute(replies.insert().values(id=key, fingerprint=b"", created_at=now()))
            if fail:
                raise KeyError

    with database.read() as reading:
        assert reading.scalar(count) == 0
        write(b"kept", fail=False)
        assert reading.scalar(count) == 0
    with pytest.raises(KeyError):
        write(b"lost", fail=True)
    with database.read() as reading:
        assert reading.scalar(count) == 1


def test_an_unreachable_database_is_unavailable():
    with pytest.raises(Problem) as caught:
        Database(f"postgresql://user:secret@127.0.0.1:{free_port()}/none").migrate()
    assert caught.value.code == "unavailable"


def test_a_moment_in_another_zone_is_stored_as_the_same_moment(database):
    moment = datetime.fromisoformat("2026-06-01T12:00:00+09:00")
    with database.write() as connection:
        connection.execute(replies.insert().values(id=b"", fingerprint=b"", created_at=moment))
        assert connection.scalar(select(replies.c.created_at)) == moment
