"""Edge's own routes and its camera port. Every other route under /v1 is forwarded to auth."""

import asyncio
import re
import threading
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, nullcontext
from http import HTTPMethod

from fastapi import FastAPI, Request, Response
from fastapi.concurrency import run_in_threadpool
from fastapi.responses import JSONResponse

from veilface.api import Readiness, Timings
from veilface.runtime.settings import Address
from veilface.runtime.web.app import create_app, routes_at, wrong_method
from veilface_edge import openapi
from veilface_edge.allowances import Allowances
from veilface_edge.cameras.board import Board
from veilface_edge.cameras.receiver import Receiver, listen
from veilface_edge.forwarding import AuthHttp, relay
from veilface_edge.origins import AllowedOrigins
from veilface_edge.parts import Parts
from veilface_edge.routes import cameras, duplicates, faces, files, kept, pages, remembering
from veilface_edge.routes.exchange import Admission, Fresh
from veilface_edge.settings import EdgeSettings
from veilface_edge.tries import Tries

# Paths at which edge answers one method, and auth another.
_SHARED = re.compile(r"/v1/(people(/[^/]+/(photos|consents)/[^/]+)?|engines/[^/]+/move)")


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

    app = create_app(
        [routes.router for routes in (faces, kept, duplicates, files, cameras, pages, remembering)],
        lifespan=lifespan,
        openapi_url=None,
        summary="Face authentication, matched under encryption",
    )
    if settings.allowed_origins:  # Outside the rest, so that a browser may read even the reply to a crash.
        app.add_middleware(AllowedOrigins, origins=settings.allowed_origins)
    app.state.parts, app.state.board, app.state.stopping = parts, board, stopping
    app.state.admission, app.state.allowances = Admission(settings.max_requests), Allowances()

    @app.get("/readyz", response_model=Readiness, tags=["health"], summary="Whether every service can answer")
    async def readyz() -> Response:
        response = relay(reply := await auth.get("/readyz"))
        await run_in_threadpool(parts.require_auth)
        backend = await run_in_threadpool(parts.sealer.backend)
        if reply.is_success:
            ready = Readiness(
                models=sorted(parts.vectoriser.models),
                liveness=parts.vectoriser.passive is not None,
                crypto_backend=backend,
                camera_port=settings.camera_port,
                warnings=Readiness.model_validate_json(reply.content).warnings + parts.vectoriser.warnings(),
            )
            response = JSONResponse(ready.model_dump())
        if settings.instance:
            response.headers["Veilface-Instance"] = settings.instance
        return response

    @app.get("/v1/timings", tags=["health"])
    async def timings(exchange: Fresh) -> Timings:
        """Round trips of the latest decisions, by stage."""
        await exchange.authorise("admin")
        return parts.stages.recent()

    @app.get("/openapi.json", include_in_schema=False)
    async def description() -> Response:
        return JSONResponse(openapi.merge(app.openapi(), (await auth.get("/openapi.json")).json()))

    pages.add_to(app)

    @app.api_route("/v1/{rest:path}", methods=[method.value for method in HTTPMethod], include_in_schema=False)
    async def forward(request: Request) -> Response:
        own = [route for route in routes_at(request) if route.endpoint is not forward]
        if own and not _SHARED.fullmatch(request.scope["path"]):
            return wrong_method(own)
        reply = await auth.forward(request)
        return wrong_method(own, reply.headers["Allow"].split(", ")) if reply.status_code == 405 else reply

    return app


async def _keep_forgetting(tries: Tries) -> None:
    while True:
        await asyncio.sleep(5)
        tries.forget_old()
