"""Opt-ins that wait for an operator, because the face is in the engine already. None has a consent or a template."""

from collections.abc import Iterable

from sqlalchemy import ColumnElement, Connection, select

from veilface import api
from veilface.runtime.ids import new_id, now
from veilface_auth.acts import Act
from veilface_auth.storage.paging import Window
from veilface_auth.storage.reading import AnySelect, read_all
from veilface_auth.storage.tables import holds

HELD = "held"
DETAIL = "An operator has to check this registration before the engine recognises the person."


def this(person_id: str, engine_id: str) -> ColumnElement[bool]:
    return (holds.c.person_id == person_id) & (holds.c.engine_id == engine_id)


def place(act: Act, person_id: str, engine_id: str, resembles: str, asked: api.Terms) -> None:
    """The audit log does not say whom they resemble, since a person may read their own entries."""
    if take(act.connection, person_id, engine_id) is None:
        act.audit("consent.held", engine=engine_id, person_id=person_id)
    row = {"id": new_id(), "person_id": person_id, "engine_id": engine_id, "resembles": resembles, "held_at": now()}
    act.connection.execute(holds.insert(), row | {"terms": asked.model_dump_json(exclude_unset=True)})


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
