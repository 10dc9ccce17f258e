from datetime import datetime
from typing import Annotated

from pydantic import AwareDatetime, BaseModel, ConfigDict, Field

from veilface.api.fields import (
    Notice,
    Release,
    Request,
    Text,
    without_defaults,
)


class Terms(Request):
    """What a person agrees to. The engine's policy fills in what is left out."""

    model_config = ConfigDict(json_schema_extra=without_defaults)

    purpose: Text | None = None
    notice_version: Text | None = Field(None, description="The one that the person read. An outdated one is refused.")
    expires_at: AwareDatetime | None = None
    release: Release | None = None


class OptIn(Terms):
    model_config = ConfigDict(title="Terms")  # Generated clients name their class after it.

    hold: Text | None = Field(None, description="The id of a hold to let in. If it has ended, the request is refused.")


class Consent(BaseModel):
    engine: str
    pseudonym: str = Field(description="The person's id, as this engine's keys see it.")
    purpose: str | None
    notice_version: str | None
    release: list[str]
    granted_at: datetime
    expires_at: datetime | None
    last_used_at: datetime | None
    exempt: bool = Field(False, description="Whether an operator has exempted them from the engine's challenge.")


class NewConsent(Consent):
    notices: list[Notice] = []


class Hold(BaseModel):
    """A person opted in by themselves, with a face that is in the engine already. They are in no search."""

    id: str
    person_id: str
    engine: str
    resembles: str = Field(description="The id of the person whom the face matches.")
    held_at: datetime


class Offer(BaseModel):
    """An engine that a person may opt in to, as it presents itself to them."""

    engine: str
    purpose: str
    notice: str | None
    notice_version: str | None
    release: list[str]
    consent_days: float | None
    inactivity_days: float | None
    liveness: str = Field("passive", description="What someone who registers by invitation must pass.")
    linked: bool = Field(description="Whether a vendor is given the photo.")


class Receipt(BaseModel):
    id: str
    state: Annotated[str, Field(examples=["unsearchable", "purged", "shredded"])]
    requested_at: datetime
    purged_at: datetime | None
    shredded_at: datetime | None = None
    person_id: str | None = Field(None, description="As the caller who asked for the erasure knew it.")
    erased: Annotated[str, Field(examples=["person", "photo", "consent", "engine"])] = "person"
    engine: str | None = Field(None, description="Of a withdrawn consent, or the one that was deleted.")
    photo_id: str | None = Field(None, description="Of an erased photo, as the caller knew it.")
    unconfirmed_engines: list[str] = Field([], description="Linked engines that have yet to acknowledge it.")
    signature: str | None = Field(None, description="The other fields, as a JWS. Null while keyvault is down.")


class SigningKeys(BaseModel):
    """A JSON Web Key Set."""

    keys: list[dict[str, str]]
