from collections.abc import Sequence
from dataclasses import dataclass
from typing import Annotated, Any

from fastapi import Depends, Query
from sqlalchemy import Column, Connection, Row, Select, Uuid

from veilface.errors import Problem
from veilface_auth.storage.ids import is_id

AnyRow = Row[*tuple[Any, ...]]


@dataclass
class Window:
    """A page of a list, after the id in `cursor`."""

    limit: Annotated[int, Query(ge=1, le=1000)] = 100
    cursor: Annotated[str | None, Query(pattern=r"^[\w.-]{0,64}$")] = None

    def fetch(
        self, connection: Connection, query: Select[*tuple[Any, ...]], key: Column[Any]
    ) -> tuple[Sequence[AnyRow], str | None]:
        if self.cursor:
            if isinstance(key.type, Uuid) and not is_id(self.cursor):
                raise Problem("invalid_request", "`cursor` must be the `next_cursor` of the page before.")
            query = query.where(key > self.cursor)
        rows = connection.execute(query.order_by(key).limit(self.limit + 1)).all()
        return rows[: self.limit], rows[self.limit - 1].id if len(rows) > self.limit else None


Paged = Annotated[Window, Depends()]
