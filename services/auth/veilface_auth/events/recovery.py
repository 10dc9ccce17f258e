"""After a restore, a vendor knows things that the database does not. The ledger says whom it was told about."""

from collections.abc import Iterable
from datetime import datetime

from sqlalchemy import Connection, select

from veilface_auth.acts import Act
from veilface_auth.events import outbox
from veilface_auth.model.entries import Line, Recovered, Told
from veilface_auth.model.rows import Untold
from veilface_auth.storage.database import Database
from veilface_auth.storage.reading import ids_of, read_all
from veilface_auth.storage.tables import engines, links, untold


def note_lost_events(database: Database, lines: Iterable[Line]) -> None:
    """Before any new event is made, so that none takes a `sequence` that a vendor has seen."""
    last_events = select(links.c.engine_id, links.c.last_event).order_by(links.c.engine_id)
    with database.read() as connection:
        known = dict(connection.execute(last_events).all())
        deleted = set(ids_of(connection, engines.c.id, engines.c.deleted_at.is_not(None)))
    lost, recoveries = {}, []
    for line in lines:
        if isinstance(line, Told) and line.engine not in deleted and line.sequence > known.get(line.engine, 0):
            lost[line.engine, line.sequence] = line
        elif isinstance(line, Recovered):
            recoveries.append(line.at)
    with database.write() as connection:
        known = dict(connection.execute(last_events.with_for_update()).all())  # Another replica may be serving.
        for (engine_id, sequence), line in sorted(lost.items()):
            if sequence > known.get(engine_id, 0):
                row = {"engine_id": engine_id, "person_id": line.person_id}
                connection.execute(untold.delete().filter_by(**row))
                connection.execute(untold.insert(), row | {"pseudonym": line.pseudonym, "sequence": sequence})
                _skip(connection, engine_id, sequence)
        # With the end of the ledger lost, no one knows the last sequence. None has been as high as the clock.
        for moment in recoveries:
            for engine_id in ids_of(connection, engines.c.id, engines.c.created_at < moment):
                _skip(connection, engine_id, int(moment.timestamp()))


def note_lost_decisions(connection: Connection, restored_at: datetime) -> None:
    """A hosted engine's webhook also hears of decisions, whose sequences the ledger never has."""
    older = links.c.engine_id.in_(select(engines.c.id).where(engines.c.created_at < restored_at))
    for engine_id in sorted(ids_of(connection, links.c.engine_id, older, links.c.public_key == b"")):
        _skip(connection, engine_id, int(restored_at.timestamp()))


def still_untold(connection: Connection, engine_id: str | None) -> list[Untold]:
    """A vendor whose engine was lost waits until it is linked again, and a webhook until it is set again."""
    reachable = select(links.c.engine_id).where(links.c.url != "")
    waiting = select(untold).where(untold.c.engine_id.in_([engine_id] if engine_id else reachable))
    return read_all(connection, Untold, waiting.order_by(untold.c.engine_id, untold.c.sequence.desc()))


def correct(act: Act, lost: Untold, event: str) -> None:
    _skip(act.connection, lost.engine_id, lost.sequence)
    if act.connection.execute(untold.delete().filter_by(engine_id=lost.engine_id, person_id=lost.person_id)).rowcount:
        outbox.add(act, lost.engine_id, event, lost.person_id, lost.pseudonym, corrects=lost.person_id)


def _skip(connection: Connection, engine_id: str, sequence: int) -> None:
    behind = links.update().where(links.c.engine_id == engine_id, links.c.skip_to < sequence)
    connection.execute(behind.values(skip_to=sequence))
