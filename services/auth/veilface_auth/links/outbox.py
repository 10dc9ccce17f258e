"""Events for vendors, written in the transaction of the change that they report. The caller locks the engines."""

from collections.abc import Iterable
from datetime import timedelta

from sqlalchemy import Connection, select

from veilface.ids import new_id, now
from veilface_auth.engines.service import is_linked
from veilface_auth.keys.pseudonyms import Mask
from veilface_auth.storage.paging import AnyRow
from veilface_auth.storage.tables import deliveries, events, links

KEPT_FOR = timedelta(days=30)


def announce(
    connection: Connection, engines: Iterable[AnyRow], event: str, person_id: str, erasure_id: str | None = None
) -> None:
    for engine in filter(is_linked, engines):
        counted = links.update().where(links.c.engine_id == engine.id).values(last_event=links.c.last_event + 1)
        sequence = connection.execute(counted.returning(links.c.last_event)).scalar_one()
        row = {"engine_id": engine.id, "sequence": sequence, "id": new_id(), "type": f"person.{event}"}
        about = {"person_id": Mask.of(engine).hide(person_id), "erasure_id": erasure_id, "created_at": now()}
        connection.execute(events.insert(), row | about)


def unconfirmed(connection: Connection, erasure_ids: Iterable[str]) -> list[str]:
    waiting = events.c.erasure_id.in_(list(erasure_ids)), events.c.acknowledged_at.is_(None)
    return sorted(set(connection.scalars(select(events.c.engine_id).where(*waiting))))


def forget_old(connection: Connection) -> None:
    """An event that the vendor has not had is kept for ever."""
    delivered = select(links.c.delivered).where(links.c.engine_id == events.c.engine_id).scalar_subquery()
    connection.execute(
        events.delete().where(events.c.sequence <= delivered, events.c.acknowledged_at < now() - KEPT_FOR)
    )
    connection.execute(deliveries.delete().where(deliveries.c.at < now() - KEPT_FOR))
