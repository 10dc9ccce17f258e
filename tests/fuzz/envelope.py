"""Coverage-guided fuzzing of the envelope parser and of opening: `make fuzz`.

An input is tried as it is, and as a list of edits to a good envelope. Nothing but CannotOpen may come of it.
"""

import struct
import sys
from contextlib import suppress

import atheris

from tests.fuzz.coverage import instrument
from tests.support.sealing import KeyPair
from veilface.sealing import envelope, hybrid
from veilface.sealing.envelope import CannotOpen, Envelope, Image
from veilface.sealing.schemes import Scheme
from veilface_gpucrypto import lattice

IMAGE = Image.from_file(b"a small image")
SEALED = [(keys, keys.seal(IMAGE, b"")) for keys in map(KeyPair, Scheme)]


def check(keys, data, good):
    try:
        parsed = Envelope.parse(data)
    except CannotOpen:
        return
    assert parsed.header.to_bytes() + parsed.body == data
    with suppress(CannotOpen):
        assert keys.open(data, b"") == IMAGE
        assert data == good


def one_input(data):
    data = data.ljust(2, b"\0")
    keys, good = SEALED[data[0] % len(SEALED)]
    check(keys, data[1:], good)
    # A header of the fuzzer's own, on a body of the length that it would need.
    check(keys, data[1:33] + (good[32:] * 3)[: len(good) - 32 + data[-1] * (1792 if data[0] & 4 else 1)], good)
    edited = bytearray(good)
    for position, value in struct.iter_unpack("<HB", data[1 : 1 + (len(data) - 1) // 3 * 3]):
        edited[position % len(edited)] ^= value
    check(keys, bytes(edited), good)


if __name__ == "__main__":
    for module in (envelope, hybrid, lattice):
        instrument(module, module)
    atheris.Setup(sys.argv, one_input)
    atheris.Fuzz()
