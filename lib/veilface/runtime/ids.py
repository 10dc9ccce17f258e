import os
import re
import time
import uuid
from datetime import UTC, datetime

ID = r"[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}"
_ID = re.compile(ID)


def new_id() -> str:
    """A version 7 UUID. Time comes first, so lists are in order of creation and indexes grow at one end."""
    raw = bytearray((time.time_ns() // 10**6).to_bytes(6) + os.urandom(10))
    raw[6] = raw[6] & 0x0F | 0x70
    raw[8] = raw[8] & 0x3F | 0x80
    return str(uuid.UUID(bytes=bytes(raw)))


def is_id(text: str) -> bool:
    """Check a caller's id before a query: PostgreSQL answers a malformed one with an error."""
    return _ID.fullmatch(text) is not None


def now() -> datetime:
    return datetime.now(UTC)
