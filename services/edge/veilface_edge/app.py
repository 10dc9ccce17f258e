"""Edge's own routes and its camera port. Every other route under /v1 is forwarded to auth."""

import asyncio
import re
import threading
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, nullcontext

from fastapi import FastAPI, Request, Response
from fastapi.responses import JSONResponse

from veilface.errors import Problem
from veilface.runtime.settings import Address
from veilface.runtime.web.app import create_app
from veilface.runtime.web.problems import respond
from veilface_edge import openapi
from veilface_edge.admission import Admission
from veilface_edge.cameras.board import Board
from veilface_edge.cameras.receiver import Receiver, listen
from veilface_edge.forwarding import AuthHttp
from veilface_edge.parts import Parts
from veilface_edge.routes import cameras, faces, health, images, kept, pages, videos
from veilface_edge.settings import EdgeSettings
from veilface_edge.tries import Tries

_POST_ONLY = re.compile(
    r"/v1/(engines/[^/]+/(identify|verify|import)|people/[^/]+/photos|(images|videos/[^/]+)/(seal|open)|videos/faces|qr)"
)


def build(parts: Parts, auth: AuthHttp, settings: EdgeSettings, stopping: threading.Event) -> FastAPI:
    board = Board()
    listener = listen(Address(settings.host, settings.camera_port)) if settings.camera_port else None

    @asynccontextmanager
    async def lifespan(app: FastAPI) -> AsyncIterator[None]:
        forgetting = asyncio.create_task(_keep_forgetting(parts.tries))
        async with Receiver(parts, board).serving(listener) if listener else nullcontext():
            yield
        forgetting.cancel()
        await auth.close()

    app = create_app(lifespan=lifespan, openapi_url=None, summary="Face authentication, matched under encryption")
    app.state.parts, app.state.board, app.state.stopping = parts, board, stopping
    app.state.auth_http, app.state.instance = auth, settings.instance
    app.state.admission = Admission(settings.max_requests)
    for routes in (faces, kept, images, videos, cameras, pages, health):
        app.include_router(routes.router)

    @app.get("/openapi.json", include_in_schema=False)
    async def description() -> Response:
        return JSONResponse(openapi.merge(app.openapi(), (await auth.get("/openapi.json")).json()))

    pages.add_to(app)

    @app.api_route("/v1/{rest:path}", methods=["GET", "POST", "PUT", "PATCH", "DELETE"], include_in_schema=False)
    async def forward(request: Request) -> Response:
        if _POST_ONLY.fullmatch(request.url.path):
            return respond(Problem("method_not_allowed", "This route takes only POST."), {"Allow": "POST"})
        return await auth.forward(request)

    return app


async def _keep_forgetting(tries: Tries) -> None:
    while True:
        await asyncio.sleep(5)
        tries.forget_old()
