"""The camera port. Each connection is read at full speed, while a thread looks at whichever frame is the newest."""

import asyncio
import logging
import math
import socket
import time
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager, closing, suppress
from functools import partial
from typing import TypeVar

from anyio import CapacityLimiter, to_thread
from prometheus_client import Counter

from veilface.api import Decision
from veilface.camera.handshake import CameraKey, Status
from veilface.camera.receiving import Incoming
from veilface.camera.records import Broken, Replaced
from veilface.errors import Explained, Problem
from veilface.runtime.cores import cores
from veilface.runtime.settings import Address
from veilface_edge.call import Call
from veilface_edge.cameras.board import Board, Feed
from veilface_edge.cameras.watcher import Watcher
from veilface_edge.parts import QUICK_SECONDS, Parts
from veilface_rpc.v1 import auth_pb2 as pb

T = TypeVar("T")
log = logging.getLogger(__name__)

_CHECK_SECONDS = 1
_LOOK_SECONDS = 0.1
# Past this many connections that have shown no key, the oldest goes, so that idle ones cannot keep a camera out.
_MAX_STRANGERS = 128

_frames = Counter("veilface_camera_frames", "Frames from cameras", ["fate"])
_endings = Counter("veilface_camera_connections", "Connections to the camera port that have ended", ["ending"])


def listen(address: Address) -> socket.socket:
    try:
        return socket.create_server(
            (address.host, address.port), family=socket.AF_INET6 if ":" in address.host else socket.AF_INET
        )
    except OSError as error:
        raise Explained(f"Cannot listen for cameras on {address}: {error.strerror}.") from None


class Receiver:
    def __init__(self, parts: Parts, board: Board) -> None:
        self._parts, self._board = parts, board
        self._strangers: dict[asyncio.StreamWriter, None] = {}
        # Threads of their own, so that neither takes the REST API's. Looking leaves half of the cores to it.
        self._asking, self._looking = CapacityLimiter(8), CapacityLimiter(max(1, cores() // 2))

    @asynccontextmanager
    async def serving(self, listener: socket.socket) -> AsyncIterator[None]:
        with closing(await asyncio.start_server(self._serve, sock=listener)):
            yield

    async def _serve(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        incoming, ending = Incoming(reader, writer), "ended"
        if len(self._strangers) >= _MAX_STRANGERS:
            self._strangers.pop(oldest := next(iter(self._strangers)))
            oldest.close()
        self._strangers[writer] = None
        try:
            if admitted := await self._admit(incoming):
                self._strangers.pop(writer, None)
                await self._run(incoming, *admitted)
            else:
                ending = "refused"
        except Problem as problem:
            ending = "refused"
            if problem.code != "unavailable":
                incoming.refuse("This camera was revoked." if problem.code == "unauthorized" else problem.detail)
                await _drain(reader)
            log.warning("a camera was refused: %s", problem.detail)
        except Replaced:
            ending = "replaced"
            incoming.say_replaced()
            await _drain(reader)
        except (Broken, EOFError, OSError) as error:
            ending = "broken"
            if writer not in self._strangers:
                log.warning("a camera's connection was dropped: %s", error if isinstance(error, Broken) else "silence")
        except asyncio.CancelledError:
            ending = "stopped"
        finally:
            self._strangers.pop(writer, None)
            writer.close()
        _endings.labels(ending).inc()

    async def _admit(self, incoming: Incoming) -> tuple[str, str, Watcher] | None:
        answer = await incoming.hello()
        call = Call(self._parts, pb.Caller())
        request = pb.AdmitCameraRequest(camera_id=answer.camera_id, transcript_hash=answer.transcript_hash)
        try:
            admitted = await self._on_thread(lambda: call.ask(call.auth.AdmitCamera, request, "admit", QUICK_SECONDS))
        except Problem as problem:
            incoming.turn_away(Status.UNKNOWN if problem.code == "not_found" else Status.UNAVAILABLE)
            return None
        key = await incoming.key(answer, admitted.binding)
        if not key.startswith(CameraKey.prefix(answer.camera_id)):
            raise Problem("forbidden", "The key is another camera's.")
        watcher = await self._on_thread(partial(Watcher, self._parts, key, admitted.engine_id))
        return answer.camera_id, admitted.engine_id, watcher

    async def _run(self, incoming: Incoming, camera_id: str, engine_id: str, watcher: Watcher) -> None:
        log.info("camera %s has connected", camera_id)
        with self._board.showing(camera_id, engine_id) as feed:
            watching = asyncio.create_task(self._watch(feed, watcher))
            ends = [asyncio.create_task(_read(incoming, feed)), asyncio.create_task(self._guard(feed, watcher))]
            try:
                done, _ = await asyncio.wait([watching, *ends], return_when=asyncio.FIRST_COMPLETED)
                for task in done:
                    task.result()
                if self._board.feeds.get(camera_id) is not feed:
                    raise Replaced
            finally:
                feed.end()
                for task in ends:
                    task.cancel()
                await asyncio.gather(watching, *ends, return_exceptions=True)

    async def _guard(self, feed: Feed, watcher: Watcher) -> None:
        while not feed.has_ended:
            await asyncio.sleep(_CHECK_SECONDS)
            try:
                await self._on_thread(watcher.check)
            except Problem as problem:
                if problem.code != "unavailable":  # Meanwhile there is no decision either.
                    raise

    async def _watch(self, feed: Feed, watcher: Watcher) -> None:
        loop, seen = asyncio.get_running_loop(), 0

        def announce(decision: Decision) -> None:
            loop.call_soon_threadsafe(self._board.announce, feed, decision)

        def look() -> None:
            """The frame is chosen only once there is a thread for it."""
            nonlocal seen
            frame, seen = feed.frame if feed.count > seen else None, feed.count
            _frames.labels("examined").inc(frame is not None)
            watcher.look(frame, time.monotonic(), announce)

        while await feed.after(seen, _CHECK_SECONDS) or not feed.has_ended:
            again_at = time.monotonic() + _LOOK_SECONDS
            try:
                await to_thread.run_sync(look, limiter=self._looking)
            except Problem as problem:
                log.warning("camera %s got no decision: %s", feed.camera_id, problem.detail)
                again_at += _CHECK_SECONDS
            await asyncio.sleep(again_at - time.monotonic())
        with suppress(Problem):  # The camera was revoked, or there is no one to ask.
            await self._on_thread(partial(watcher.look, None, math.inf, announce))

    async def _on_thread(self, work: Callable[[], T]) -> T:
        return await to_thread.run_sync(work, limiter=self._asking, abandon_on_cancel=True)


async def _read(incoming: Incoming, feed: Feed) -> None:
    async for frame in incoming.frames():
        _frames.labels("received").inc()
        feed.put(frame)


async def _drain(reader: asyncio.StreamReader) -> None:
    """To close with frames unread would reset the connection, and the camera would lose the reason."""
    with suppress(OSError):
        async with asyncio.timeout(3):
            while await reader.read(1 << 16):
                pass
