"""Logging that cannot repeat what a request carried."""

import logging
import sys
import time
import traceback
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


def configure(service: str) -> None:
    formatter = WithoutMessages(f"%(asctime)sZ %(levelname)s {service} %(message)s", "%Y-%m-%dT%H:%M:%S")
    formatter.converter = time.gmtime
    handler = logging.StreamHandler(sys.stderr)
    handler.setFormatter(formatter)
    logging.basicConfig(level=logging.INFO, handlers=[handler], force=True)
    for name, level in _QUIET.items():
        logging.getLogger(name).setLevel(level)
