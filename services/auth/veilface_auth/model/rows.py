import json
from datetime import datetime
from typing import Annotated, Literal

from pydantic import BeforeValidator, Field, Json, JsonValue

from veilface import api
from veilface_auth.model import Record
from veilface_auth.model.entries import Erasure
from veilface_auth.model.principal import Issuer

# All that an engine can be told of a person.
EVERYTHING = ("name", "external_id", "attributes")


class Person(Record):
    id: str
    created_at: datetime
    sealed: bytes | None
    # In the clear only in a row that auth has yet to seal.
    name: str | None = Field(repr=False)
    external_id: str | None = Field(repr=False)
    attributes: dict[str, JsonValue] = Field(repr=False)


class Photo(Record):
    id: str
    person_id: str
    created_at: datetime
    only_for: list[str] | None
    stored: bool


class Agreed(Record):
    """The defaults are those of a consent from before terms were recorded."""

    purpose: str | None = None
    notice_version: str | None = None
    release: list[str] = Field(list(EVERYTHING))


class Consent(Record):
    person_id: str
    engine_id: str
    agreed: Annotated[Agreed, BeforeValidator(lambda text: json.loads(text or "{}"))]
    granted_at: datetime
    expires_at: datetime | None
    last_used_at: datetime | None
    lapsed_at: datetime | None
    exempt: bool

    @property
    def last_active(self) -> datetime:
        """It never goes back in one database's life, so it tells which of two backups knows more."""
        return max(self.granted_at, self.last_used_at or self.granted_at)


class Access(Record):
    person_id: str
    engine_id: str
    starts_at: datetime | None = None
    ends_at: datetime | None = None
    suspended: bool = False
    left_at: datetime | None = None
    earlier_end: datetime | None = None

    @property
    def is_closed(self) -> bool:
        """A sync took them for a leaver, and their access has ended no later than that."""
        return bool(self.left_at and self.ends_at and self.ends_at <= self.left_at)

    def reopened(self) -> "Access":
        """Without the end that a sync gave a leaver."""
        undone = {"ends_at": self.earlier_end, "earlier_end": None}
        return self.model_copy(update=undone) if self.left_at and self.ends_at == self.left_at else self

    def refuses(self, moment: datetime) -> Literal["suspended", "not_started", "expired"] | None:
        if self.suspended:
            return "suspended"
        if self.ends_at and self.ends_at <= moment:
            return "expired"
        return "not_started" if self.starts_at and moment < self.starts_at else None


class Hold(Record):
    id: str
    person_id: str
    engine_id: str
    resembles: str
    terms: Json[api.Terms]
    state: Literal["waiting", "withdrawn", "refused"]


class StoredErasure(Erasure):
    purged_at: datetime | None
    key_ids: list[str] | None
    signature: str | None


class Credential(Record):
    """An API key, a person's token, an invitation or a camera's key."""

    id: str
    scopes: frozenset[str]
    engines: list[str]
    person_id: str | None
    door: str | None
    issued_by: Issuer | None
    rate_limit: int | None
    expires_at: datetime | None
    revoked_at: datetime | None
    last_used_at: datetime | None
    sealed: bytes | None


class Link(Record):
    engine_id: str
    url: str
    public_key: bytes
    sealed: bytes
    last_event: int
    delivered: int
    failures: int
    due_at: datetime


class Event(Record):
    engine_id: str
    sequence: int
    id: str
    type: str
    person_id: str | None
    decision: dict[str, str] | None
    created_at: datetime
    acknowledged_at: datetime | None
    merged_into: str | None


class Untold(Record):
    engine_id: str
    person_id: str
    pseudonym: str
    sequence: int


class EncryptionKey(Record):
    id: str
    kind: str
    engine_id: str | None
    state: str
    may_seal_files: bool
    created_at: datetime
    destroyed_at: datetime | None
