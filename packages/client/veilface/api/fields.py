"""The limits, field types and base classes that every document uses."""

import json
import re
from typing import Annotated, Any, Generic, Literal, TypeVar

from pydantic import AfterValidator, BaseModel, ConfigDict, Field, JsonValue

T = TypeVar("T")

MAX_PHOTOS = 5
MAX_FRAMES = 5
MAX_IMPORT = 4096
MAX_DIMENSION = 2048  # The slots of one ciphertext.
MAX_ATTRIBUTE_BYTES = 8192
MAX_ATTRIBUTE_DEPTH = 16
MIN_THRESHOLD = 0.1  # Encryption's own noise can put equal vectors 0.07 apart.
MAX_THRESHOLD = 1.4  # Unrelated unit vectors lie about the root of 2 apart.

ENGINE_ID = r"[A-Za-z0-9][A-Za-z0-9._-]{0,63}"


_CONTROL = re.compile("[\x00-\x1f\x7f-\x9f]")


def _printable(text: str) -> str:
    if _CONTROL.search(text):
        raise ValueError("must not hold control characters")
    return text


def _depth(value: JsonValue) -> int:
    inner = list(value.values()) if isinstance(value, dict) else value
    return 1 + max(map(_depth, inner), default=0) if isinstance(inner, list) else 0


def storable(attributes: dict[str, JsonValue]) -> dict[str, JsonValue]:
    if _depth(attributes) > MAX_ATTRIBUTE_DEPTH:
        raise ValueError(f"must be nested at most {MAX_ATTRIBUTE_DEPTH} deep")
    try:
        size = len(json.dumps(attributes, ensure_ascii=False, allow_nan=False).encode())
    except ValueError:
        raise ValueError("must hold only finite numbers and valid Unicode") from None
    if size > MAX_ATTRIBUTE_BYTES:
        raise ValueError(f"must be at most {MAX_ATTRIBUTE_BYTES} bytes as JSON")
    return attributes


def without_defaults(schema: dict[str, Any]) -> None:
    """Where to leave a field out is not the same as to send its default. A generated client would send them all."""
    for field in schema["properties"].values():
        field.pop("default", None)


def when_set(description: str) -> Any:
    """A field of a reply that is left out while it is None."""
    return Field(None, exclude_if=lambda value: value is None, description=description)


def distinct(items: list[T]) -> list[T]:
    return list(dict.fromkeys(items))


Text = Annotated[str, Field(min_length=1, max_length=256), AfterValidator(_printable)]
EngineId = Annotated[str, Field(pattern=f"^{ENGINE_ID}$")]
EngineIds = Annotated[list[EngineId], Field(max_length=64), AfterValidator(distinct)]
Scope = Literal["identify", "enroll", "embeddings", "distances", "photos", "link", "desk", "manage", "admin"]
Days = Annotated[float, Field(gt=0, le=36_500)]
# What an engine is told of a person: `name`, `external_id`, all `attributes`, or one, as `attributes.floor`.
Release = Annotated[
    list[Annotated[Text, Field(pattern=r"^(name|external_id|attributes(\..+)?)$")]],
    Field(max_length=64),
    AfterValidator(distinct),
]


class Request(BaseModel):
    model_config = ConfigDict(extra="forbid", hide_input_in_errors=True)


class Page(BaseModel, Generic[T]):
    items: list[T]
    next_cursor: str | None


class ProblemDocument(BaseModel):
    """RFC 9457. Allow for new values of `code`."""

    type: str = "about:blank"
    title: str
    status: int
    code: str
    detail: str
    reason: str | None = Field(None, examples=["blurred", "dark", "turned_away", "sideways", "covered"])


class Face(BaseModel):
    box: tuple[int, int, int, int] = Field(description="Left, top, right, bottom, in the upright photo.")


class Notice(BaseModel):
    """Something to know about an enrolment that succeeded. Allow for new values of `code`."""

    code: Annotated[str, Field(examples=["another_photo_would_help", "already_enrolled", "duplicates_not_checked"])]
    detail: str
    engine: str | None = None
    person_id: str | None = None
