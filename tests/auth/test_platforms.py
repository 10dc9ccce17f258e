"""Auth's storage on PostgreSQL, behind PgBouncer in transaction mode, and on an SQLite that is too old."""

import sqlite3
from contextlib import ExitStack, closing

import psycopg
import pytest

from tests.support import servers
from tests.support.gallery import Gallery
from tests.support.stack import eventually
from veilface.errors import Explained, Problem
from veilface_auth.audit import chain
from veilface_auth.background import repeating
from veilface_auth.storage.database import Database
from veilface_auth.storage.deadlines import patience
from veilface_auth.workflows import back_up
from veilface_tools.synthetic import unit_vectors

LIMITS = "SELECT current_setting('statement_timeout'), current_setting('idle_in_transaction_session_timeout')"


@pytest.fixture(scope="module")
def pooled(postgres):
    with servers.pgbouncer(postgres) as through:
        yield through


@pytest.fixture(params=["direct", "pooled"])
def url(request, postgres):
    own = postgres.new_database()
    return request.getfixturevalue("pooled")(own) if request.param == "pooled" else own


def ask(transaction, statement):
    with transaction() as connection:
        return tuple(connection.exec_driver_sql(statement).one())


def test_postgresql_itself_stops_a_statement_at_the_deadline(url):
    asleep = "SELECT count(*) FROM pg_stat_activity WHERE datname = current_database() AND wait_event = 'PgSleep'"
    with closing(Database(url, 0.2)) as database, psycopg.connect(url, autocommit=True) as other:
        for transaction in (database.read, database.write):
            with pytest.raises(Problem, match="busy"):
                ask(transaction, "SELECT pg_sleep(600)")
            eventually(lambda: other.execute(asleep).fetchone() == (0,), 10)


def test_limits_end_with_their_transaction_and_patience_lifts_them(url):
    with closing(Database(url, 15)) as database:
        assert ask(database.read, f"{LIMITS}, current_setting('transaction_isolation')") == (
            "15s",
            "0",
            "repeatable read",
        )
        assert ask(database.write, LIMITS) == ("15s", "10s")
        with patience():
            assert ask(database.read, LIMITS) == ask(database.write, LIMITS) == ("0", "0")


def test_statements_are_prepared_only_where_the_session_is_our_own(url, request):
    with closing(Database(url)) as database:
        prepared = [ask(database.read, "SELECT count(*) FROM pg_prepared_statements") for _ in range(8)]
    assert (prepared[-1] == (0,)) == ("pooled" in request.node.name)


def test_a_gallery_is_served_backed_up_and_restored_through_pgbouncer(
    postgres, pooled, vault, tmp_path, rng, monkeypatch
):
    monkeypatch.setattr(back_up, "_WATCH_SECONDS", 0.5)
    url, vectors, backup = pooled(postgres.new_database()), unit_vectors(rng, 20, 128), tmp_path / "backup"
    with closing(Database(url, 15)) as database:
        with ExitStack() as exits:  # Three sessions, which transactions then get by turns.
            for _ in range(3):
                exits.enter_context(database.read())
        database.migrate()
        gallery = Gallery(database, vault)
        people = gallery.import_all(vectors)
        assert [gallery.identify(vectors[0]) for _ in range(7)] == [people[0]] * 7
        with database.read() as connection:
            assert [entry.action for part in chain.history(connection, people[0]) for entry in part].count(
                "decision"
            ) == 7
        back_up.dump(url, backup)
        gallery.erase(people[1])
        with (
            repeating({"asking": (lambda: gallery.engine, 0.02)}),
            pytest.raises(Explained, match="Stop every replica"),
        ):
            back_up.load(url, backup)
    back_up.load(url, backup)
    with closing(Database(url, 15)) as database:
        assert Gallery(database, vault).identify(vectors[1]) == people[1]


def test_an_sqlite_without_returning_is_refused_by_its_version(tmp_path, monkeypatch):
    monkeypatch.setattr(sqlite3, "sqlite_version_info", (3, 34, 1))
    monkeypatch.setattr(sqlite3, "sqlite_version", "3.34.1")
    with pytest.raises(Explained, match=r"needs SQLite 3\.35 or newer, and this Python has 3\.34\.1"):
        Database(f"sqlite:///{tmp_path}/test.db")
