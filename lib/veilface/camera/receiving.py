"""Edge's end of one connection. Every wait has a limit, and none blocks another connection."""

import asyncio
import math
import time
from collections.abc import AsyncIterator

from veilface.camera.handshake import HELLO_BYTES, PREAMBLE, Answer, Status
from veilface.camera.records import TAKEN_AT, Broken, Channel, Kind

SILENCE_SECONDS = 10
# A frame that was held up on the way must not open a door after its person has gone.
_LATE_SECONDS = 2
_CLOCK_DRIFT = 0.001
_JPEG = b"\xff\xd8\xff"


class Incoming:
    """Its methods raise Broken, EOFError, or an OSError such as TimeoutError."""

    def __init__(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        self._reader, self._writer = reader, writer
        self._channel: Channel | None = None

    async def hello(self) -> Answer:
        async with asyncio.timeout(SILENCE_SECONDS):
            hello = await self._reader.readexactly(len(PREAMBLE))
            if hello == PREAMBLE:
                hello += await self._reader.readexactly(HELLO_BYTES - len(PREAMBLE))
        return Answer(hello)

    def turn_away(self, status: Status) -> None:
        self._writer.write(bytes([status]))

    async def key(self, answer: Answer, binding: bytes) -> str:
        """Only the holder of the camera's secret can get this far."""
        self._writer.write(bytes([Status.OK]) + answer.encapsulation)
        self._channel = answer.finish(binding)
        kind, payload = await self._record()
        if kind is not Kind.KEY:
            raise Broken("The first record is not a key.")
        return payload.decode("ascii", "replace")

    async def frames(self) -> AsyncIterator[bytes]:
        """Each JPEG that came in time, until the camera ends. To start welcomes it."""
        least_lag, before, kind = math.inf, time.monotonic(), Kind.KEY
        while True:
            self._send(Kind.ACK)
            async with asyncio.timeout(SILENCE_SECONDS):
                await self._writer.drain()
            if kind is Kind.END:
                return
            await asyncio.sleep(0)  # A camera that never pauses would otherwise keep the loop to itself.
            kind, payload = await self._record()
            if kind is Kind.END:
                continue
            if kind not in (Kind.FRAME, Kind.PING) or len(payload) < TAKEN_AT.size:
                raise Broken("A record is of a kind that does not belong here.")
            arrived = time.monotonic()
            lag = arrived - TAKEN_AT.unpack_from(payload)[0] / 1000
            least_lag, before = min(lag, least_lag + _CLOCK_DRIFT * (arrived - before)), arrived
            if kind is Kind.FRAME and lag - least_lag < _LATE_SECONDS and payload.startswith(_JPEG, TAKEN_AT.size):
                yield payload[TAKEN_AT.size :]

    def refuse(self, reason: str) -> None:
        self._send(Kind.REFUSAL, reason.encode())

    def say_replaced(self) -> None:
        self._send(Kind.REPLACED)

    def _send(self, kind: Kind, payload: bytes = b"") -> None:
        if self._channel:
            self._writer.write(self._channel.seal(kind, payload))

    async def _record(self) -> tuple[Kind, bytes]:
        if self._channel is None:
            raise Broken("The handshake is not over.")
        async with asyncio.timeout(SILENCE_SECONDS):
            while (record := self._channel.take()) is None:
                if not (data := await self._reader.read(1 << 18)):
                    raise Broken("The connection was cut.")
                self._channel.feed(data)
        return record
