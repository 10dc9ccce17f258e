"""Events for vendors, written in the transaction of the change that they report. The caller locks the engines."""

from collections.abc import Iterable
from datetime import timedelta

from sqlalchemy import Connection, case, or_, select

from veilface.runtime.ids import new_id, now
from veilface_auth.audit.witness import add_to_ledger
from veilface_auth.engines.service import is_linked
from veilface_auth.keys.pseudonyms import Mask
from veilface_auth.storage.paging import AnyRow
from veilface_auth.storage.tables import deliveries, events, links, untold

KEPT_FOR = timedelta(days=30)


def announce(
    connection: Connection, engines: Iterable[AnyRow], event: str, person_id: str, erasure_id: str | None = None
) -> None:
    for engine in filter(is_linked, engines):
        _add(connection, engine.id, event, person_id, Mask.of(engine).hide(person_id), erasure_id=erasure_id)


def correct(connection: Connection, engine_id: str, event: str, lost: AnyRow) -> None:
    _add(connection, engine_id, event, lost.person_id, lost.pseudonym, corrects=lost.person_id)


def unconfirmed(connection: Connection, erasure_ids: Iterable[str], person_id: str, only: str | None) -> list[str]:
    """With any vendor that learnt of the person in events that a restore lost, and has not been put right."""
    about = or_(events.c.erasure_id.in_(list(erasure_ids)), events.c.corrects == person_id)
    names = {
        *connection.scalars(select(events.c.engine_id).where(about, events.c.acknowledged_at.is_(None))),
        *connection.scalars(select(untold.c.engine_id).where(untold.c.person_id == person_id)),
    }
    return sorted(name for name in names if only in (None, name))


def forget_old(connection: Connection) -> None:
    """An event that the vendor has not had is kept for ever."""
    delivered = select(links.c.delivered).where(links.c.engine_id == events.c.engine_id).scalar_subquery()
    connection.execute(
        events.delete().where(events.c.sequence <= delivered, events.c.acknowledged_at < now() - KEPT_FOR)
    )
    connection.execute(deliveries.delete().where(deliveries.c.at < now() - KEPT_FOR))


def _add(
    connection: Connection, engine_id: str, event: str, person_id: str, pseudonym: str, **about: str | None
) -> None:
    last = case((links.c.skip_to > links.c.last_event, links.c.skip_to), else_=links.c.last_event)
    counted = links.update().where(links.c.engine_id == engine_id).values(last_event=last + 1)
    sequence, event_id = connection.execute(counted.returning(links.c.last_event)).scalar_one(), new_id()
    row = {"engine_id": engine_id, "sequence": sequence, "id": event_id, "type": f"person.{event}"}
    connection.execute(events.insert(), row | about | {"person_id": pseudonym, "created_at": now()})
    told = {"engine": engine_id, "sequence": sequence, "person_id": person_id, "pseudonym": pseudonym}
    add_to_ledger(connection, event_id, "event", **told)
