"""Sending requests, with retries that repeat no write, and reading replies."""

import logging
import os
import ssl
import time
import uuid
from collections.abc import Iterator, Mapping
from contextlib import closing, contextmanager
from typing import Self, TypeVar
from urllib.parse import quote

import httpx
import stamina
from pydantic import BaseModel, ValidationError
from pydantic_core import to_json
from stamina.exceptions import TryAgain

from veilface import api
from veilface.errors import Explained

M = TypeVar("M", bound=BaseModel)
# Fields, to be sent as JSON without those that are None; or the bytes to send.
Body = Mapping[str, object] | bytes | None

DEFAULT_URL = "http://127.0.0.1:8000"
_LOOPBACK = ("127.0.0.1", "localhost", "::1")
_NOT_SENT = (httpx.ConnectError, httpx.ConnectTimeout, httpx.PoolTimeout)
# A key's limit is counted by the minute. A refusal that asks for a longer wait is raised at once.
_LONGEST_WAIT = 60
# These refuse a person. To wait them out would open a door for someone who has since walked away.
_FINAL_REASONS = ("locked_out", "too_many_tries", "challenges_locked")
# What a proxy means when it answers in Veilface's place.
_FROM_A_PROXY = {
    413: (
        "too_large",
        "A proxy in front of Veilface refused the request as too large (413). "
        "Have its limit raised to 64 MB: in nginx, that is client_max_body_size.",
    ),
    502: ("unavailable", "A proxy could not reach Veilface, or lost it (502). Is Veilface running behind it?"),
    503: ("unavailable", "A proxy has no Veilface to send the request to (503). Try again shortly."),
    504: (
        "unavailable",
        "A proxy gave up waiting for Veilface (504), which may still have carried the request out. "
        "If this recurs, have its time-out raised: in nginx, that is proxy_read_timeout.",
    ),
}

# In a program that has not set up logging, stamina would print each retry.
logging.getLogger("stamina").addHandler(logging.NullHandler())


class ApiError(Explained):
    """A refusal, or no answer at all: then `status` is None and `code` is `unavailable`."""

    retry_after: float | None = None  # The seconds that the server asked to wait.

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
            verify=_trust(base),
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

    def _list(self, page_type: type[api.Page[M]], path: str, filters: Mapping[str, object]) -> Iterator[M]:
        query = dict(filters)
        while True:
            page = self._call(page_type, "GET", with_query(path, query))
            yield from page.items
            if page.next_cursor is None:
                return
            query["cursor"] = page.next_cursor

    def _call(self, reply_type: type[M], method: str, path: str, body: Body = None, *, once: bool = False) -> M:
        return parse(reply_type, self._send(method, path, body, once=once))

    @contextmanager
    def _following(self, path: str) -> Iterator[httpx.Response]:
        try:
            with closing(self._send("GET", path, stream=True)) as reply:
                yield reply
        except httpx.RequestError as error:
            raise self._no_answer(error) from None

    def _send(
        self, method: str, path: str, body: Body = None, *, once: bool = False, stream: bool = False
    ) -> httpx.Response:
        """`once` is for a write that would happen again if it were repeated, whatever its Idempotency-Key."""
        headers = {"Idempotency-Key": str(uuid.uuid4())} if self._retries and method == "POST" else {}
        if isinstance(body, Mapping):
            headers["Content-Type"] = "application/json"
            body = to_json(given(body))
        request = self._http.build_request(method, path, content=body, headers=headers)
        # Not stamina's decorator, which would hand the arguments, with their photos and names, to its log.
        for attempt in stamina.retry_context(
            (), self._retries + 1, timeout=None, wait_initial=1, wait_exp_base=1, wait_jitter=0.25, name=__name__
        ):
            with attempt:
                reply = self._try(request, once, stream)
        return reply

    def _try(self, request: httpx.Request, once: bool, stream: bool) -> httpx.Response:
        try:
            if (reply := self._http.send(request, stream=stream)).is_success:
                return reply
            reply.read()
            error = _refusal(reply)
            again = error.status == 429 or (error.status in (502, 503, 504) and not once)
        except httpx.RequestError as cause:
            error, again = self._no_answer(cause), isinstance(cause, _NOT_SENT) or not once
        if again and error.reason not in _FINAL_REASONS and (error.retry_after or 0) <= _LONGEST_WAIT:
            raise TryAgain(after=error.retry_after) from error
        raise error

    def _no_answer(self, error: httpx.RequestError) -> ApiError:
        where, advice = self._http.base_url.netloc.decode(), "Is `veilface up` running, and is the URL right?"
        if "CERTIFICATE_VERIFY_FAILED" in str(error):
            advice = (
                "Its certificate is not trusted, or is for another name. SSL_CERT_FILE names an authority to trust."
            )
        return ApiError("unavailable", f"No answer from {where} ({type(error).__name__}). {advice}")


def _trust(url: httpx.URL) -> ssl.SSLContext | bool:
    if url.scheme == "http":  # To read the authorities takes longer than most requests, so this trusts none.
        return ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    return ssl.create_default_context() if os.environ.get("SSL_CERT_FILE") else True


def _refusal(reply: httpx.Response) -> ApiError:
    try:
        problem = parse(api.ProblemDocument, reply)
        error = ApiError(problem.code, problem.detail, reply.status_code, problem.reason)
    except ApiError as foreign:
        known = _FROM_A_PROXY.get(reply.status_code)
        error = ApiError(*known, reply.status_code) if known else foreign
    if (seconds := reply.headers.get("Retry-After", "")).isdecimal():
        error.retry_after = float(seconds)
    return error


def parse(reply_type: type[M], reply: httpx.Response) -> M:
    try:
        return reply_type.model_validate_json(reply.content)
    except ValidationError:
        detail = f"The server answered {reply.status_code}, but not as Veilface does. Is the URL right?"
        raise ApiError("unavailable", detail, reply.status_code) from None


def given(fields: Mapping[str, object]) -> dict[str, object]:
    return {name: value for name, value in fields.items() if value is not None}


def with_query(path: str, fields: Mapping[str, object]) -> str:
    return f"{path}?{httpx.QueryParams({name: str(value) for name, value in given(fields).items()})}"


def path_of(*segments: str) -> str:
    if not all(segments):
        raise Explained("An id cannot be empty.")
    return "/v1/" + "/".join(quote(segment, safe="").replace(".", "%2E") for segment in segments)


def polling(timeout: float, complaint: str) -> Iterator[None]:
    """Less often as the wait grows, since each look takes time from the work that is waited for."""
    started = time.monotonic()
    while (waited := time.monotonic() - started) < timeout:
        yield
        time.sleep(min(max(0.1, waited / 20), 1))
    raise Explained(complaint)
