"""The operator's say over a person at an engine. It outlives their consent, or to opt in again would clear it."""

from collections.abc import Iterable, Sequence
from typing import Any

from sqlalchemy import Connection, bindparam, select

from veilface import api
from veilface.errors import Problem
from veilface.runtime.ids import now
from veilface_auth.acts import Act
from veilface_auth.model.rows import Access
from veilface_auth.storage.reading import read_all, read_first
from veilface_auth.storage.tables import access

_THEIRS = select(access).filter_by(person_id=bindparam("person_id"), engine_id=bindparam("engine_id"))
_COLUMNS = {"from_": "starts_at", "until": "ends_at", "suspended": "suspended"}


def find(connection: Connection, person_id: str, engine_id: str) -> Access:
    """Someone of whom nothing was said has access."""
    whose = {"person_id": person_id, "engine_id": engine_id}
    return read_first(connection, Access, _THEIRS, **whose) or Access(**whose)


def of_people(connection: Connection, person_ids: Iterable[str]) -> list[Access]:
    query = select(access).where(access.c.person_id.in_(person_ids))
    return read_all(connection, Access, query.order_by(access.c.engine_id))


def change(act: Act, person_id: str, engine_id: str, asked: api.AccessChange) -> Access:
    """The caller holds the person's lock."""
    before = find(act.connection, person_id, engine_id)
    after = amended(before, asked)
    if asked.from_ and after.ends_at and after.ends_at <= asked.from_:
        raise Problem("invalid_request", "Their access ends before this `from`. Send a later `until` too, or null.")
    if after != before:
        store(act, engine_id, [after])
    return after


def amended(before: Access, asked: api.AccessChange) -> Access:
    return before.model_copy(update={_COLUMNS[name]: getattr(asked, name) for name in asked.model_fields_set})


def store(act: Act, engine_id: str, changed: Sequence[Access]) -> None:
    """The caller holds these people's locks."""
    if changed:
        theirs = access.c.person_id.in_([each.person_id for each in changed]), access.c.engine_id == engine_id
        act.connection.execute(access.delete().where(*theirs))
        act.connection.execute(access.insert(), [each.model_dump() for each in changed])
    for each in changed:
        act.audit("access.changed", engine=engine_id, person_id=each.person_id, **told(each))


def told(given: Access) -> dict[str, Any]:
    return describe(given).model_dump(mode="json", exclude={"engine", "reason"})


def describe(given: Access) -> api.Access:
    dates = {name: getattr(given, column) for name, column in _COLUMNS.items()}
    return api.Access(**dates, engine=given.engine_id, reason=given.refuses(now()))
