"""Inserting an import's rows. SQLAlchemy would take longer over each than the database does."""

import itertools
from collections.abc import Mapping, Sequence

from sqlalchemy import Connection, Table


def insert_many(
    connection: Connection, table: Table, common: Mapping[str, object], **columns: Sequence[object]
) -> None:
    """A row for each item of `columns`, all with the values of `common`, which are converted only once."""
    dialect, count = connection.dialect, len(next(iter(columns.values())))

    def converted(name: str, values: Sequence[object]) -> Sequence[object]:
        convert = table.c[name].type.dialect_impl(dialect).bind_processor(dialect)
        return list(map(convert, values)) if convert else values

    varying = [converted(name, values) for name, values in columns.items()]
    shared = [itertools.repeat(converted(name, [value])[0], count) for name, value in common.items()]
    names = [dialect.identifier_preparer.quote(name) for name in (*columns, *common)]
    marks = ", ".join(["?" if dialect.paramstyle == "qmark" else "%s"] * len(names))
    statement = f"INSERT INTO {table.name} ({', '.join(names)}) VALUES ({marks})"  # noqa: S608
    if count:
        connection.exec_driver_sql(statement, list(zip(*varying, *shared, strict=True)))
