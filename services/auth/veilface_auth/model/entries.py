"""The lines of keyvault's ledger: see veilface.runtime.ledger."""

from datetime import datetime
from typing import Annotated, Literal

from pydantic import Field, TypeAdapter, ValidationError

from veilface.errors import Explained
from veilface.runtime import ledger
from veilface.runtime.ids import new_id, now
from veilface_auth.model import Record

# As `requested_by`, for what no one asked for.
NO_KEY = "00000000-0000-0000-0000-000000000000"


class _Line(Record):
    version: int = ledger.VERSION
    id: str = Field(default_factory=new_id)


class Revoked(_Line):
    kind: Literal["revocation"] = "revocation"


class ErasedId(_Line):
    kind: Literal["erased_id"] = "erased_id"


class Erasure(_Line):
    kind: Literal["erasure"] = "erasure"
    person_id: str
    # "person", "photo ID" or "engine ID"; or "gallery ID" for a whole engine, with its own id as `person_id`.
    target: str
    # The person's id, as the caller knew it.
    subject: str | None = None
    requested_by: str = NO_KEY
    requested_at: datetime = Field(default_factory=now)
    # Of a consent that ended by itself, as in `Lapsed`.
    lapsed_engine: str | None = None
    last_active: datetime | None = None

    @property
    def engine_id(self) -> str | None:
        return self.target.partition(" ")[2] if self.target.startswith(("engine ", "gallery ")) else None

    @property
    def photo_id(self) -> str | None:
        return self.target.removeprefix("photo ") if self.target.startswith("photo ") else None

    @property
    def erased(self) -> Literal["person", "photo", "consent", "engine"]:
        if self.target.startswith("gallery "):
            return "engine"
        return "consent" if self.engine_id else "photo" if self.photo_id else "person"


class Receipted(_Line):
    """An erasure that is known only from its receipt, and so by the ids that its caller knew."""

    kind: Literal["receipt"] = "receipt"
    person_id: str | None
    erased: str
    engine: str | None
    photo_id: str | None
    requested_at: datetime


class Lapsed(_Line):
    """A consent ended by itself, and its templates were kept. A backup that knows of later activity is right."""

    kind: Literal["lapse"] = "lapse"
    person_id: str
    lapsed_engine: str
    last_active: datetime


class Merged(_Line):
    """A restore may bring both records back. An erasure of the one that was kept then takes the former one too."""

    kind: Literal["merge"] = "merge"
    person_id: str
    former_id: str
    merged_at: datetime = Field(default_factory=now)


class Told(_Line):
    """A vendor may have had this event."""

    kind: Literal["event"] = "event"
    engine: str
    sequence: int
    person_id: str
    pseudonym: str


class Recovered(_Line):
    """The ledger's end was lost."""

    kind: Literal["recovery"] = "recovery"
    at: datetime


Line = Revoked | ErasedId | Erasure | Receipted | Lapsed | Merged | Told | Recovered
_LINES: TypeAdapter[Line] = TypeAdapter(Annotated[Line, Field(discriminator="kind")])


def parse_line(text: str) -> Line:
    try:
        return _LINES.validate_json(text)
    except ValidationError:
        raise Explained("The ledger has a line that this release cannot read. Use the one that wrote it.") from None
