"""Several items in one body, each after its length in four bytes, little-endian."""

from collections.abc import Iterable

from veilface.errors import Problem

MAX_FRAMES, MAX_REGIONS, MAX_LABEL_BYTES = 16, 256, 128


def pack(items: Iterable[bytes]) -> bytes:
    return b"".join(part for item in items for part in (len(item).to_bytes(4, "little"), item))


def unpack(body: bytes, most: int) -> list[bytes]:
    items: list[bytes] = []
    end = 0
    while end < len(body) and len(items) < most:
        start, end = end + 4, end + 4 + int.from_bytes(body[end : end + 4], "little")
        items.append(body[start:end])
    if not items or end != len(body):
        raise Problem("invalid_request", f"The body must be 1 to {most} items, each after its length in four bytes.")
    return items
