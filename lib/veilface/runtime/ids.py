import re
import time
from datetime import UTC, datetime

from uuid_utils import uuid7

ID = r"[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}"
_ID = re.compile(ID)


def new_id() -> str:
    """A version 7 UUID. Time comes first, so lists are in order of creation and indexes grow at one end."""
    # Given a time, it draws all 74 other bits anew. Left to itself it counts, and neighbours differ in only 32.
    return str(uuid7(nanoseconds=time.time_ns()))


def is_id(text: str) -> bool:
    """Check a caller's id before a query: PostgreSQL answers a malformed one with an error."""
    return _ID.fullmatch(text) is not None


def now() -> datetime:
    return datetime.now(UTC)
