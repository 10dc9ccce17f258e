from datetime import datetime
from typing import Annotated, Self

from pydantic import AfterValidator, BaseModel, ConfigDict, Field, JsonValue, model_validator

from veilface.api.access import Access, AccessChange
from veilface.api.audit import Entry
from veilface.api.consents import Consent, Receipt, Terms
from veilface.api.fields import (
    EngineIds,
    Face,
    Notice,
    Request,
    Text,
    storable,
    without_defaults,
)


class PersonDetails(Request):
    name: Text | None = None
    external_id: Text | None = None
    attributes: Annotated[dict[str, JsonValue], AfterValidator(storable)] = {}


class PersonChange(PersonDetails):
    """Only the fields that are sent change. Null clears one, and `attributes` replaces them all."""

    model_config = ConfigDict(json_schema_extra=without_defaults)

    @model_validator(mode="after")
    def _changes_something(self) -> Self:
        if not self.model_fields_set:
            raise ValueError("give name, external_id or attributes")
        return self


class NameSearch(Request):
    text: Text = Field(description="Each word is part of the name or the external id, in any case, accents aside.")
    limit: int = Field(50, ge=1, le=1000)


class PhotoOptions(Request):
    keep_photo: bool = Field(True, description="Whether to store the photo, sealed.")
    unless_erased: bool = Field(False, description="For imports: whether to refuse what may have been erased before.")


class FurtherPhoto(PhotoOptions):
    only_if_new: bool = Field(False, description="Whether to refuse a photo that the person has already.")


class Registration(PersonDetails, PhotoOptions):
    engines: EngineIds = []
    consent: Terms = Field(Terms(), description="For each of `engines`.")
    access: AccessChange | None = Field(
        None, description="At each of `engines`, from the first moment. It needs `desk`."
    )


class Photo(BaseModel):
    """The record of one enrolled photo or embedding."""

    id: str
    stored: bool = Field(description="Whether the photo itself is kept, sealed.")
    created_at: datetime


class PhotoReview(BaseModel):
    """Whether a kept photo would be enrolled today and, if not, the refusal that it would get."""

    usable: bool
    code: str | None = None
    reason: str | None = None
    detail: str | None = None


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
    consents: list[Consent] = []
    access: list[Access] = Field([], description="Where an operator has set any.")
    held: list[str] = Field([], description="The engines where their opt-in waits for an operator.")
    refused: list[str] = Field(
        [], description="Those where an operator refused it. Only an admin can opt them in there."
    )
    photos: list[Photo]
    created_at: datetime
    erases_at: datetime | None = Field(
        None, description="If their last consent has lapsed, and is not renewed by then."
    )


class Found(BaseModel):
    items: list[Person]
    next_cursor: None = None
    has_more: bool = Field(description="Whether more people fit than `limit`. Then give more of the name.")


class NewPerson(Person):
    token: str | None = Field(None, description="The person's own, if they came by invitation.", repr=False)
    face: Face | None = None
    notices: list[Notice] = []


class Imported(BaseModel):
    id: str | None = Field(description="Null when the external_id was already registered, or erased.")
    status: Annotated[str, Field(examples=["created", "exists", "elsewhere", "erased"])]


class ImportResult(BaseModel):
    items: list[Imported]


class Agreement(BaseModel):
    """One time that a person opted in, asked to, or renewed."""

    engine: str
    at: datetime
    state: Annotated[str, Field(examples=["in_force", "waiting", "ended"])]
    purpose: str | None
    notice: str | None = Field(description="Its text then. Empty if there was none, and null if it was not kept.")
    notice_version: str | None
    release: list[str]
    expires_at: datetime | None


class Actor(BaseModel):
    kind: Annotated[str, Field(examples=["admin", "key", "camera", "token", "invitation"])]
    label: str | None = Field(description="Null also for a key that the caller may not see.")


class Export(BaseModel):
    """Everything that is held about a person. Templates are left out: no one can decrypt a single one."""

    version: int = 1
    exported_at: datetime
    person: Person
    photos: dict[str, str] = Field({}, description="Each kept photo by its id, as JPEG in base64.", repr=False)
    erasures: list[Receipt]
    history: list[Entry]
    engines: list[str] | None = Field(None, description="For a tenant's export, the only ones that it covers.")
    agreements: list[Agreement] = []
    actors: dict[str, Actor] = Field({}, description="The keys in `history`, by id.")
    doors: dict[str, str] = Field({}, description="The labels of the doors in `history`, by id.")
    vendors: list[str] = Field([], description="Those of their engines that are linked to a vendor.")
    webhooks: list[str] = Field([], description="Those of their other engines that send events at present.")
    timezone: str = Field("UTC", description="That of the readable page.")
