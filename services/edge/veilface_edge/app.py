from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from fastapi import FastAPI, Request, Response
from fastapi.openapi.docs import get_swagger_ui_html
from fastapi.responses import JSONResponse, RedirectResponse

from veilface.api import Readiness
from veilface.web.app import create_app
from veilface_edge import openapi, routes
from veilface_edge.forwarding import AuthHttp, relay
from veilface_edge.pipeline import Pipeline
from veilface_edge.vectors import NO_MODEL


def build(pipeline: Pipeline, auth: AuthHttp) -> FastAPI:
    @asynccontextmanager
    async def lifespan(app: FastAPI) -> AsyncIterator[None]:
        yield
        await auth.close()

    app = create_app(lifespan=lifespan, openapi_url=None, summary="Face authentication, matched under encryption")
    app.state.pipeline = pipeline
    app.include_router(routes.router)

    @app.get("/readyz", response_model=Readiness, tags=["health"], summary="Whether every service can answer")
    async def readyz() -> Response:
        reply = await auth.get("/readyz")
        if not reply.is_success:
            return relay(reply)
        models = sorted(pipeline.vectoriser.models)
        warnings = Readiness.model_validate_json(reply.content).warnings + ([] if models else [NO_MODEL])
        return JSONResponse(Readiness(models=models, warnings=warnings).model_dump())

    @app.get("/openapi.json", include_in_schema=False)
    async def description() -> Response:
        return JSONResponse(openapi.merge(app.openapi(), (await auth.get("/openapi.json")).json()))

    @app.get("/docs", include_in_schema=False)
    async def docs() -> Response:
        return get_swagger_ui_html(openapi_url="openapi.json", title="Veilface")

    @app.get("/", include_in_schema=False)
    async def home() -> Response:
        return RedirectResponse("docs")

    @app.api_route("/v1/{rest:path}", methods=["GET", "POST", "PUT", "PATCH", "DELETE"], include_in_schema=False)
    async def forward(request: Request) -> Response:
        return await auth.forward(request)

    return app
