"""A JPEG that has lost its end marker, as some cameras and uploaders leave it, told from one that has lost pixels."""

import hashlib
import re

END = b"\xff\xd9"
# More than the blocks that are coded together can take, or both would run out, and then be alike.
_UNIT_BYTES = 4096
_PROGRESSIVE = b"\xff\xc2"
_SCAN = re.compile(rb"\xff\xda\0[\x08\x0a\x0c\x0e]([\1-\4])")


def endings(data: bytes) -> list[bytes]:
    """The file, carried on in two ways. They give the same pixels if the decoder needed none of what was added.

    Raises EOFError if a whole scan is missing. Each has the next restart marker, or the decoder would skip to the end.
    """
    # A file that was given its length first is left with zeros where the rest should be.
    kept = data[: len(data.rstrip(b"\0")) + 2].removesuffix(END).removesuffix(b"\xff")
    if _lacks_a_scan(kept):
        raise EOFError
    noises = (hashlib.shake_128(seed).digest(_UNIT_BYTES).replace(b"\xff", b"") for seed in (b"1", b"2"))
    last = max(range(7, -1, -1), key=lambda number: kept.rfind(_restart(number), kept.rfind(b"\xff\xda")))
    return [kept + noise + _restart(last + 1) + noise + END for noise in noises]


def _restart(number: int) -> bytes:
    return bytes([0xFF, 0xD0 + number % 8])


def _lacks_a_scan(data: bytes) -> bool:
    """A progressive file ends when every coefficient of every component has had its last bit."""
    if (frame := data.rfind(_PROGRESSIVE)) < data.rfind(b"\xff\xc0") or frame < 0:
        return False
    finished = 0
    for scan in _SCAN.finditer(data, frame):
        first, last, bits = data[scan.end() + 2 * scan[1][0] :][:3]
        finished += scan[1][0] * (last - first + 1) * (bits & 15 == 0)
    return finished < 64 * data[frame + 9]
