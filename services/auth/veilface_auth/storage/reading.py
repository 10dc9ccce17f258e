"""Queries whose rows come back as records. `kind` is called with a row's columns, by name.

To build a query takes longer than to run it, so those that every decision makes, or that are polled, are built once,
and given `values`.
"""

from collections.abc import Callable
from typing import Any, TypeVar

from sqlalchemy import ColumnElement, Connection, Select, TextClause, exists, func, select

AnySelect = Select[*tuple[Any, ...]]
R = TypeVar("R")


def read_all(connection: Connection, kind: Callable[..., R], query: AnySelect, **values: object) -> list[R]:
    return [kind(**row._asdict()) for row in connection.execute(query, values)]


def read_first(connection: Connection, kind: Callable[..., R], query: AnySelect, **values: object) -> R | None:
    return next(iter(read_all(connection, kind, query, **values)), None)


def ids_of(connection: Connection, column: ColumnElement[str], *conditions: ColumnElement[bool]) -> list[str]:
    return sorted(connection.scalars(select(column).where(*conditions)))


def count_of(connection: Connection, *conditions: ColumnElement[bool]) -> int:
    return connection.execute(select(func.count()).where(*conditions)).scalar_one()


def has_any(connection: Connection, *conditions: ColumnElement[bool] | TextClause) -> bool:
    return bool(connection.scalar(select(exists().where(*conditions))))
