"""A database of the benchmark's own, so that it never touches one that holds people."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field

import psycopg
from psycopg.sql import SQL, Identifier
from sqlalchemy import make_url

from veilface.errors import Explained


@dataclass(frozen=True)
class Database:
    url: str = field(repr=False)

    def size(self) -> int:
        with psycopg.connect(self.url) as connection:
            return int(connection.execute("SELECT pg_database_size(current_database())").fetchall()[0][0])


@contextmanager
def new_database(server_url: str) -> Iterator[Database]:
    if not server_url.startswith(("postgresql://", "postgres://")):
        raise Explained("--database takes a postgresql:// URL.")
    name = f"veilface_bench_{os.urandom(6).hex()}"
    _execute(server_url, "CREATE DATABASE {}", name)
    try:
        url = make_url(server_url).set(database=name).difference_update_query(["dbname"])
        yield Database(url.render_as_string(hide_password=False))
    finally:
        _execute(server_url, "DROP DATABASE {} WITH (FORCE)", name)


def _execute(url: str, statement: str, name: str) -> None:
    try:
        with psycopg.connect(url, autocommit=True, connect_timeout=5) as connection:
            connection.execute(SQL(statement).format(Identifier(name)))
    except psycopg.Error as error:  # Its message may quote the URL.
        raise Explained(
            f"PostgreSQL did not carry out `{statement.format(name)}` ({type(error).__name__}). "
            "Check that the server answers at that URL, and that its user may create databases."
        ) from None
