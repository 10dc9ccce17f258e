"""Errors as RFC 9457 problem documents."""

from collections.abc import Mapping, Sequence
from http import HTTPStatus
from typing import Any

from fastapi.responses import JSONResponse

from veilface.api import ProblemDocument
from veilface.errors import Code, Problem

MEDIA_TYPE = "application/problem+json"

_HEADERS: dict[Code, dict[str, str]] = {
    "unauthorized": {"WWW-Authenticate": "Bearer"},
    "rate_limited": {"Retry-After": "1"},
    "unavailable": {"Retry-After": "1"},
}


def respond(problem: Problem, headers: Mapping[str, str] | None = None) -> JSONResponse:
    title = HTTPStatus(problem.status).phrase
    document = ProblemDocument(
        title=title, status=problem.status, code=problem.code, detail=problem.detail, reason=problem.reason
    )
    wait = {"Retry-After": str(problem.retry_after)} if problem.retry_after else {}
    return JSONResponse(
        document.model_dump(exclude_none=True),
        problem.status,
        {**_HEADERS.get(problem.code, {}), **wait, **(headers or {})},
        MEDIA_TYPE,
    )


def invalid(errors: Sequence[Mapping[str, Any]]) -> Problem:
    """Say which of pydantic's checks failed, without the values."""
    faults = []
    for error in errors[:3]:
        place = [str(part)[:40] for part in error["loc"] if part not in ("body", "query", "header")]
        if "attributes" in place:  # Below it are the person's own data.
            place = place[: place.index("attributes") + 1]
        message = error["msg"].removeprefix("Value error, ")
        if error["type"] == "extra_forbidden":
            message = "this route has no such field"
        elif error["type"] == "json_invalid" or (not place and error["type"] != "value_error"):
            place, message = [], "the body must be a JSON object"
        faults.append(f"{'.'.join(place)}: {message}" if place else message)
    detail = f"Correct the request: {'; '.join(faults)}."
    return Problem("invalid_request", detail.encode(errors="replace").decode())
