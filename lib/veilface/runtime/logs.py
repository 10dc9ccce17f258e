"""Logging, as lines of JSON, that cannot repeat what a request carried."""

import json
import logging
import os
import re
import traceback
from contextvars import ContextVar
from datetime import UTC, datetime
from types import TracebackType

from veilface.errors import Explained

# These log URLs, body fragments or migration chatter at their default level.
_QUIET = {
    "alembic": logging.WARNING,
    "httpcore": logging.WARNING,
    "httpx": logging.WARNING,
    "python_multipart": logging.CRITICAL,
    "PIL": logging.CRITICAL,
    "uvicorn": logging.WARNING,
}

REQUEST_ID_HEADER = "x-request-id"
request_id: ContextVar[str] = ContextVar("request_id", default="")

_ExcInfo = tuple[type[BaseException], BaseException, TracebackType | None] | tuple[None, None, None]


class WithoutMessages(logging.Formatter):
    """Prints an exception's type and frames. Libraries quote their input in the message, so that is left out."""

    def formatException(self, ei: _ExcInfo) -> str:  # noqa: N802
        lines: list[str] = []
        seen: set[int] = set()
        error = ei[1]
        while error is not None and id(error) not in seen:
            seen.add(id(error))
            name = f"{type(error).__module__}.{type(error).__qualname__}"
            lines.append(f"{name}: {error}\n" if isinstance(error, Explained) else f"{name}\n")
            lines += traceback.format_tb(error.__traceback__)
            error = error.__cause__ or error.__context__
        return "".join(lines).rstrip()


class JsonLines(WithoutMessages):
    def __init__(self, service: str) -> None:
        super().__init__()
        self._service = service

    def format(self, record: logging.LogRecord) -> str:
        line = {
            "time": datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds"),
            "level": record.levelname.lower(),
            "service": self._service,
            "request_id": request_id.get(),
            "message": record.getMessage(),
            "exception": record.exc_info and self.formatException(record.exc_info),
        }
        return json.dumps({name: value for name, value in line.items() if value})


def take_request_id(offered: str | None) -> str:
    """A caller's own is kept only if it is a UUID or hexadecimal, so that it cannot put a name in the log."""
    chosen = offered if offered and re.fullmatch("[0-9a-fA-F-]{16,64}", offered) else os.urandom(8).hex()
    request_id.set(chosen)
    return chosen


def configure(service: str, handler: logging.Handler) -> None:
    handler.setFormatter(JsonLines(service))
    logging.root.addHandler(handler)
    logging.root.setLevel(logging.INFO)
    for name, level in _QUIET.items():
        logging.getLogger(name).setLevel(level)
