"""A typed client for the REST API.

with Client("http://127.0.0.1:8000", api_key) as veilface:
    veilface.enroll(photo_bytes, engines=["office"], name="Ada")
    decision = veilface.identify("office", another_photo)
"""

import base64
import time
import uuid
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Self, TypeVar
from urllib.parse import quote

import httpx
from pydantic import BaseModel, ValidationError
from pydantic_core import to_json

from veilface import api
from veilface.errors import Explained
from veilface.timing import parse_header

M = TypeVar("M", bound=BaseModel)

DEFAULT_URL = "http://127.0.0.1:8000"


class ApiError(Explained):
    """A refusal, or no answer at all: then `status` is None and `code` is `unavailable`."""

    def __init__(self, code: str, detail: str, status: int | None = None, reason: str | None = None) -> None:
        super().__init__(detail)
        self.code = code
        self.detail = detail
        self.status = status
        self.reason = reason


@dataclass(frozen=True)
class Embedding:
    values: Sequence[float] = field(repr=False)
    model: str


# An image file's bytes, or an embedding in its place.
Face = bytes | Embedding


class TimedDecision(api.Decision):
    milliseconds: dict[str, float] = {}  # noqa: RUF012 (pydantic copies it)


class Client:
    """Threads may share one. With `retries`, a busy or restarting server is tried again; no write happens twice."""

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
            # A photo for this machine must not go by way of a proxy.
            trust_env=base.host not in ("127.0.0.1", "localhost", "::1"),
        )

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self._http.close()

    def ready(self) -> api.Readiness:
        return self._call(api.Readiness, "GET", "/readyz")

    def create_engine(
        self,
        engine: str,
        *,
        model: str | None = None,
        dimension: int | None = None,
        threshold: float | None = None,
        false_match_rate: float | None = None,
        clusters: int | None = None,
        probe_clusters: int | None = None,
    ) -> api.Engine:
        body = {"model": model, "dimension": dimension, "threshold": threshold, "false_match_rate": false_match_rate}
        return self._call(
            api.Engine,
            "POST",
            "/v1/engines",
            body | {"id": engine, "clusters": clusters, "probe_clusters": probe_clusters},
        )

    def engine(self, engine: str) -> api.Engine:
        return self._call(api.Engine, "GET", _path("engines", engine))

    def set_probe_clusters(self, engine: str, count: int | None) -> api.Engine:
        """None makes the search exact."""
        return _parse(api.Engine, self._send("PATCH", _path("engines", engine), to_json({"probe_clusters": count})))

    def recluster(self, engine: str) -> api.Engine:
        return self._call(api.Engine, "POST", _path("engines", engine, "recluster"))

    def engines(self) -> Iterator[api.Engine]:
        return self._list(api.Page[api.Engine], "/v1/engines")

    def enroll(
        self,
        face: Face,
        *,
        engines: Sequence[str] = (),
        name: str | None = None,
        external_id: str | None = None,
        attributes: Mapping[str, Any] | None = None,
        keep_photo: bool = True,
    ) -> api.NewPerson:
        body = {"engines": list(engines), "name": name, "external_id": external_id, "attributes": attributes}
        return self._call(api.NewPerson, "POST", "/v1/people", body | _face(face) | {"keep_photo": keep_photo})

    def add_photo(self, person: str, face: Face, *, keep_photo: bool = True, only_if_new: bool = False) -> api.NewPhoto:
        body = _face(face) | {"keep_photo": keep_photo, "only_if_new": only_if_new}
        return self._call(api.NewPhoto, "POST", _path("people", person, "photos"), body)

    def photo(self, person: str, photo: str) -> bytes:
        """A kept photo, as JPEG."""
        return self._send("GET", _path("people", person, "photos", photo), None).content

    def seal_image(self, image: bytes, scheme: str | None = None) -> bytes:
        return self._send("POST", "/v1/images/seal", _face(image) | {"scheme": scheme}).content

    def open_image(self, envelope: bytes) -> bytes:
        return self._send("POST", "/v1/images/open", envelope).content

    def import_people(self, engine: str, model: str, people: Sequence[Mapping[str, Any]]) -> api.ImportResult:
        """Up to 4,096, each with `embedding`, and optionally `external_id`, `name` and `attributes`."""
        body = {"model": model, "people": people}
        return self._call(api.ImportResult, "POST", _path("engines", engine, "import"), body)

    def person(self, person: str) -> api.Person:
        return self._call(api.Person, "GET", _path("people", person))

    def people(self, *, external_id: str | None = None) -> Iterator[api.Person]:
        return self._list(api.Page[api.Person], "/v1/people", external_id=external_id)

    def identify(self, engine: str, face: Face) -> TimedDecision:
        return self._decide(_path("engines", engine, "identify"), _face(face))

    def verify(self, engine: str, person: str, face: Face) -> TimedDecision:
        return self._decide(_path("engines", engine, "verify"), _face(face) | {"person_id": person})

    def erase(self, person: str) -> api.Receipt:
        return self._call(api.Receipt, "DELETE", _path("people", person))

    def remove_photo(self, person: str, photo: str) -> api.Receipt:
        return self._call(api.Receipt, "DELETE", _path("people", person, "photos", photo))

    def withdraw(self, person: str, engine: str) -> api.Receipt:
        return self._call(api.Receipt, "DELETE", _path("people", person, "consents", engine))

    def erasure(self, erasure: str) -> api.Receipt:
        return self._call(api.Receipt, "GET", _path("erasures", erasure))

    def wait_until_purged(self, erasure: str, timeout: float = 60) -> api.Receipt:
        for _ in _polling(timeout, "The person cannot be matched, but their templates are not yet purged."):
            if (receipt := self.erasure(erasure)).purged_at:
                break
        return receipt

    def wait_until_compacted(self, engine: str, timeout: float = 600) -> api.Engine:
        for _ in _polling(timeout, "The engine's gallery is still being compacted."):
            if not (state := self.engine(engine)).pending_jobs:
                break
        return state

    def create_key(self, scopes: Sequence[str], engines: Sequence[str] = (), label: str | None = None) -> api.NewKey:
        body = {"scopes": list(scopes), "engines": list(engines), "label": label}
        return self._call(api.NewKey, "POST", "/v1/keys", body)

    def keys(self) -> Iterator[api.Key]:
        return self._list(api.Page[api.Key], "/v1/keys")

    def revoke_key(self, key_id: str) -> api.Key:
        return self._call(api.Key, "DELETE", _path("keys", key_id))

    def _decide(self, path: str, body: Mapping[str, Any]) -> TimedDecision:
        reply = self._send("POST", path, body)
        timings = parse_header(reply.headers.get("Server-Timing", ""))
        return _parse(TimedDecision, reply).model_copy(update={"milliseconds": timings})

    def _list(self, page_type: type[api.Page[M]], path: str, **filters: str | None) -> Iterator[M]:
        query = {name: value for name, value in filters.items() if value is not None}
        while True:
            page = self._call(page_type, "GET", f"{path}?{httpx.QueryParams(query)}")
            yield from page.items
            if page.next_cursor is None:
                return
            query["cursor"] = page.next_cursor

    def _call(self, reply_type: type[M], method: str, path: str, body: Mapping[str, Any] | None = None) -> M:
        return _parse(reply_type, self._send(method, path, body))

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
                    where = self._http.base_url.netloc.decode()
                    advice = "Is `veilface up` running, and is the URL right?"
                    raise ApiError(
                        "unavailable", f"No answer from {where} ({type(error).__name__}). {advice}"
                    ) from None
            time.sleep(1)
        if not reply.is_success:
            problem = _parse(api.ProblemDocument, reply)
            raise ApiError(problem.code, problem.detail, reply.status_code, problem.reason)
        return reply


def _parse(reply_type: type[M], reply: httpx.Response) -> M:
    try:
        return reply_type.model_validate_json(reply.content)
    except ValidationError:
        detail = f"The server answered {reply.status_code}, but not as Veilface does. Is the URL right?"
        raise ApiError("unavailable", detail, reply.status_code) from None


def _path(*segments: str) -> str:
    if not all(segments):
        raise Explained("An id cannot be empty.")
    return "/v1/" + "/".join(quote(segment, safe="").replace(".", "%2E") for segment in segments)


def _face(face: Face) -> dict[str, Any]:
    if isinstance(face, Embedding):
        return {"embedding": [float(value) for value in face.values], "model": face.model}
    return {"image": base64.b64encode(face).decode()}


def _polling(timeout: float, complaint: str) -> Iterator[None]:
    deadline = time.monotonic() + timeout
    while time.monotonic() < deadline:
        yield
        time.sleep(0.1)
    raise Explained(complaint)
