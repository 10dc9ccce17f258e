from typing import Annotated

from pydantic import BaseModel, Field, JsonValue

from veilface.api.fields import Face


class MatchedPerson(BaseModel):
    id: str
    name: str | None
    external_id: str | None
    attributes: dict[str, JsonValue] = Field({}, exclude_if=lambda value: not value, description="Left out if empty.")


class Decision(BaseModel):
    id: str
    outcome: Annotated[str, Field(examples=["match", "no_match", "ambiguous", "not_live"])]
    person: MatchedPerson | None = None
    distance: float | None = None
    face: Face | None = None
    liveness: Annotated[str, Field(examples=["not_checked", "passed", "failed"])] = "not_checked"
