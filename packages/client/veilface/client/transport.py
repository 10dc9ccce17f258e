"""Sending requests, with retries that repeat no write, and reading replies."""

import os
import ssl
import time
import uuid
from collections.abc import Iterator, Mapping
from typing import Any, Self, TypeVar
from urllib.parse import quote

import httpx
from pydantic import BaseModel, ValidationError
from pydantic_core import to_json

from veilface import api
from veilface.errors import Explained

M = TypeVar("M", bound=BaseModel)

DEFAULT_URL = "http://127.0.0.1:8000"
_LOOPBACK = ("127.0.0.1", "localhost", "::1")


class ApiError(Explained):
    """A refusal, or no answer at all: then `status` is None and `code` is `unavailable`."""

    def __init__(self, code: str, detail: str, status: int | None = None, reason: str | None = None) -> None:
        super().__init__(detail)
        self.code = code
        self.detail = detail
        self.status = status
        self.reason = reason


class Transport:
    def __init__(self, url: str, api_key: str, *, timeout: float = 90, retries: int = 0) -> None:
        api_key = api_key.strip()
        if not (api_key and api_key.isascii() and api_key.isprintable()):
            raise Explained("The API key is empty, or holds characters that no key has.")
        try:
            base = httpx.URL(url)
        except httpx.InvalidURL:
            base = httpx.URL()
        if base.scheme not in ("http", "https") or not base.host:
            raise Explained(f"The server's URL must look like {DEFAULT_URL}.")
        self._retries = retries
        self._http = httpx.Client(
            base_url=base,
            headers={"Authorization": f"Bearer {api_key}"},
            timeout=timeout,
            verify=ssl.create_default_context() if os.environ.get("SSL_CERT_FILE") and base.scheme == "https" else True,
            # A photo for this machine must not go by way of a proxy.
            trust_env=base.host not in _LOOPBACK,
        )

    @property
    def url(self) -> str:
        return str(self._http.base_url).rstrip("/")

    @property
    def is_private(self) -> bool:
        return self._http.base_url.scheme == "https" or self._http.base_url.host in _LOOPBACK

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self._http.close()

    def _list(self, page_type: type[api.Page[M]], path: str, **filters: Any) -> Iterator[M]:
        query = {name: value for name, value in filters.items() if value is not None}
        while True:
            page = self._call(page_type, "GET", f"{path}?{httpx.QueryParams(query)}")
            yield from page.items
            if page.next_cursor is None:
                return
            query["cursor"] = page.next_cursor

    def _call(self, reply_type: type[M], method: str, path: str, body: Mapping[str, Any] | None = None) -> M:
        return parse(reply_type, self._send(method, path, body))

    def _send(self, method: str, path: str, body: Mapping[str, Any] | bytes | None) -> httpx.Response:
        headers = {}
        if isinstance(body, Mapping):
            headers["Content-Type"] = "application/json"
            body = to_json({name: value for name, value in body.items() if value is not None})
        if self._retries and method == "POST":
            headers["Idempotency-Key"] = str(uuid.uuid4())
        for tries_left in range(self._retries, -1, -1):
            try:
                reply = self._http.request(method, path, content=body, headers=headers)
                if reply.status_code not in (429, 503) or not tries_left:
                    break
            except httpx.TransportError as error:
                if not tries_left:
                    raise self._no_answer(error) from None
            time.sleep(1)
        refuse_unless_success(reply)
        return reply

    def _no_answer(self, error: httpx.TransportError) -> ApiError:
        where, advice = self._http.base_url.netloc.decode(), "Is `veilface up` running, and is the URL right?"
        if "CERTIFICATE_VERIFY_FAILED" in str(error):
            advice = (
                "Its certificate is not trusted, or is for another name. SSL_CERT_FILE names an authority to trust."
            )
        return ApiError("unavailable", f"No answer from {where} ({type(error).__name__}). {advice}")


def refuse_unless_success(reply: httpx.Response) -> None:
    if not reply.is_success:
        reply.read()
        problem = parse(api.ProblemDocument, reply)
        raise ApiError(problem.code, problem.detail, reply.status_code, problem.reason)


def parse(reply_type: type[M], reply: httpx.Response) -> M:
    try:
        return reply_type.model_validate_json(reply.content)
    except ValidationError:
        detail = f"The server answered {reply.status_code}, but not as Veilface does. Is the URL right?"
        raise ApiError("unavailable", detail, reply.status_code) from None


def path_of(*segments: str) -> str:
    if not all(segments):
        raise Explained("An id cannot be empty.")
    return "/v1/" + "/".join(quote(segment, safe="").replace(".", "%2E") for segment in segments)


def polling(timeout: float, complaint: str) -> Iterator[None]:
    deadline = time.monotonic() + timeout
    while time.monotonic() < deadline:
        yield
        time.sleep(0.1)
    raise Explained(complaint)
