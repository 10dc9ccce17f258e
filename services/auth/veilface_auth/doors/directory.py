import re
from functools import cache
from zoneinfo import ZoneInfo, available_timezones

from sqlalchemy import Connection, bindparam, func, select

from veilface import api
from veilface.errors import Problem
from veilface_auth.acts import Act
from veilface_auth.model.door import Door, Wiring
from veilface_auth.model.principal import Principal
from veilface_auth.records import Records
from veilface_auth.storage.database import insert_new
from veilface_auth.storage.paging import Window
from veilface_auth.storage.reading import has_any, read_all, read_first
from veilface_auth.storage.tables import doors

_BY_ID = select(doors).where(doors.c.id == bindparam("id"))


class DoorWindow(Window):
    engine: api.EngineId | None = None


def find(connection: Connection, principal: Principal, door_id: str, *, lock: bool = False) -> Door:
    """The refusal is the same for another tenant's door as for none."""
    is_id = re.fullmatch(api.ENGINE_ID, door_id)
    door = read_first(connection, Door, _BY_ID.with_for_update() if lock else _BY_ID, id=door_id) if is_id else None
    if door is None or not principal.reaches(door.engine_id):
        raise Problem("not_found", "There is no such door. GET /v1/doors lists them.")
    return door


def page(connection: Connection, principal: Principal, window: DoorWindow) -> api.Page[Door]:
    query = select(doors) if principal.is_admin else select(doors).where(doors.c.engine_id.in_(principal.engines))
    query = query.where(doors.c.engine_id == window.engine) if window.engine else query
    return window.fetch(connection, Door, query, doors.c.id)


def of_others(connection: Connection, principal: Principal) -> list[Door]:
    return read_all(connection, Door, select(doors).where(doors.c.engine_id.not_in(principal.engines)))


def troubled(connection: Connection) -> list[Door]:
    unwell = doors.c.sealed.is_(None) | doors.c.last_error.is_not(None)
    return read_all(connection, Door, select(doors).where(unwell).order_by(doors.c.id))


def faults(door: Door) -> list[str]:
    if door.sealed is None:
        return [_lost(door)]
    return [f"The last order to open door {door.id} failed. {door.last_error}"] if door.last_error else []


def note_order(connection: Connection, door: Door, error: str | None) -> None:
    connection.execute(doors.update().where(doors.c.id == door.id).values(last_error=error))


def wiring(records: Records, door: Door) -> Wiring:
    if door.sealed is None:
        raise Problem("conflict", _lost(door))
    return Wiring.model_validate_json(records.open(door.sealed, f"door {door.id}"))


def save(act: Act, door: Door, wired: Wiring, *, is_new: bool = False) -> Door:
    _check_hours(door)
    door = door.model_copy(update={"sealed": act.seal(wired.model_dump_json().encode(), f"door {door.id}")})
    if not is_new:
        act.connection.execute(doors.update().where(doors.c.id == door.id).values(door.model_dump()))
    elif has_any(act.connection, func.lower(doors.c.id) == door.id.lower()) or not insert_new(
        act.connection, doors, **door.model_dump()
    ):
        raise Problem("conflict", f"There is already a door {door.id}. Choose another id.")
    return door


def remove(connection: Connection, door_id: str) -> None:
    connection.execute(doors.delete().where(doors.c.id == door_id))


def zone(name: str) -> ZoneInfo:
    if name not in _zones():
        raise Problem("invalid_request", "`timezone` is a name from the time zone database, such as Europe/London.")
    return ZoneInfo(name)


@cache
def _zones() -> set[str]:
    return available_timezones() - {"localtime"}


def _lost(door: Door) -> str:
    return f"The actions of door {door.id} were lost with a key. Set them again."


def _check_hours(door: Door) -> None:
    if door.timezone:
        zone(door.timezone)
    elif any(rule.days or rule.from_ or rule.to for rule in door.rules):
        raise Problem(
            "invalid_request", "A rule with days or hours needs the door's `timezone`, such as Europe/London."
        )
