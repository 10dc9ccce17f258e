"""Coverage-guided fuzzing of the camera protocol's parsers: `make fuzz`.

An input is tried as a stream, as edits to a good stream, as a handshake, and as what a camera with the right key
might seal. Nothing but Broken may come of it, and no record that was not sent.
"""

import asyncio
import struct
import sys
from contextlib import suppress

import atheris

from tests.fuzz.coverage import instrument
from veilface.camera import handshake, receiving, records
from veilface.camera.records import Broken, Channel, Kind

UP, DOWN = bytes(16), bytes(range(16))
SENT = [(Kind.KEY, b"key"), (Kind.FRAME, bytes(600)), (Kind.PING, bytes(8)), (Kind.END, b"")]
GOOD = (lambda camera: b"".join(camera.seal(*record) for record in SENT))(Channel(UP, DOWN))
HELLO = handshake.Greeting(handshake.CameraKey.generate("0" * 32)).hello
LOOP = asyncio.new_event_loop()


def parsed(stream, piece):
    edge, got = Channel(DOWN, UP), []
    with suppress(Broken):
        for start in range(0, len(stream), piece):
            edge.feed(stream[start : start + piece])
            while record := edge.take():
                got.append(record)
    return got


def edited(good, data):
    result = bytearray(good)
    for position, value in struct.iter_unpack("<HB", data[: len(data) // 3 * 3]):
        result[position % len(result)] ^= value
    return bytes(result)


class Discard:
    write = staticmethod(len)

    async def drain(self):
        pass


async def receive(parts):
    camera, reader = Channel(UP, DOWN), asyncio.StreamReader()
    reader.feed_data(b"".join(camera.seal(part[0], part[1:]) for part in parts))
    reader.feed_eof()
    incoming = receiving.Incoming(reader, Discard())
    incoming._channel = Channel(DOWN, UP)
    with suppress(Broken):
        async for frame in incoming.frames():
            assert frame in [part[9:] for part in parts if part[0] == Kind.FRAME]


def one_input(data):
    mode, piece, data = *data.ljust(2, b"\0")[:2], data[2:]
    if mode == 0:
        with suppress(Broken):
            assert handshake.Answer(edited(HELLO, data)[: len(HELLO) - piece % 2]).encapsulation
    elif mode % 2:
        LOOP.run_until_complete(receive([part for part in data.split(b"|") if part]))
    else:
        assert parsed(data, piece + 1) == []
        stream = edited(GOOD, data)
        got = parsed(stream, piece + 1)
        assert got == SENT[: len(got)]
        assert (got == SENT) == (stream == GOOD)


if __name__ == "__main__":
    for module in (handshake, receiving, records):
        instrument(module, module)
    atheris.Setup(sys.argv, one_input)
    atheris.Fuzz()
