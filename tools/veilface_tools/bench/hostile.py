"""Bodies that would take all of a careless server's memory or time."""

import itertools
import struct
import zlib
from collections.abc import Callable, Iterable


def pixel_bomb(side: int = 30_000) -> bytes:
    """A PNG of a few bytes that declares a huge size."""
    chunks = (b"IHDR" + struct.pack(">II5B", side, side, 8, 2, 0, 0, 0), b"IDAT" + zlib.compress(bytes(99)), b"IEND")
    return b"\x89PNG\r\n\x1a\n" + b"".join(
        struct.pack(">I", len(chunk) - 4) + chunk + struct.pack(">I", zlib.crc32(chunk)) for chunk in chunks
    )


def deep_json() -> bytes:
    return b'{"image": ' + b"[" * 10_000 + b"]" * 10_000 + b"}"


BODIES: dict[str, Callable[[], bytes | Iterable[bytes]]] = {
    "30,000 by 30,000 PNG": pixel_bomb,
    "endless body": lambda: itertools.repeat(bytes(1 << 20)),
    "JSON 10,000 deep": deep_json,
    "JSON of 10 million lists": lambda: b'{"image": [' + b"[]," * 10_000_000 + b"0]}",
}
