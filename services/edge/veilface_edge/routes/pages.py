"""The pages for people: static files that call the public API."""

from functools import partial
from importlib.resources import files
from pathlib import Path

import segno
from fastapi import FastAPI, Request, Response
from fastapi.concurrency import run_in_threadpool
from fastapi.responses import FileResponse, RedirectResponse
from fastapi.staticfiles import StaticFiles
from starlette.exceptions import HTTPException
from starlette.types import Scope

from veilface import api
from veilface.errors import Problem
from veilface.runtime.web.app import create_router
from veilface_edge.intake.body import parse_json, validate
from veilface_edge.openapi import json_body
from veilface_edge.routes.exchange import Fresh

router = create_router()

_FOLDER = Path(__file__).parents[1] / "pages"
_POLICY = (
    "default-src 'none'; script-src 'self'; style-src 'self'; connect-src 'self'; "
    "base-uri 'none'; form-action 'none'; frame-ancestors 'none'; "
)
# With no Trusted Types policy, the browser refuses to make markup or script of any string.
_OURS = _POLICY + "img-src 'self' blob:; require-trusted-types-for 'script'; trusted-types 'none'"
# Swagger UI renders Markdown, and has its icons in its style sheet.
_SWAGGER = _POLICY + "img-src 'self' data:"
_HEADERS = {
    "Referrer-Policy": "no-referrer",
    "Cross-Origin-Opener-Policy": "same-origin",
    "Permissions-Policy": "camera=(self), microphone=(), geolocation=()",
}


class _Assets(StaticFiles):
    async def get_response(self, path: str, scope: Scope) -> Response:
        if path.endswith(".html"):  # A page is served only with its policy.
            raise HTTPException(404)
        return await super().get_response(path, scope)


def add_to(app: FastAPI) -> None:
    for name in ("console", "enrol", "kiosk", "docs"):
        app.add_route(f"/{name}", partial(_page, name), include_in_schema=False)
        app.add_route(f"/{name}/", partial(_redirect, f"../{name}"), include_in_schema=False)
    for path, name in (("/", "console"), ("/enroll", "enrol")):
        app.add_route(path, partial(_redirect, name), include_in_schema=False)
    app.mount("/pages", _Assets(directory=_FOLDER))
    app.mount("/swagger", _Assets(directory=str(files("fastapi_offline") / "static")))


@router.post("/v1/qr", tags=["keys"], openapi_extra=json_body(api.QrRequest))
async def draw_qr(exchange: Fresh) -> api.QrCode:
    """A QR code, such as of an invitation's address. Nothing is stored."""
    await exchange.authorise("desk")
    asked = validate(api.QrRequest, parse_json(await exchange.body(16 << 10), "The body"))
    try:
        code = await run_in_threadpool(segno.make_qr, asked.text, error="m")
    except segno.DataOverflowError:
        raise Problem("invalid_request", "That text is too long for a QR code.") from None
    return api.QrCode(rows=["".join(map(str, row)) for row in code.matrix_iter()])


async def _page(name: str, request: Request) -> Response:
    policy = {"Content-Security-Policy": _SWAGGER if name == "docs" else _OURS}
    return FileResponse(_FOLDER / name / "index.html", headers=_HEADERS | policy)


async def _redirect(name: str, request: Request) -> Response:
    return RedirectResponse(name)
