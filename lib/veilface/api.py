"""The documents of the REST API, shared by the services and the client.

Requests refuse unknown fields, so that a misspelt one is not silently lost. Replies allow them.
"""

import json
from datetime import datetime
from typing import Annotated, Generic, Literal, Self, TypeVar

from pydantic import AfterValidator, BaseModel, ConfigDict, Field, JsonValue, model_validator

from veilface.ckks.parameters import MAX_DIMENSION

T = TypeVar("T")

MAX_PHOTOS = 5
MAX_IMPORT = 4096
MAX_ATTRIBUTE_BYTES = 8192
MAX_ATTRIBUTE_DEPTH = 16
MIN_THRESHOLD = 0.1  # Encryption's own noise can put equal vectors 0.07 apart.
MAX_THRESHOLD = 1.4  # Unrelated unit vectors lie about the root of 2 apart.

ENGINE_ID = r"[A-Za-z0-9][A-Za-z0-9._-]{0,63}"


def _printable(text: str) -> str:
    if any(character < " " or "\x7f" <= character <= "\x9f" for character in text):
        raise ValueError("must not hold control characters")
    return text


def _depth(value: JsonValue) -> int:
    inner = list(value.values()) if isinstance(value, dict) else value
    return 1 + max(map(_depth, inner), default=0) if isinstance(inner, list) else 0


def _storable(attributes: dict[str, JsonValue]) -> dict[str, JsonValue]:
    if _depth(attributes) > MAX_ATTRIBUTE_DEPTH:
        raise ValueError(f"must be nested at most {MAX_ATTRIBUTE_DEPTH} deep")
    try:
        size = len(json.dumps(attributes, ensure_ascii=False, allow_nan=False).encode())
    except ValueError:
        raise ValueError("must hold only finite numbers and valid Unicode") from None
    if size > MAX_ATTRIBUTE_BYTES:
        raise ValueError(f"must be at most {MAX_ATTRIBUTE_BYTES} bytes as JSON")
    return attributes


def _distinct(items: list[T]) -> list[T]:
    return list(dict.fromkeys(items))


Text = Annotated[str, Field(min_length=1, max_length=256), AfterValidator(_printable)]
EngineId = Annotated[str, Field(pattern=f"^{ENGINE_ID}$")]
EngineIds = Annotated[list[EngineId], Field(max_length=64), AfterValidator(_distinct)]
Scope = Literal["identify", "enroll", "embeddings", "distances", "photos", "admin"]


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
    reason: str | None = Field(None, examples=["blurred", "dark", "turned_away", "sideways"])


class EngineRequest(Request):
    model_config = ConfigDict(strict=True, json_schema_extra={"examples": [{"id": "office"}]})

    id: EngineId
    model: Text | None = None
    dimension: int | None = Field(None, ge=2, le=MAX_DIMENSION)
    threshold: float | None = Field(None, ge=MIN_THRESHOLD, le=MAX_THRESHOLD)
    false_match_rate: float | None = Field(None, ge=1e-9, lt=1)
    clusters: int | None = Field(None, ge=0, le=4096)
    probe_clusters: int | None = Field(None, ge=1, le=4096)

    @model_validator(mode="after")
    def _one_way_to_decide(self) -> Self:
        if self.threshold is not None and self.false_match_rate is not None:
            raise ValueError("give threshold or false_match_rate, not both")
        return self


class EngineChange(Request):
    model_config = ConfigDict(strict=True)

    probe_clusters: int | None = Field(ge=1, le=4096, description="Null makes the search exact.")


class Engine(BaseModel):
    id: str
    model: str
    dimension: int
    people: int = 0
    templates: int
    threshold: float = Field(description="For identify, at the gallery's present size.")
    verify_threshold: float
    false_match_rate: float | None = Field(description="Per attempt. Null when the threshold is fixed.")
    calibrated: bool = Field(description="Whether the model's calibration covers this threshold.")
    warnings: list[str]
    clusters: int | None
    probe_clusters: int | None
    cluster_count: int
    blocks: int
    pending_jobs: int
    created_at: datetime


class Face(BaseModel):
    box: tuple[int, int, int, int] = Field(description="Left, top, right, bottom, in the upright photo.")


class PersonDetails(Request):
    name: Text | None = None
    external_id: Text | None = None
    attributes: Annotated[dict[str, JsonValue], AfterValidator(_storable)] = {}


class PhotoOptions(Request):
    keep_photo: bool = Field(True, description="Whether to store the photo, sealed.")


class FurtherPhoto(PhotoOptions):
    only_if_new: bool = Field(False, description="Whether to refuse a photo that the person has already.")


class Registration(PersonDetails, PhotoOptions):
    engines: EngineIds = []


class Photo(BaseModel):
    """The record of one enrolled photo or embedding."""

    id: str
    stored: bool = Field(description="Whether the photo itself is kept, sealed.")
    created_at: datetime


class Notice(BaseModel):
    """Something to know about an enrolment that succeeded. Allow for new values of `code`."""

    code: Annotated[str, Field(examples=["another_photo_would_help", "already_enrolled", "duplicates_not_checked"])]
    detail: str
    engine: str | None = None
    person_id: str | None = None


ONLY_ONE_PHOTO = Notice(
    code="another_photo_would_help",
    detail="Add a second photo, in other light or from another day, to miss less often.",
)


class NewPhoto(Photo):
    face: Face | None = None
    notices: list[Notice] = []


class Person(BaseModel):
    id: str
    name: str | None
    external_id: str | None
    attributes: dict[str, JsonValue]
    engines: list[str]
    photos: list[Photo]
    created_at: datetime


class NewPerson(Person):
    face: Face | None = None
    notices: list[Notice] = []


class Imported(BaseModel):
    id: str | None = Field(description="Null when the external_id was already registered.")
    status: Annotated[str, Field(examples=["created", "exists", "elsewhere"])]


class ImportResult(BaseModel):
    items: list[Imported]


class Receipt(BaseModel):
    id: str
    state: Annotated[str, Field(examples=["unsearchable", "purged"])]
    requested_at: datetime
    purged_at: datetime | None


class KeyRequest(Request):
    scopes: Annotated[list[Scope], Field(min_length=1), AfterValidator(_distinct)]
    engines: EngineIds = []
    label: Text | None = None

    @model_validator(mode="after")
    def _engines_unless_admin(self) -> Self:
        if "admin" in self.scopes and self.engines:
            raise ValueError("an admin key reaches every engine, so it takes no list of engines")
        if "admin" not in self.scopes and not self.engines:
            raise ValueError("name the engines that this key may use")
        return self


class Key(BaseModel):
    id: str
    label: str | None
    scopes: list[str]
    engines: list[str]
    created_at: datetime
    revoked_at: datetime | None


class NewKey(Key):
    key: str = Field(description="Shown once, and stored only as a hash.", repr=False)


class MatchedPerson(BaseModel):
    id: str
    name: str | None
    external_id: str | None


class Decision(BaseModel):
    id: str
    outcome: Annotated[str, Field(examples=["match", "no_match", "ambiguous"])]
    person: MatchedPerson | None = None
    distance: float | None = None
    face: Face | None = None
    liveness: str = "not_checked"


class Readiness(BaseModel):
    status: str = "ready"
    models: list[str] = Field([], description="The face models that can read photos.")
    crypto_backend: str | None = Field(None, description="What the lattice scheme runs on.")
    warnings: list[str] = []
