"""Opt-ins that wait for an operator, because the face is in the engine already. None has a consent or a template."""

from collections.abc import Iterable

from sqlalchemy import ColumnElement, Connection, select

from veilface import api
from veilface.errors import Problem
from veilface.runtime.ids import new_id, now
from veilface_auth.acts import Act
from veilface_auth.model.engine import Engine
from veilface_auth.model.rows import Agreed
from veilface_auth.storage.paging import Window
from veilface_auth.storage.reading import AnySelect, ids_of, read_all
from veilface_auth.storage.tables import holds, lapses

HELD = "held"
DETAIL = "An operator has to check this registration before the engine recognises the person."


def this(person_id: str, engine_id: str) -> ColumnElement[bool]:
    return (holds.c.person_id == person_id) & (holds.c.engine_id == engine_id)


def place(act: Act, person_id: str, engine: Engine, resembles: str, asked: api.Terms) -> None:
    """What was left unsaid is settled now, so that no later policy widens it.

    The audit log does not say whom they resemble, since a person may read their own entries.
    """
    if (before := take(act.connection, person_id, engine.id)) is None:
        act.audit("consent.held", engine=engine.id, person_id=person_id)
    lapsed = act.connection.scalar(select(lapses.c.release).filter_by(person_id=person_id, engine_id=engine.id))
    offered = Agreed(**dict(engine.policy)).model_dump() | ({} if lapsed is None else {"release": lapsed})
    agreed = amended(before or api.Terms(**offered), asked).model_dump_json(exclude_unset=True)
    row = {"id": new_id(), "person_id": person_id, "engine_id": engine.id, "resembles": resembles}
    act.connection.execute(holds.insert().values(**row, terms=agreed, held_at=now()))


def amended(held: api.Terms, asked: api.Terms) -> api.Terms:
    """Only an end can be taken away by a null."""
    changes = asked.model_dump(exclude_none=True) | asked.model_dump(include={"expires_at"}, exclude_unset=True)
    return held.model_copy(update=changes)


def require(connection: Connection, hold_id: str, person_id: str, engine_id: str) -> None:
    if hold_id not in ids_of(connection, holds.c.id, this(person_id, engine_id)):
        raise Problem("conflict", "That hold has ended or changed: it was decided, withdrawn or asked for again.")


def take(connection: Connection, person_id: str, engine_id: str) -> api.Terms | None:
    """Ends the hold, if there is one, and gives what the person had agreed to."""
    asked = connection.scalar(holds.delete().where(this(person_id, engine_id)).returning(holds.c.terms))
    return None if asked is None else api.Terms.model_validate_json(asked)


def of_people(connection: Connection, person_ids: Iterable[str]) -> list[api.Hold]:
    return read_all(connection, api.Hold, _listed().where(holds.c.person_id.in_(person_ids)))


def page(connection: Connection, window: Window) -> api.Page[api.Hold]:
    return window.fetch(connection, api.Hold, _listed(), holds.c.id)


def _listed() -> AnySelect:
    return select(holds, holds.c.engine_id.label("engine"))
