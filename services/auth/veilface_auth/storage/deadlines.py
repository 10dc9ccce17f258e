"""A limit on how long to wait for PostgreSQL. Its own time-outs are no help when it is the server that is frozen."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any

import psycopg

_patient = ContextVar("patient", default=False)
is_patient = _patient.get


@contextmanager
def patience() -> Iterator[None]:
    """For the few statements that touch a whole gallery."""
    token = _patient.set(True)
    try:
        yield
    finally:
        _patient.reset(token)


def bounded(seconds: float | None) -> type[psycopg.Connection[Any]]:
    class Bounded(psycopg.Connection[Any]):
        def wait(self, gen: Any, interval: float = 0.1, timeout: float | None = None) -> Any:
            try:
                return super().wait(gen, interval, timeout or (None if is_patient() else seconds))
            except psycopg.errors._WaitTimeout:
                self.pgconn.finish()
                raise psycopg.OperationalError("no answer in time") from None

    return Bounded
