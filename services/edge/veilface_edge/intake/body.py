"""A body within its limit, as JSON, and as a model."""

import io
from collections.abc import Awaitable, Callable
from typing import TypeVar

from fastapi import Request
from pydantic import BaseModel, JsonValue, ValidationError
from pydantic_core import from_json

from veilface.errors import Problem
from veilface.runtime.web.problems import invalid
from veilface_edge.allowances import SMALL_BYTES

M = TypeVar("M", bound=BaseModel)

MAX_JSON_BYTES = 64 << 10


async def read_body(request: Request, limit: int, make_room: Callable[[int], Awaitable[None]] | None = None) -> bytes:
    """The limit holds while the body streams, whatever length it declares. `make_room` is told how long it will be."""
    refusal = Problem("too_large", f"The body of this request may be at most {limit >> 10:,} KB.")
    declared = request.headers.get("Content-Length", "")
    if declared.isdecimal() and int(declared) > limit:
        raise refusal
    room = int(declared) if declared.isdecimal() else MAX_JSON_BYTES
    if make_room:
        await make_room(room)
    body = io.BytesIO()  # Which gives up its bytes with no copy.
    async for chunk in request.stream():
        body.write(chunk)
        if body.tell() > limit:
            raise refusal
        if make_room and body.tell() > room:
            await make_room(room := SMALL_BYTES if body.tell() <= SMALL_BYTES else limit)
    return body.getvalue()


def parse_json(text: bytes, what: str, *, values: int = 20_000, containers: int = 20_000) -> JsonValue:
    """Three bytes can make an object of sixty, so what the text could hold is counted before any is made."""
    if text.count(b",") > values or sum(map(text.count, (b"[", b"{", b":"))) > containers:
        raise Problem("invalid_request", f"{what} is nested too deeply, or holds more values than this route takes.")
    try:
        value: JsonValue = from_json(text.removeprefix(b"\xef\xbb\xbf"), cache_strings=False)
    except ValueError as error:  # The parser's message gives a position, never the text.
        raise Problem("invalid_request", f"{what} is not valid JSON: {error}.") from None
    return value


def validate(schema: type[M], fields: JsonValue) -> M:
    try:
        return schema.model_validate(fields)
    except ValidationError as error:
        raise invalid(error.errors()) from None
