import re
from collections.abc import Sequence
from typing import Annotated, Any

from fastapi import Query
from pydantic import Field
from sqlalchemy import Column, Connection, Integer, Row, Select, Uuid

from veilface.api import Request
from veilface.errors import Problem
from veilface.runtime.ids import is_id

AnyRow = Row[*tuple[Any, ...]]


class Window(Request):
    """A page of a list, after the id in `cursor`. A mistyped filter is refused: it would otherwise list everyone."""

    limit: int = Field(100, ge=1, le=1000)
    cursor: str | None = Field(None, pattern=r"^[\w.-]{0,64}$")

    def fetch(
        self, connection: Connection, query: Select[*tuple[Any, ...]], key: Column[Any], newest_first: bool = False
    ) -> tuple[Sequence[AnyRow], str | None]:
        if self.cursor:
            after: str | int = self.cursor
            if isinstance(key.type, Integer) and re.fullmatch("-?[0-9]{1,18}", self.cursor):
                after = int(self.cursor)
            elif isinstance(key.type, Integer) or (isinstance(key.type, Uuid) and not is_id(self.cursor)):
                raise Problem("invalid_request", "`cursor` must be the `next_cursor` of the page before.")
            query = query.where(key < after if newest_first else key > after)
        rows = connection.execute(query.order_by(key.desc() if newest_first else key).limit(self.limit + 1)).all()
        return rows[: self.limit], str(getattr(rows[self.limit - 1], key.name)) if len(rows) > self.limit else None


class Timeline(Window):
    newest_first: bool = False


Paged = Annotated[Window, Query()]
Timed = Annotated[Timeline, Query()]
