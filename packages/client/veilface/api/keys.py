from datetime import datetime
from typing import Annotated, Literal, Self

from pydantic import AfterValidator, BaseModel, Field, model_validator

from veilface.api.access import AccessChange
from veilface.api.fields import (
    Days,
    EngineId,
    EngineIds,
    Request,
    Scope,
    Text,
    distinct,
)
from veilface.api.people import PersonDetails


class KeyRequest(Request):
    scopes: Annotated[list[Scope], Field(min_length=1), AfterValidator(distinct)]
    engines: EngineIds = []
    door: EngineId | None = Field(None, description="In place of `engines`: the one door at which it can ask.")
    label: Text | None = None
    rate_limit: int | None = Field(None, ge=0, le=10**9, description="Requests a minute. 0 is no limit.")

    @model_validator(mode="after")
    def _engines_unless_admin(self) -> Self:
        if "admin" in self.scopes and self.engines:
            raise ValueError("an admin key reaches every engine, so it takes no list of engines")
        if self.door and not {"identify"} <= set(self.scopes) <= {"identify", "embeddings", "distances"}:
            raise ValueError("a door's key has the scope identify, and may have embeddings and distances")
        if "admin" not in self.scopes and not (self.engines or self.door):
            raise ValueError("name the engines that this key may use")
        return self


class Key(BaseModel):
    id: str
    label: str | None
    scopes: list[str]
    engines: list[str]
    door: str | None = None
    created_at: datetime
    revoked_at: datetime | None
    rate_limit: int | None = None
    expires_at: datetime | None = None
    last_used_at: datetime | None = Field(None, description="To within a minute.")
    invitee: str | None = Field(None, description="The name, or else external id, in an invitation that is still open.")
    person_id: str | None = Field(None, description="Of a person's token, or of an invitation that was used.")


class NewKey(Key):
    key: str = Field(description="Shown once, and stored only as a hash.", repr=False)


class TokenRequest(Request):
    engines: EngineIds | None = Field(None, description="That the person may opt in to. By default, those they are in.")
    days: Days = 365


class InvitationRequest(PersonDetails):
    """Whoever holds it can register once, with these details."""

    engines: EngineIds = Field(min_length=1, description="That the person may opt in to.")
    days: Days = 7
    access: AccessChange | None = Field(None, description="That they will have, at each of `engines`.")


KeyKind = Literal["engine", "photos", "records", "wrapping"]


class EncryptionKey(BaseModel):
    id: str
    kind: str
    engine: str | None
    state: Annotated[str, Field(examples=["active", "retiring", "retired", "destroyed"])]
    remaining: int | None = Field(None, description="Templates or photos that a retiring key still covers.")
    may_seal_files: bool = False
    created_at: datetime
    destroyed_at: datetime | None


class Rotation(Request):
    kind: KeyKind
    engine: EngineId | None = None

    @model_validator(mode="after")
    def _engine_for_its_kind(self) -> Self:
        if (self.kind == "engine") != (self.engine is not None):
            raise ValueError("name an engine for the kind `engine`, and for no other")
        return self


class Destruction(Request):
    ids: list[Text] | None = Field(None, max_length=1000, description="By default, every retired key.")
    even_file_keys: bool = Field(False, description="Also keys that may have sealed files which callers keep.")


class Abandoned(BaseModel):
    id: str
    kind: str
    lost: int = Field(description="How many kept photos, or people's details, went with it.")


class Holder(BaseModel):
    """What the key that asks may do."""

    id: str
    scopes: list[str]
    engines: list[str]
    door: str | None = None


class QrRequest(Request):
    text: str = Field(min_length=1, max_length=1000)


class QrCode(BaseModel):
    rows: list[str] = Field(description="1 for a dark module and 0 for a light one, with the quiet border.")
