"""Limits on a connection outside a request's body, which uvicorn does not have."""

import asyncio
import socket

from uvicorn.protocols.http.httptools_impl import HttpToolsProtocol

MAX_CONNECTIONS = 2048
MAX_HEAD_BYTES = 64 << 10
# To send a request's head, from connecting or from the reply before, however it trickles in. It is longer than
# httpx's 5 s and a proxy's 60, so that it is the caller that closes an idle connection.
IDLE_SECONDS = 75
# To take each piece of a reply.
STALL_SECONDS = 30


class Connection(HttpToolsProtocol):
    _idle: asyncio.TimerHandle | None = None
    _stalled: asyncio.TimerHandle | None = None
    # None while a body is arriving.
    _head_bytes: int | None = 0

    def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
        super().connection_made(transport)
        if hasattr(socket, "TCP_USER_TIMEOUT"):  # For a stream whose reader has gone, and which never fills a buffer.
            patience = socket.IPPROTO_TCP, socket.TCP_USER_TIMEOUT, int(STALL_SECONDS * 1000)
            transport.get_extra_info("socket").setsockopt(*patience)
        self._await_request()
        if len(self.connections) > MAX_CONNECTIONS:  # The longest idle goes, so that idle ones keep no door out.
            idle = {each._idle.when(): each for each in self.connections if isinstance(each, Connection) and each._idle}
            idle[min(idle)]._drop()

    def connection_lost(self, exc: Exception | None) -> None:
        for timer in filter(None, (self._idle, self._stalled)):
            timer.cancel()
        super().connection_lost(exc)

    def data_received(self, data: bytes) -> None:
        if self._head_bytes is not None:
            self._head_bytes += len(data)
        super().data_received(data)
        if (self._head_bytes or 0) > MAX_HEAD_BYTES and not self.transport.is_closing():
            self.send_400_response(f"A request's line and headers may have at most {MAX_HEAD_BYTES >> 10} KB.")

    def on_headers_complete(self) -> None:
        self._head_bytes = None
        self._stop_waiting()
        super().on_headers_complete()

    def on_message_complete(self) -> None:
        self._head_bytes = 0
        super().on_message_complete()

    def on_response_complete(self) -> None:
        if not self.pipeline:
            self._await_request()
        super().on_response_complete()

    def pause_writing(self) -> None:
        self._stalled = self.loop.call_later(STALL_SECONDS, self._drop)
        super().pause_writing()

    def resume_writing(self) -> None:
        if self._stalled:
            self._stalled.cancel()
        super().resume_writing()

    def _await_request(self) -> None:
        self._stop_waiting()
        self._idle = self.loop.call_later(IDLE_SECONDS, self._drop)

    def _stop_waiting(self) -> None:
        if self._idle:
            self._idle.cancel()
        self._idle = None

    def _drop(self) -> None:
        self._stop_waiting()
        self.transport.abort()
