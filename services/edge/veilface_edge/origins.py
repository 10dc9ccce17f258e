"""Letting browser apps on listed origins call the API. The pages, and the cookies that they keep, stay out of reach."""

import re
from collections.abc import Sequence

from starlette.middleware.cors import CORSMiddleware
from starlette.types import ASGIApp, Receive, Scope, Send

from veilface.runtime.logs import REQUEST_ID_HEADER

_ORIGIN = re.compile(r"(https?)://([a-z0-9_-]+(?:\.[a-z0-9_-]+)*|\[[0-9a-f:]+\])(?::([1-9][0-9]{0,4}))?")
_USUAL_PORTS = {"http": "80", "https": "443"}


def parse(listed: object) -> object:
    """Each as a browser writes it, since they are compared as text."""
    return [_one(text) for text in listed.replace(",", " ").split()] if isinstance(listed, str) else listed


def _one(text: str) -> str:
    found = _ORIGIN.fullmatch(text.lower().removesuffix("/"))
    if found is None or int(found[3] or 0) > 65535:
        shown = text.rpartition("@")[2]  # Without any password.
        raise ValueError(
            f"{shown!r} is not an origin. Give each as https://app.example or http://localhost:3000, in ASCII, with no "
            "path, user or wildcard"
        )
    scheme, host, port = found.groups()
    return f"{scheme}://{host}" + ("" if port in (None, _USUAL_PORTS[scheme]) else f":{port}")


class AllowedOrigins:
    def __init__(self, app: ASGIApp, origins: Sequence[str]) -> None:
        self._app = app
        self._shared = CORSMiddleware(
            app,
            allow_origins=origins,
            allow_methods=("GET", "POST", "PUT", "PATCH", "DELETE"),
            allow_headers=("Authorization", "Idempotency-Key", REQUEST_ID_HEADER),
            expose_headers=("Retry-After", "Server-Timing", "WWW-Authenticate", REQUEST_ID_HEADER),
            allow_private_network=True,
        )

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        is_api = scope["type"] == "http" and scope["path"].startswith("/v1/")
        await (self._shared if is_api else self._app)(scope, receive, send)
