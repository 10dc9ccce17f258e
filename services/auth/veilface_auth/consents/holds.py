"""Opt-ins that need an operator, because the face was in the engine already. None has a consent or a template.

Only an admin's opt-in ends one. Otherwise a person could ask again while the face's owner is switched off.
"""

from collections.abc import Iterable

from sqlalchemy import ColumnElement, Connection, select

from veilface import api
from veilface.errors import Problem
from veilface.runtime.ids import new_id, now
from veilface_auth.acts import Act
from veilface_auth.consents import grants
from veilface_auth.model.engine import Engine
from veilface_auth.model.principal import Principal
from veilface_auth.model.rows import Agreed, Hold
from veilface_auth.storage.paging import Window
from veilface_auth.storage.reading import read_all, read_first
from veilface_auth.storage.tables import holds, lapses

HELD = "held"
DETAIL = "An operator has to check this registration before the engine recognises the person."
WAITING = holds.c.state == "waiting"


def this(person_id: str, engine_id: str) -> ColumnElement[bool]:
    return (holds.c.person_id == person_id) & (holds.c.engine_id == engine_id)


def find(connection: Connection, person_id: str, engine_id: str) -> Hold | None:
    return read_first(connection, Hold, select(holds).where(this(person_id, engine_id)))


def of_people(connection: Connection, person_ids: Iterable[str]) -> list[Hold]:
    query = select(holds).where(holds.c.person_id.in_(person_ids))
    return read_all(connection, Hold, query.order_by(holds.c.engine_id))


def page(connection: Connection, principal: Principal, window: Window) -> api.Page[api.Hold]:
    query = select(holds, holds.c.engine_id.label("engine")).where(WAITING)
    query = query if principal.is_admin else query.where(holds.c.engine_id.in_(principal.engines))
    found = window.fetch(connection, api.Hold, query, holds.c.id)
    for hold in found.items:
        hold.person_id, hold.resembles = map(
            principal.pseudonyms_in([hold.engine]).hide, (hold.person_id, hold.resembles)
        )
    return found


def check(hold: Hold | None, named: str | None, principal: Principal) -> None:
    """Before an opt-in, which may name the hold that it is to end."""
    if named and not (hold and hold.state == "waiting" and hold.id == named):
        raise Problem("conflict", "That hold has ended or changed: it was decided, withdrawn or asked for again.")
    if hold and hold.state == "refused" and principal.is_person:
        raise Problem("conflict", "An operator did not accept this registration for the engine. Ask them.", "refused")


def place(act: Act, person_id: str, engine: Engine, resembles: str, asked: api.Terms) -> None:
    """What was left unsaid is settled now, so that no later policy widens it.

    The audit log does not say whom they resemble, since a person may read their own entries.
    """
    before = take(act.connection, person_id, engine.id)
    lapsed = act.connection.scalar(select(lapses.c.release).filter_by(person_id=person_id, engine_id=engine.id))
    offered = Agreed(**dict(engine.policy)).model_dump() | ({} if lapsed is None else {"release": lapsed})
    settled = amended(before or api.Terms(**offered), asked)
    if before is None:
        digest = grants.keep_terms(act.connection, engine, Agreed(**dict(settled)))
        act.audit("consent.held", engine=engine.id, person_id=person_id, terms=digest.hex())
    agreed = settled.model_dump_json(exclude_unset=True)
    row = {"id": new_id(), "person_id": person_id, "engine_id": engine.id, "resembles": resembles, "terms": agreed}
    act.connection.execute(holds.insert().values(**row, state="waiting", held_at=now()))


def amended(held: api.Terms, asked: api.Terms) -> api.Terms:
    """Only an end can be taken away by a null."""
    changes = asked.model_dump(exclude_none=True) | asked.model_dump(include={"expires_at"}, exclude_unset=True)
    return held.model_copy(update=changes)


def stop_waiting(act: Act, person_id: str, engine_id: str) -> None:
    waiting = holds.update().where(this(person_id, engine_id), WAITING)
    act.connection.execute(waiting.values(state="withdrawn" if act.principal.is_person else "refused"))


def take(connection: Connection, person_id: str, engine_id: str) -> api.Terms | None:
    """Ends any hold. Gives what the person had agreed to, if they were still waiting."""
    hold = find(connection, person_id, engine_id)
    connection.execute(holds.delete().where(this(person_id, engine_id)))
    return hold.terms if hold and hold.state == "waiting" else None
