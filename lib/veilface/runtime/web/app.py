"""A FastAPI app whose every error is a problem document, and whose log holds nothing that a caller sent."""

import logging
import time
from collections.abc import Iterable
from importlib.metadata import version
from typing import Annotated, Any

from fastapi import APIRouter, Depends, FastAPI, Header, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.security import HTTPAuthorizationCredentials, HTTPBearer
from starlette.datastructures import Headers, MutableHeaders
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect
from starlette.routing import Route
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from veilface.api import ProblemDocument
from veilface.errors import Problem, internal
from veilface.runtime import logs, metrics
from veilface.runtime.web import pacing, problems

log = logging.getLogger(__name__)

# From edge to auth: why a body was kept back. Auth refuses for that, once it has checked the route and the key.
BODY_FAULT_HEADER = "veilface-body-fault"

# A refused body up to this size is read and dropped, since many clients look for no reply until they have sent it.
_DRAINED_BYTES = 128 << 20

_PROBLEMS: dict[int | str, dict[str, Any]] = {
    status: {"description": "A problem", "model": ProblemDocument} for status in ("4XX", "5XX")
}


async def _bearer(
    credentials: Annotated[HTTPAuthorizationCredentials | None, Depends(HTTPBearer(auto_error=False))],
) -> str:
    if credentials is None:
        raise Problem("unauthorized", "Send an API key as `Authorization: Bearer KEY`.")
    return credentials.credentials


BearerKey = Annotated[str, Depends(_bearer)]
IdempotencyKey = Annotated[str | None, Header(min_length=1, max_length=255)]


def create_router(**options: Any) -> APIRouter:
    return APIRouter(responses=_PROBLEMS, **options)


def create_app(routers: Iterable[APIRouter], **options: Any) -> FastAPI:
    app = FastAPI(
        title="Veilface",
        version=version("veilface"),
        docs_url=None,
        redoc_url=None,
        redirect_slashes=False,
        responses=_PROBLEMS,
        # It would export query strings and exception messages to whatever the environment names.
        telemetry={"auto_configure": False, "tracing": False, "logs": False},
        **options,
    )
    app.add_middleware(_Outermost)

    @app.exception_handler(Problem)
    async def refused(request: Request, error: Problem) -> Response:
        return problems.respond(error)

    @app.exception_handler(RequestValidationError)
    async def invalid(request: Request, error: RequestValidationError) -> Response:
        return problems.respond(problems.invalid(error.errors()))

    @app.exception_handler(ClientDisconnect)
    async def cut_short(request: Request, error: ClientDisconnect) -> Response:
        return problems.respond(Problem("invalid_request", "The request was cut short."))

    @app.exception_handler(HTTPException)
    async def unrouted(request: Request, error: HTTPException) -> Response:
        if error.status_code == 405 and (routes := routes_at(request)):  # Starlette names only the first one's methods.
            return wrong_method(routes)
        refusal = {
            404: Problem("not_found", "There is no such route. See /docs."),
            405: Problem("method_not_allowed", "This route does not take that method. See /docs."),
        }.get(error.status_code, Problem("invalid_request", "The body must be a JSON object."))
        return problems.respond(refusal, error.headers)

    @app.get("/healthz", tags=["health"], summary="Whether the process is alive")
    async def healthz() -> dict[str, str]:
        return {"status": "ok"}

    # As they are, so no option of the app's reaches them. `include_router` would build each one again.
    app.routes.extend(route for router in routers for route in router.routes)
    return app


def routes_at(request: Request) -> list[Route]:
    """Those that take its path, by whatever method."""
    path = request.scope["path"]
    return [route for route in request.app.routes if isinstance(route, Route) and route.path_regex.match(path)]


def wrong_method(routes: Iterable[Route], others: Iterable[str] = ()) -> Response:
    allowed = ", ".join(sorted({*others, *(method for route in routes for method in route.methods or ())}))
    return problems.respond(Problem("method_not_allowed", f"This route takes only {allowed}."), {"Allow": allowed})


class _Outermost:
    """Logs each request by its route's pattern, never its URL, and answers for an unexpected exception."""

    def __init__(self, app: ASGIApp) -> None:
        self._app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            await self._app(scope, receive, send)
            return
        started = time.perf_counter()
        request_id = logs.take_request_id(Headers(scope=scope).get(logs.REQUEST_ID_HEADER))
        status, upload = 0, pacing.Upload(receive)

        async def watch(message: Message) -> None:
            nonlocal status
            if message["type"] == "http.response.start":
                status = message["status"]
                headers = MutableHeaders(scope=message)
                headers["Cache-Control"] = "no-store"
                headers["X-Content-Type-Options"] = "nosniff"
                headers[logs.REQUEST_ID_HEADER] = request_id
                # The server would otherwise go on reading it, to reach the next request.
                if upload.has_stalled or (not upload.has_ended and _may_be_endless(Headers(scope=scope))):
                    headers["Connection"] = "close"
            await pacing.send_in_pieces(send, message)

        try:
            await self._app(scope, upload, watch)
        except Exception:
            log.exception("a request failed")
            if not status:
                await problems.respond(internal())(scope, receive, watch)
        route = getattr(scope.get("route"), "path", "(no route)")
        if route not in ("/healthz", "/readyz"):
            took, method = time.perf_counter() - started, scope["method"] if "route" in scope else "(any)"
            metrics.requests.labels(method, route, status).observe(took)
            log.info("%s %s: %d in %.0f ms", method, route, status, took * 1000)


def _may_be_endless(headers: Headers) -> bool:
    length = headers.get("Content-Length", "")
    return "Transfer-Encoding" in headers or (length.isdecimal() and int(length) > _DRAINED_BYTES)
