"""Where a front desk's question is about, and how the people there are named."""

from collections.abc import Collection
from dataclasses import dataclass

from sqlalchemy import ColumnElement, Connection

from veilface import api
from veilface.api.audit import canonical
from veilface.errors import Problem
from veilface_auth.audit import chain
from veilface_auth.doors import directory as doors
from veilface_auth.engines import directory as engines
from veilface_auth.model.door import Door
from veilface_auth.model.engine import Hosted
from veilface_auth.model.principal import Principal
from veilface_auth.model.rows import Person
from veilface_auth.queries import people, visibility
from veilface_auth.records import Records
from veilface_auth.storage import tables
from veilface_auth.storage.reading import ids_of, read_all
from veilface_auth.storage.tables import audit


@dataclass(frozen=True)
class Place:
    engine: Hosted
    door: Door | None

    def entries(self, since: str = "") -> list[ColumnElement[bool]]:
        """Not those of an earlier engine of the same id, which may have been another tenant's."""
        here = [audit.c.engine == self.engine.id, audit.c.at >= max(since, chain.stamp(self.engine.created_at))]
        return [*here, has("door", self.door.id)] if self.door else here


def find(connection: Connection, principal: Principal, engine_id: str | None, door_id: str | None) -> Place:
    """The caller has checked that the key reaches `engine_id`."""
    if door_id and not engine_id:
        door = doors.find(connection, principal, door_id)
        return Place(engines.find(connection, door.engine_id).hosted(), door)
    if engine_id and not door_id:
        return Place(engines.find(connection, engine_id).hosted(), None)
    raise Problem("invalid_request", "Give `door` or `engine`, and not both.")


def has(name: str, value: str) -> ColumnElement[bool]:
    """Of an audit entry's detail. A caller's text cannot pass for this, since JSON escapes its quotation marks."""
    return audit.c.detail.contains(canonical({name: value})[1:-1], autoescape=True)


def visitors(
    connection: Connection, records: Records, principal: Principal, place: Place, person_ids: Collection[str]
) -> dict[str, api.Visitor]:
    """By their real ids."""
    these, hide = tables.people.c.id.in_(person_ids), principal.pseudonyms_in([place.engine.id]).hide
    registered = set(ids_of(connection, tables.people.c.id, these))
    named = {each: api.Visitor(id=hide(each), erased=each not in registered) for each in person_ids}
    seen = read_all(connection, Person, visibility.visible(principal).where(these))
    for row, told in zip(seen, people.describe(connection, records, principal, seen), strict=True):
        named[row.id] = api.Visitor(id=hide(row.id), name=told.name, external_id=told.external_id)
    return named
