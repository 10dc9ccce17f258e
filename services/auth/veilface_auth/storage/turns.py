"""Background work that only one replica does at a time. A holder that dies loses its turn within seconds."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import timedelta

from sqlalchemy import Connection, select

from veilface.errors import Problem
from veilface.runtime.ids import new_id, now
from veilface_auth.storage.database import Database, insert_new
from veilface_auth.storage.tables import turns

LEASE = timedelta(seconds=15)
_PATIENCE_SECONDS = 10


@dataclass(frozen=True)
class Turn:
    name: str
    fence: str

    def extend(self, connection: Connection) -> bool:
        """In the transaction that commits a step. False if the turn has passed on: commit nothing then."""
        mine = turns.update().where(turns.c.name == self.name, turns.c.fence == self.fence)
        return connection.execute(mine.values(until=now() + LEASE)).rowcount == 1


@contextmanager
def taken(database: Database, name: str) -> Iterator[Turn | None]:
    turn, this = Turn(name, new_id()), turns.c.name == name
    with database.read() as connection:
        busy = connection.execute(select(turns).where(this, turns.c.until >= now())).first() is not None
    if not busy:
        with database.write() as connection:
            connection.execute(turns.delete().where(this, turns.c.until < now()))
            busy = not insert_new(connection, turns, name=name, fence=turn.fence, until=now() + LEASE)
    if busy:
        yield None
        return
    try:
        yield turn
    finally:
        with database.write() as connection:
            connection.execute(turns.delete().where(this, turns.c.fence == turn.fence))


@contextmanager
def awaited(database: Database, name: str) -> Iterator[Turn]:
    deadline = time.monotonic() + _PATIENCE_SECONDS
    while time.monotonic() < deadline:
        with taken(database, name) as turn:
            if turn:
                yield turn
                return
        time.sleep(0.05)
    raise Problem("unavailable", f"Another request is at work to {name}. Try again shortly.")


def end(connection: Connection, name: str | None = None) -> None:
    """Fence off whoever holds this turn, or any."""
    connection.execute(turns.delete() if name is None else turns.delete().where(turns.c.name == name))
