"""Making an engine's people agree with a staff list."""

import re
import unicodedata
from datetime import datetime
from typing import Annotated, Self

from pydantic import AfterValidator, BaseModel, Field, JsonValue, StrictBool, model_validator

from veilface.api.access import AccessChange
from veilface.api.fields import Days, Request, Text, storable

MAX_SYNC_ROWS = 250
# Of the invitations that a sync makes.
SYNC_LABEL = "From a staff list"


def identity(text: str) -> str:
    """To a sync, 1001, 1001.0 and 001001 are one id, as are E7, e7 and E007."""
    text = re.sub(r"^([0-9]+)\.0+$", r"\1", unicodedata.normalize("NFC", text).casefold())
    return re.sub(r"(?<![0-9])0+(?=[0-9])(?=[0-9]*$)", "", text)


class RollEntry(BaseModel):
    """Someone whom a staff list must name, or else they have left."""

    id: str = Field(description="The person's, or the invitation's.")
    external_id: str | None
    name: str | None
    state: str = Field(examples=["member", "held", "out", "invited"], description="Who is `out` could opt in again.")


class SyncRow(Request):
    external_id: Text
    name: Text | None = Field(None, description="Null leaves it as it is.")
    attributes: Annotated[dict[str, JsonValue], AfterValidator(storable)] = Field(
        {}, description="Only these change, and null removes one."
    )
    access: AccessChange | None = None
    has_left: StrictBool = False
    invitation: str | None = Field(
        None,
        pattern=r"^vfi_[A-Za-z0-9_-]{43}$",
        repr=False,
        description="The key of their invitation, should they need one: `vfi_`, then 32 random bytes in base64url. "
        "The caller makes it and stores it first, so that a lost reply loses no link.",
    )

    @model_validator(mode="after")
    def _ends_no_suspension(self) -> Self:
        if self.access and "suspended" in self.access.model_fields_set and not self.access.suspended:
            raise ValueError("a sync never ends a suspension, so leave suspended out")
        return self


class SyncRequest(Request):
    rows: list[SyncRow] = Field(min_length=1, max_length=MAX_SYNC_ROWS)
    dry_run: StrictBool = False
    days: Days = Field(14, description="For which a new invitation is good.")


class SyncChange(BaseModel):
    field: str = Field(examples=["name", "attributes.team", "from", "until", "suspended"])
    before: JsonValue
    after: JsonValue


class Synced(BaseModel):
    """What became of a row, or would in a dry run. Allow for new values."""

    external_id: str = Field(description="As it is registered, which may be `001001` for a row's `1001`.")
    state: str = Field(
        description="`new` is someone to invite or enrol, and `addable` someone to opt in. The rest need nothing.",
        examples=["member", "invited", "new", "addable", "left", "erased", "withdrawn", "held", "refused", "conflict"],
    )
    done: list[str] = Field([], examples=[["updated", "invited", "withdrawn", "closed", "revoked"]])
    changes: list[SyncChange] = []
    detail: str | None = Field(None, description="What was not done, and why.")
    person_id: str | None = None
    expires_at: datetime | None = Field(None, description="Of their open invitation.")


class SyncResult(BaseModel):
    items: list[Synced]
