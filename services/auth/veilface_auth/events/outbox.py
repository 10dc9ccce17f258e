"""Events for vendors, written in the transaction of the change that they report. The caller locks the engines."""

from collections.abc import Iterable, Mapping
from datetime import timedelta

from sqlalchemy import ColumnElement, Connection, Select, bindparam, case, func, or_, select

from veilface.runtime.ids import new_id, now
from veilface_auth.acts import Act
from veilface_auth.model.engine import Engine
from veilface_auth.model.entries import Told
from veilface_auth.storage.reading import ids_of
from veilface_auth.storage.tables import deliveries, events, links, untold

KEPT_FOR = timedelta(days=30)
_DECISION = "decision"


def announce(act: Act, engines: Iterable[Engine], event: str, *person_ids: str, erasure_id: str | None = None) -> None:
    """In each of these engines that has somewhere to send it."""
    for engine in engines:
        for person_id in person_ids:
            if not add(act, engine.id, event, person_id, engine.pseudonyms.hide(person_id), erasure_id=erasure_id):
                break


def announce_decision(act: Act, engine: Engine, person_id: str | None, facts: Mapping[str, str]) -> None:
    """Not in the ledger, which is for what a restore must put right."""
    if sequence := _next_sequence(act.connection, engine.id):
        row = {"engine_id": engine.id, "sequence": sequence, "id": new_id(), "type": _DECISION, "created_at": now()}
        about = {"person_id": person_id and engine.pseudonyms.hide(person_id), "decision": facts}
        act.connection.execute(events.insert(), row | about)


def add(act: Act, engine_id: str, event: str, person_id: str, pseudonym: str, **about: str | None) -> bool:
    if sequence := _next_sequence(act.connection, engine_id):
        told = Told(engine=engine_id, sequence=sequence, person_id=person_id, pseudonym=pseudonym)
        row = {"engine_id": engine_id, "sequence": sequence, "id": told.id, "type": f"person.{event}"}
        act.connection.execute(events.insert(), row | about | {"person_id": pseudonym, "created_at": now()})
        act.add_to_ledger(told)
    return bool(sequence)


def link_of(engine_id: str | ColumnElement[str]) -> ColumnElement[bool]:
    """Unless it has been removed."""
    return (links.c.engine_id == engine_id) & (links.c.url != "")


_LAST = case((links.c.skip_to > links.c.last_event, links.c.skip_to), else_=links.c.last_event)
_COUNT = links.update().where(link_of(bindparam("whose"))).values(last_event=_LAST + 1).returning(links.c.last_event)


def _next_sequence(connection: Connection, engine_id: str) -> int | None:
    return connection.execute(_COUNT, {"whose": engine_id}).scalar_one_or_none()


def waiting(engine_id: str | ColumnElement[str]) -> Select[int]:
    """Counted, since a restore leaves gaps in their sequence."""
    link = links.alias()
    its = events.c.engine_id == engine_id, link.c.engine_id == events.c.engine_id
    return select(func.count()).where(*its, events.c.sequence > link.c.delivered)


def unconfirmed(connection: Connection, erasure_ids: Iterable[str], person_id: str, only: str | None) -> list[str]:
    """With any vendor that learnt of the person in events that a restore lost, and has not been put right."""
    about = or_(events.c.erasure_id.in_(list(erasure_ids)), events.c.corrects == person_id)
    names = ids_of(connection, events.c.engine_id, about, events.c.acknowledged_at.is_(None))
    names += ids_of(connection, untold.c.engine_id, untold.c.person_id == person_id)
    return sorted({name for name in names if only in (None, name)})


def forget_old(connection: Connection) -> None:
    """An event about a person is kept until it has been delivered. A decision is not, since they pile up."""
    connection.execute(events.delete().where(events.c.type == _DECISION, events.c.created_at < now() - KEPT_FOR))
    delivered = select(links.c.delivered).where(links.c.engine_id == events.c.engine_id).scalar_subquery()
    old = events.c.sequence <= delivered, events.c.acknowledged_at < now() - KEPT_FOR
    connection.execute(events.delete().where(*old))
    connection.execute(deliveries.delete().where(deliveries.c.at < now() - KEPT_FOR))
