"""After a restore, a vendor knows things that the database does not. The ledger says whom it was told about."""

from collections.abc import Iterable
from datetime import datetime
from typing import Any

from sqlalchemy import Connection, exists, select

from veilface_auth.consents import store
from veilface_auth.engines.service import find_engine
from veilface_auth.links import outbox
from veilface_auth.storage.database import Database
from veilface_auth.storage.tables import consents, engines, erasures, links, untold


def note_lost_events(database: Database, ledger: Iterable[dict[str, Any]]) -> None:
    """Before any new event is made, so that none takes a `sequence` that a vendor has seen."""
    with database.read() as connection:
        known = {link.engine_id: link.last_event for link in connection.execute(select(links))}
    lost, recoveries = {}, []
    for entry in ledger:
        if entry["kind"] == "event" and entry["sequence"] > known.get(entry["engine"], 0):
            lost[entry["engine"], entry["sequence"]] = entry
        elif entry["kind"] == "recovery":
            recoveries.append(datetime.fromisoformat(entry["at"]))
    with database.write() as connection:
        for link in connection.execute(select(links).order_by(links.c.engine_id).with_for_update()).all():
            known[link.engine_id] = link.last_event  # Another replica may be serving.
        for (engine_id, sequence), entry in sorted(lost.items()):
            if sequence > known.get(engine_id, 0):
                row = {"engine_id": engine_id, "person_id": entry["person_id"]}
                connection.execute(untold.delete().filter_by(**row))
                connection.execute(untold.insert(), row | {"pseudonym": entry["pseudonym"], "sequence": sequence})
                _skip(connection, engine_id, sequence)
        # With the end of the ledger lost, no one knows the last sequence. None has been as high as the clock.
        for moment in recoveries:
            for engine_id in connection.scalars(select(engines.c.id).where(engines.c.created_at < moment)).all():
                _skip(connection, engine_id, int(moment.timestamp()))


def correct(connection: Connection, engine_id: str | None = None) -> None:
    """Tells each vendor what is now true of those people. One whose engine was lost is told if it is linked again."""
    waiting = select(untold).where(untold.c.engine_id.in_([engine_id] if engine_id else select(links.c.engine_id)))
    rows = connection.execute(waiting.order_by(untold.c.engine_id, untold.c.sequence.desc())).all()
    for row in rows:
        find_engine(connection, row.engine_id, lock=True)
        _skip(connection, row.engine_id, row.sequence)
        if connection.execute(untold.delete().filter_by(engine_id=row.engine_id, person_id=row.person_id)).rowcount:
            outbox.correct(connection, row.engine_id, _state(connection, row.engine_id, row.person_id), row)


def _state(connection: Connection, engine_id: str, person_id: str) -> str:
    if connection.execute(select(consents).where(store.this(person_id, engine_id), store.in_force())).first():
        return "opted_in"
    erased = exists().where(erasures.c.person_id == person_id, erasures.c.target == "person")
    return "erased" if connection.scalar(select(erased)) else "withdrawn"


def _skip(connection: Connection, engine_id: str, sequence: int) -> None:
    behind = links.update().where(links.c.engine_id == engine_id, links.c.skip_to < sequence)
    connection.execute(behind.values(skip_to=sequence))
