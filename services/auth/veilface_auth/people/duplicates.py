"""Pairs of people whom an engine takes for each other, by id alone. A pair goes with either consent."""

from collections.abc import Iterable, Mapping

from sqlalchemy import ColumnElement, Connection, exists, or_, select

from veilface import api
from veilface.errors import Problem
from veilface.runtime.ids import is_id, new_id, now
from veilface_auth.acts import Act
from veilface_auth.model.principal import Principal
from veilface_auth.storage.database import insert_new
from veilface_auth.storage.paging import Window
from veilface_auth.storage.reading import has_any, ids_of
from veilface_auth.storage.tables import consents, duplicates


class DuplicateWindow(Window):
    dismissed: bool = False


def record(connection: Connection, person_id: str, alike: Mapping[str, Iterable[str]]) -> int:
    """`alike` is by engine, and the caller holds their locks. Gives how many pairs are new."""
    count = 0
    for engine_id, others in alike.items():
        theirs = consents.c.engine_id == engine_id, consents.c.person_id.in_([person_id, *others])
        if person_id in (still_in := ids_of(connection, consents.c.person_id, *theirs)):
            pairs = (_pair(engine_id, person_id, other) for other in still_in if other != person_id)
            count += sum(insert_new(connection, duplicates, **pair, found_at=now(), dismissed=False) for pair in pairs)
    return count


def page(
    connection: Connection, principal: Principal, engine_id: str, window: DuplicateWindow
) -> api.Page[api.Duplicate]:
    either = consents.c.person_id.in_([duplicates.c.person_id, duplicates.c.other_id])
    lapsed = exists().where(either, consents.c.engine_id == engine_id, consents.c.lapsed_at.is_not(None))
    query = select(duplicates, duplicates.c.engine_id.label("engine"))
    query = query.where(duplicates.c.engine_id == engine_id, duplicates.c.dismissed == window.dismissed, ~lapsed)
    found, shown = window.fetch(connection, api.Duplicate, query, duplicates.c.id), principal.pseudonyms_in([engine_id])
    for pair in found.items:
        pair.person_id, pair.other_id = shown.hide(pair.person_id), shown.hide(pair.other_id)
        pair.found_at = shown.blur(pair.found_at)
    return found


def dismiss(act: Act, engine_id: str, pair_id: str) -> None:
    """The audit log does not say who they are, since a person may read their own entries."""
    this = duplicates.c.id == pair_id, duplicates.c.engine_id == engine_id
    if not (is_id(pair_id) and has_any(act.connection, *this)):
        raise Problem("not_found", f"There is no such pair. GET /v1/engines/{engine_id}/duplicates lists them.")
    if act.connection.execute(
        duplicates.update().where(*this, ~duplicates.c.dismissed).values(dismissed=True)
    ).rowcount:
        act.audit("duplicate.dismissed", engine=engine_id, reference=pair_id)


def verdict(connection: Connection, one: str, other: str) -> bool | None:
    """True if some engine takes them for each other, False if an operator says that they are two, or else None."""
    this = duplicates.c.person_id == min(one, other), duplicates.c.other_id == max(one, other)
    dismissals = connection.scalars(select(duplicates.c.dismissed).where(*this)).all()
    return not any(dismissals) if dismissals else None


def forget_found(connection: Connection, person_id: str) -> None:
    """When a photo is erased, which may be the one that matched. What an operator dismissed stays dismissed."""
    connection.execute(duplicates.delete().where(_with(person_id), ~duplicates.c.dismissed))


def hand_over(connection: Connection, former_id: str, person_id: str) -> None:
    """While both still have their consents."""
    for row in connection.execute(select(duplicates).where(_with(former_id))).all():
        if (third := row.other_id if row.person_id == former_id else row.person_id) != person_id:
            pair = _pair(row.engine_id, person_id, third)
            insert_new(connection, duplicates, **pair, found_at=row.found_at, dismissed=row.dismissed)


def _pair(engine_id: str, one: str, other: str) -> dict[str, str]:
    return {"id": new_id(), "engine_id": engine_id, "person_id": min(one, other), "other_id": max(one, other)}


def _with(person_id: str) -> ColumnElement[bool]:
    return or_(duplicates.c.person_id == person_id, duplicates.c.other_id == person_id)
