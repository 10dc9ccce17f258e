"""A limit on each statement, kept at both ends: PostgreSQL works on after its client has gone, and may be frozen."""

import math
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any

import psycopg

_IDLE_MS = 10_000
_MOST_MS = 2**31 - 1
# For the server's own refusal to arrive, which leaves the connection fit for use.
_GRACE_SECONDS = 0.5

_patient = ContextVar("patient", default=False)


@contextmanager
def patience() -> Iterator[None]:
    """For the few statements that touch a whole gallery."""
    token = _patient.set(True)
    try:
        yield
    finally:
        _patient.reset(token)


def server_limits(seconds: float | None, *, writing: bool) -> list[str]:
    """Set for each transaction: a pooler refuses them at connection, and would pass a session's on to others."""
    limits = {
        "statement_timeout": seconds and math.ceil(min(seconds * 1000, _MOST_MS)),
        "idle_in_transaction_session_timeout": writing and _IDLE_MS,  # A frozen replica must not keep its locks.
    }
    return [] if _patient.get() else [f"SET LOCAL {name} = {limit}" for name, limit in limits.items() if limit]


def bounded(seconds: float | None) -> type[psycopg.Connection[Any]]:
    longest = seconds and seconds + _GRACE_SECONDS

    class Bounded(psycopg.Connection[Any]):
        def wait(self, gen: Any, interval: float = 0.1, timeout: float | None = None) -> Any:
            try:
                return super().wait(gen, interval, timeout or (None if _patient.get() else longest))
            except psycopg.errors._WaitTimeout:
                self.pgconn.finish()
                raise psycopg.OperationalError("no answer in time") from None

    return Bounded
