"""A body must keep arriving, and a reply leaves no faster than its caller takes it."""

import asyncio
import time

from starlette.types import Message, Receive, Send

from veilface.errors import Problem

SILENCE_SECONDS = 15
# Past its first seconds, a body must average this much.
_BYTES_A_SECOND = 16 << 10
_LONGEST_SECONDS = 300
_PIECE_BYTES = 256 << 10


class Upload:
    """Only the time spent waiting for the caller counts."""

    def __init__(self, receive: Receive) -> None:
        self._receive = receive
        self._waited = self._bytes = 0.0
        self.has_ended = self.has_stalled = False

    async def __call__(self) -> Message:
        if self.has_ended:  # What is awaited now is a stream's reader hanging up.
            return await self._receive()
        earned = min(SILENCE_SECONDS + self._bytes / _BYTES_A_SECOND, _LONGEST_SECONDS)
        started = time.monotonic()
        try:
            async with asyncio.timeout(min(earned - self._waited, SILENCE_SECONDS)):
                message = await self._receive()
        except TimeoutError:
            self.has_stalled = True
            detail = "The body stopped arriving, or came too slowly. Try a better connection, or a smaller photo."
            raise Problem("invalid_request", detail, "too_slow") from None
        self._waited += time.monotonic() - started
        self._bytes += len(message.get("body", b""))
        self.has_ended = not message.get("more_body", False)
        return message


async def send_in_pieces(send: Send, message: Message) -> None:
    """The server would copy a whole reply to its buffer, and the request would seem to be over while that is held."""
    body = message.get("body", b"")
    *earlier, last = range(0, len(body) or 1, _PIECE_BYTES)
    for start in earlier:
        await send({**message, "body": body[start : start + _PIECE_BYTES], "more_body": True})
    await send({**message, "body": body[last:]} if earlier else message)
