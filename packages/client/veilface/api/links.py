from datetime import datetime
from typing import Annotated, Literal

from pydantic import AwareDatetime, BaseModel, ConfigDict, Field

from veilface.api.fields import (
    EngineId,
    Request,
    when_set,
    without_defaults,
)


class LinkChange(Request):
    model_config = ConfigDict(json_schema_extra=without_defaults)

    url: str | None = Field(None, max_length=2000, description="Where webhooks go.")
    public_key: str | None = Field(None, max_length=4000, description="The vendor's, in base64.")
    new_secret: bool = False


class LinkRequest(Request):
    url: str = Field(max_length=2000, description="Where webhooks go.")
    public_key: str = Field(max_length=4000, description="The vendor's, in base64.")


class WebhookRequest(Request):
    url: str = Field(max_length=2000)
    new_secret: bool = False


class Link(BaseModel):
    url: str
    last_event: int
    delivered: int = Field(description="The last event that the vendor acknowledged.")
    waiting: int = Field(0, description="How many events it has yet to acknowledge.")
    failures: int = Field(description="In a row.")
    paused: bool = Field(
        False, description="It answered 410. Events wait until it is changed, or a replay is asked for."
    )
    secret: str | None = Field(None, description="Signs webhooks. Shown only when it is made.", repr=False)


class Event(BaseModel):
    id: str = Field(description="The `webhook-id` header.")
    sequence: int
    type: Annotated[
        str,
        Field(examples=["person.opted_in", "person.photos_changed", "person.withdrawn", "person.erased", "decision"]),
    ]
    person_id: str = Field(description="Empty for a decision that is about no one.")
    decision: dict[str, str] | None = when_set("Its `id`, `kind`, `outcome` and `liveness`, and what a door adds.")
    merged_into: str | None = when_set("The id that the person goes on under, if this one ended in a merge.")
    created_at: datetime
    delivered: bool


class Delivery(BaseModel):
    """One attempt."""

    id: str
    sequence: int
    at: datetime
    status: int | None = Field(description="The vendor's HTTP status, if it gave one.")
    error: str | None
    milliseconds: int


class Replay(Request):
    from_sequence: int = Field(ge=1, lt=2**62, description="This event and all after it are sent again, in order.")


class VendorDecision(Request):
    id: str = Field(pattern=r"^[A-Za-z0-9._:-]{1,64}$", description="The vendor's own. A repeated one is skipped.")
    at: AwareDatetime
    outcome: Literal["match", "no_match", "ambiguous"]
    person_id: str | None = Field(None, max_length=64)
    device: EngineId | None = None


class VendorLog(Request):
    decisions: list[VendorDecision] = Field(min_length=1, max_length=200)


class VendorLogResult(BaseModel):
    recorded: int
    repeated: int
