"""The routes without a face are auth's. Edge passes them on, so that each is declared once."""

import json

import httpx
from fastapi import Request, Response

from veilface.errors import Problem
from veilface.runtime.logs import REQUEST_ID_HEADER, request_id
from veilface.runtime.rpc.channel import unreachable
from veilface.runtime.tls import Identity
from veilface.runtime.web.app import BODY_FAULT_HEADER
from veilface_edge.intake.body import MAX_JSON_BYTES, parse_json, read_body
from veilface_edge.intake.submission import STEP_FIELDS

_REQUEST_HEADERS = (b"authorization", b"idempotency-key")
_FACE_FIELDS = {"image", "images", "embedding", "people", *STEP_FIELDS}
_REPLY_HEADERS = ("Allow", "Content-Type", "Retry-After", "WWW-Authenticate")


class AuthHttp:
    def __init__(self, address: str, identity: Identity) -> None:
        self._address = httpx.URL(f"https://{address}")
        self._client = httpx.AsyncClient(
            verify=identity.client_context(), timeout=httpx.Timeout(25, connect=5), trust_env=False
        )

    async def close(self) -> None:
        await self._client.aclose()

    async def get(self, path: str) -> httpx.Response:
        return await self._send("GET", path.encode(), [], b"")

    async def forward(self, request: Request) -> Response:
        target = request.scope["raw_path"] + (b"?" + query if (query := request.scope["query_string"]) else b"")
        headers = [(name, value) for name, value in request.headers.raw if name in _REQUEST_HEADERS]
        headers += [(b"content-type", b"application/json"), (REQUEST_ID_HEADER.encode(), request_id.get().encode())]
        sent = await read_body(request, MAX_JSON_BYTES)
        try:
            body = _without_faces(sent) if sent.strip() else b""
        except Problem as problem:
            body = b""
            headers.append((BODY_FAULT_HEADER.encode(), problem.detail.encode("ascii", "replace")))
        return relay(await self._send(request.method, target, headers, body))

    async def _send(
        self, method: str, target: bytes, headers: list[tuple[bytes, bytes]], body: bytes
    ) -> httpx.Response:
        try:
            url = self._address.copy_with(raw_path=target)
            # The peer must hold auth's certificate, whatever its address.
            extensions = {"sni_hostname": "auth"}
            return await self._client.request(method, url, headers=headers, content=body, extensions=extensions)
        except (httpx.InvalidURL, httpx.LocalProtocolError, UnicodeError):
            raise Problem("invalid_request", "The URL or a header holds characters that need encoding.") from None
        except (httpx.TransportError, OSError):
            raise unreachable("auth") from None


def relay(reply: httpx.Response) -> Response:
    headers = {name: reply.headers[name] for name in _REPLY_HEADERS if name in reply.headers}
    return Response(reply.content, reply.status_code, headers)


def _without_faces(body: bytes) -> bytes:
    """A face sent to a mistyped route must not reach auth, which still gives the refusal that fits."""
    if not isinstance(document := parse_json(body, "The body"), dict):
        raise Problem("invalid_request", "The body must be a JSON object.")
    return json.dumps(document | dict.fromkeys(document.keys() & _FACE_FIELDS)).encode()
