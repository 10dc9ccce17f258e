from datetime import datetime
from typing import Annotated, Self

from pydantic import BaseModel, Field, JsonValue, model_validator

from veilface.api.fields import Face, Request, Text, when_set


class Claim(Request):
    """Who a verify is about."""

    person_id: str | None = Field(None, min_length=1, max_length=64)
    external_id: Text | None = Field(None, description="In place of `person_id`.")
    reference: Text | None = Field(
        None, description="Your own id for the attempt. It is audited, so name no one in it."
    )
    sign: bool = Field(False, description="Whether the decision is to have a `signature`.")

    @model_validator(mode="after")
    def _names_one_person(self) -> Self:
        if (self.person_id is None) == (self.external_id is None):
            raise ValueError("give person_id or external_id, and not both")
        return self


class MatchedPerson(BaseModel):
    id: str
    name: str | None
    external_id: str | None
    attributes: dict[str, JsonValue] = Field({}, exclude_if=lambda value: not value, description="Left out if empty.")


class Decision(BaseModel):
    id: str
    outcome: Annotated[str, Field(examples=["match", "no_match", "ambiguous", "not_live", "denied"])]
    person: MatchedPerson | None = None
    distance: float | None = None
    face: Face | None = None
    liveness: Annotated[str, Field(examples=["not_checked", "passed", "failed"])] = "not_checked"
    door: str | None = when_set("Where the attempt was made.")
    access: str | None = when_set("At a door: `granted` or `denied`.")
    reason: str | None = when_set(
        "At a door, or with the outcome `denied`: `allowed`, `suspended`, `not_started`, `expired`, `no_rule`, "
        "`outside_hours`, `no_consent`, `locked_out`, or the outcome itself."
    )
    opened: bool | None = when_set("Whether the door's orders to open were all delivered, if it sent any.")
    reference: str | None = when_set("The caller's own.")
    engine: str | None = when_set("With a signature.")
    at: datetime | None = when_set("With a signature, and from a camera.")
    signature: str | None = when_set("The other fields but `face`, as a JWS, if `sign` asked for it.")

    @property
    def is_recognised(self) -> bool:
        """Not whether to let them in: only the outcome `match` says that."""
        return self.outcome in ("match", "denied")
