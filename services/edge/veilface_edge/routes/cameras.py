"""What comes of cameras' streams. A stream's key is checked again as it goes, and it ends if that fails."""

import asyncio
import time
from collections.abc import AsyncIterator
from contextlib import suppress

from fastapi import Response
from fastapi.concurrency import run_in_threadpool
from fastapi.responses import StreamingResponse

from veilface import api
from veilface.errors import Problem
from veilface.runtime.ids import now
from veilface.runtime.web.app import create_router
from veilface_edge.cameras.board import Board
from veilface_edge.openapi import BINARY, binary_reply
from veilface_edge.routes.exchange import Exchange, Fresh

router = create_router(prefix="/v1/engines/{engine_id}", tags=["cameras"])

_CHECK_SECONDS = 1
# A door must not open for someone who was there before its controller stalled.
_STALE_SECONDS = 5
_UNBUFFERED = {"X-Accel-Buffering": "no"}
_MOTION_JPEG = "multipart/x-mixed-replace; boundary=frame"
_FRAME = b"--frame\r\nContent-Type: image/jpeg\r\nContent-Length: %d\r\n\r\n%b\r\n"


@router.get("/cameras")
async def connected_cameras(engine_id: str, exchange: Fresh) -> api.Page[api.ConnectedCamera]:
    """Those that are streaming to this replica of edge."""
    await exchange.authorise("verify", [engine_id])
    feeds = [feed for feed in _board(exchange).feeds.values() if feed.engine_id == engine_id]
    items = [api.ConnectedCamera(id=feed.camera_id, since=feed.since, frames=feed.count) for feed in feeds]
    return api.Page[api.ConnectedCamera](items=items, next_cursor=None)


@router.get("/decisions", response_class=Response, responses=binary_reply("text/event-stream"))
async def follow_decisions(engine_id: str, exchange: Fresh) -> Response:
    """Server-sent events: a decision for each visit to one of the engine's cameras. None is sent again later."""
    await exchange.authorise("identify", [engine_id])
    await exchange.begin_stream()

    async def events() -> AsyncIterator[str]:
        with _board(exchange).listening(engine_id) as queue, suppress(Problem):
            yield "retry: 1000\n\n"
            while not exchange.request.app.state.stopping.is_set():
                decision = None
                with suppress(TimeoutError):
                    decision = await asyncio.wait_for(queue.get(), _CHECK_SECONDS)
                await run_in_threadpool(exchange.call.authorise_again)
                if decision and (now() - decision.at).total_seconds() < _STALE_SECONDS:
                    yield f"event: decision\nid: {decision.id}\ndata: {decision.model_dump_json()}\n\n"
                else:
                    yield ":\n\n"

    return StreamingResponse(events(), headers=_UNBUFFERED, media_type="text/event-stream")


@router.get("/cameras/{camera_id}/live", response_class=Response, responses=binary_reply(_MOTION_JPEG))
async def live_view(engine_id: str, camera_id: str, exchange: Fresh) -> Response:
    """The camera's frames as Motion JPEG, until it disconnects. It takes the `photos` scope, and is audited.

    Safari cannot `fetch` that type, so `Accept: application/octet-stream` gets the same bytes under that one.
    """
    await exchange.authorise("photos", [engine_id])
    feed = _board(exchange).feeds.get(camera_id)
    if feed is None or feed.engine_id != engine_id:
        raise Problem("not_found", "That camera is not connected. `veilface camera send` connects it.")
    await exchange.begin_stream()
    await run_in_threadpool(exchange.call.note_file_use, "camera.viewed", 1, camera_id)

    async def frames() -> AsyncIterator[bytes]:
        seen, checked_at = 0, time.monotonic()
        with suppress(Problem):
            while not (feed.has_ended or exchange.request.app.state.stopping.is_set()):
                if time.monotonic() - checked_at > _CHECK_SECONDS:
                    await run_in_threadpool(exchange.call.authorise_again)
                    checked_at = time.monotonic()
                if await feed.after(seen, _CHECK_SECONDS):
                    seen = feed.count
                    yield _FRAME % (len(feed.frame), feed.frame)

    media_type = BINARY if exchange.request.headers.get("Accept") == BINARY else _MOTION_JPEG
    return StreamingResponse(frames(), headers=_UNBUFFERED, media_type=media_type)


def _board(exchange: Exchange) -> Board:
    board: Board = exchange.request.app.state.board
    return board
