import asyncio
import re
import threading
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, nullcontext

from fastapi import FastAPI, Request, Response
from fastapi.concurrency import run_in_threadpool
from fastapi.responses import JSONResponse

from veilface.api import Readiness, Timings
from veilface.errors import Problem
from veilface.runtime.settings import Address
from veilface.runtime.web.app import create_app
from veilface.runtime.web.problems import respond
from veilface_edge import openapi, stages
from veilface_edge.admission import Admission
from veilface_edge.cameras.board import Board
from veilface_edge.cameras.receiver import Receiver, listen
from veilface_edge.forwarding import AuthHttp, relay
from veilface_edge.pipeline import Pipeline
from veilface_edge.routes import cameras, faces, images, kept, pages, videos
from veilface_edge.routes.calls import Reading
from veilface_edge.settings import EdgeSettings
from veilface_edge.tries import Tries
from veilface_edge.vectors import NO_MODEL

_POST_ONLY = re.compile(
    r"/v1/(engines/[^/]+/(identify|verify|import)|people/[^/]+/photos|(images|videos/[^/]+)/(seal|open)|videos/faces|qr)"
)


def build(
    pipeline: Pipeline, auth: AuthHttp, settings: EdgeSettings, stopping: threading.Event | None = None
) -> FastAPI:
    board = Board()
    listener = listen(Address(settings.host, settings.camera_port)) if settings.camera_port else None

    @asynccontextmanager
    async def lifespan(app: FastAPI) -> AsyncIterator[None]:
        forgetting = asyncio.create_task(_keep_forgetting(pipeline.tries))
        async with Receiver(pipeline, board).serving(listener) if listener else nullcontext():
            yield
        forgetting.cancel()
        await auth.close()

    app = create_app(lifespan=lifespan, openapi_url=None, summary="Face authentication, matched under encryption")
    app.state.pipeline, app.state.board, app.state.stopping = pipeline, board, stopping or threading.Event()
    app.state.admission = Admission(settings.max_requests)
    for routes in (faces, kept, images, videos, cameras, pages):
        app.include_router(routes.router)

    @app.get("/readyz", response_model=Readiness, tags=["health"], summary="Whether every service can answer")
    async def readyz() -> Response:
        reply = await auth.get("/readyz")
        await run_in_threadpool(pipeline.require_auth)
        backend = await run_in_threadpool(pipeline.sealer.backend)
        instance = {"Veilface-Instance": settings.instance} if settings.instance else {}
        if not reply.is_success:
            (refusal := relay(reply)).headers.update(instance)
            return refusal
        models = sorted(pipeline.vectoriser.models)
        warnings = Readiness.model_validate_json(reply.content).warnings + ([] if models else [NO_MODEL])
        return JSONResponse(
            Readiness(models=models, crypto_backend=backend, warnings=warnings).model_dump(), headers=instance
        )

    @app.get("/v1/timings", tags=["health"])
    async def timings(call: Reading) -> Timings:
        """Round trips of the latest decisions, by stage."""
        await run_in_threadpool(call.authorise, "admin")
        return stages.recent()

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
