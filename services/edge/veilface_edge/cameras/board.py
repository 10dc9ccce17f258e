"""The cameras that are connected to this replica, and who is listening to each engine. Only the event loop uses it."""

import asyncio
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from datetime import datetime

from veilface import api
from veilface.runtime.ids import now

_BACKLOG = 64


@dataclass(repr=False)
class Feed:
    """A camera's newest frame. A slow reader misses frames, and holds up no one."""

    camera_id: str
    engine_id: str
    since: datetime = field(default_factory=now)
    count: int = 0
    frame: bytes = b""
    has_ended: bool = False
    _changed: asyncio.Event = field(default_factory=asyncio.Event)

    def put(self, frame: bytes) -> None:
        self.frame, self.count = frame, self.count + 1
        self._wake()

    def end(self) -> None:
        self.has_ended = True
        self._wake()

    async def after(self, count: int, seconds: float) -> bool:
        """Whether there is a later frame than that, by then."""
        if self.count == count and not self.has_ended:
            with suppress(TimeoutError):
                await asyncio.wait_for(self._changed.wait(), seconds)
        return self.count > count

    def _wake(self) -> None:
        self._changed.set()
        self._changed = asyncio.Event()


class Board:
    def __init__(self) -> None:
        self.feeds: dict[str, Feed] = {}
        self._listeners: dict[str, set[asyncio.Queue[api.CameraDecision]]] = defaultdict(set)

    @contextmanager
    def showing(self, camera_id: str, engine_id: str) -> Iterator[Feed]:
        """A camera's new connection ends its old one."""
        if old := self.feeds.get(camera_id):
            old.end()
        self.feeds[camera_id] = feed = Feed(camera_id, engine_id)
        try:
            yield feed
        finally:
            feed.end()
            if self.feeds.get(camera_id) is feed:
                del self.feeds[camera_id]

    @contextmanager
    def listening(self, engine_id: str) -> Iterator[asyncio.Queue[api.CameraDecision]]:
        queue: asyncio.Queue[api.CameraDecision] = asyncio.Queue(_BACKLOG)
        self._listeners[engine_id].add(queue)
        try:
            yield queue
        finally:
            self._listeners[engine_id].remove(queue)

    def announce(self, feed: Feed, decision: api.Decision) -> None:
        event = api.CameraDecision(**dict(decision) | {"at": now()}, camera=feed.camera_id)
        for queue in self._listeners[feed.engine_id]:
            if queue.full():
                queue.get_nowait()
            queue.put_nowait(event)
