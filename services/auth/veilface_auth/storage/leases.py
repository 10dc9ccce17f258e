"""The right to do one piece of background work, which one replica has at a time. A holder that dies loses it."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import timedelta

from sqlalchemy import Connection

from veilface.errors import Problem
from veilface.runtime.ids import new_id, now
from veilface_auth.storage.database import Database, insert_new
from veilface_auth.storage.reading import has_any
from veilface_auth.storage.tables import leases

TERM = timedelta(seconds=15)
_PATIENCE_SECONDS = 10


@dataclass(frozen=True)
class Lease:
    """Extend or release it in the transaction that commits a step. False says that it has passed on: commit nothing."""

    name: str
    fence: str

    def extend(self, connection: Connection) -> bool:
        return connection.execute(leases.update().filter_by(**vars(self)).values(until=now() + TERM)).rowcount == 1

    def release(self, connection: Connection) -> bool:
        return connection.execute(leases.delete().filter_by(**vars(self))).rowcount == 1


def take(database: Database, name: str) -> Lease | None:
    lease, this = Lease(name, new_id()), leases.c.name == name
    with database.read() as connection:
        if has_any(connection, this, leases.c.until >= now()):
            return None
    with database.write() as connection:
        connection.execute(leases.delete().where(this, leases.c.until < now()))
        return lease if insert_new(connection, leases, **vars(lease), until=now() + TERM) else None


@contextmanager
def taken(database: Database, name: str) -> Iterator[Lease | None]:
    lease = take(database, name)
    try:
        yield lease
    finally:
        if lease:
            with database.write() as connection:
                lease.release(connection)


@contextmanager
def awaited(database: Database, name: str) -> Iterator[None]:
    deadline = time.monotonic() + _PATIENCE_SECONDS
    while time.monotonic() < deadline:
        with taken(database, name) as lease:
            if lease:
                yield
                return
        time.sleep(0.05)
    raise Problem("unavailable", f"Another request is at work to {name}. Try again shortly.")


def end(connection: Connection, name: str | None = None) -> None:
    """Fence off whoever holds this lease, or any."""
    connection.execute(leases.delete() if name is None else leases.delete().where(leases.c.name == name))
