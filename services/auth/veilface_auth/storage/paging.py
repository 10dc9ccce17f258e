import re
from collections.abc import Callable
from typing import Any, TypeVar

from pydantic import Field
from sqlalchemy import Column, Connection, Integer, Uuid

from veilface import api
from veilface.api import Request
from veilface.errors import Problem
from veilface.runtime.ids import is_id
from veilface_auth.storage.reading import AnySelect, read_all

R = TypeVar("R")


class Window(Request):
    """A page of a list, after the id in `cursor`. A mistyped filter is refused: it would otherwise list everyone."""

    limit: int = Field(100, ge=1, le=1000)
    cursor: str | None = Field(None, pattern=r"^[\w.-]{0,64}$")

    def fetch(self, connection: Connection, kind: Callable[..., R], query: AnySelect, key: Column[Any]) -> api.Page[R]:
        descending = isinstance(self, Timeline) and self.newest_first
        if self.cursor:
            after: str | int = self.cursor
            if isinstance(key.type, Integer) and re.fullmatch("-?[0-9]{1,18}", self.cursor):
                after = int(self.cursor)
            elif isinstance(key.type, Integer) or (isinstance(key.type, Uuid) and not is_id(self.cursor)):
                raise Problem("invalid_request", "`cursor` must be the `next_cursor` of the page before.")
            query = query.where(key < after if descending else key > after)
        items = read_all(connection, kind, query.order_by(key.desc() if descending else key).limit(self.limit + 1))
        cursor = str(getattr(items[self.limit - 1], key.name)) if len(items) > self.limit else None
        return api.Page(items=items[: self.limit], next_cursor=cursor)


class Timeline(Window):
    newest_first: bool = False
