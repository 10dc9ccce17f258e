"""What a front desk asks: who came in, and why someone is not let in."""

from datetime import date, datetime

from pydantic import BaseModel, Field

from veilface.api.fields import Page


class Visitor(BaseModel):
    """With only the details that the key is told today."""

    id: str
    name: str | None = None
    external_id: str | None = None
    erased: bool = False


class Visit(BaseModel):
    """One person's grants at one door, each within two minutes of the one before."""

    at: datetime
    last_at: datetime
    engine: str
    door: str | None = Field(description="Null for a match at the engine's own routes.")
    person: Visitor | None = Field(description="Null if the door was opened by hand.")
    grants: int
    failed_orders: int = Field(description="The grants whose order to open failed. If all did, the door stayed shut.")


class PersonVisits(BaseModel):
    person: Visitor
    visits: int
    failed: int = Field(description="Those of the visits in which every order to open failed.")
    days: dict[date, int] = Field(description="Their visits on each day that has any.")


class DayVisits(BaseModel):
    day: date
    visits: int
    failed: int
    people: int


class MonthVisits(Page[PersonVisits]):
    """Only `items` is paged. Openings by hand are left out."""

    month: str
    timezone: str
    visits: int
    people: int
    days: list[DayVisits]


class Obstacle(BaseModel):
    """Allow for new values of `reason`."""

    reason: str = Field(examples=["consent_lapsed", "suspended", "expired", "outside_hours", "poor_photo"])
    detail: str
    advice: str
    at: datetime | None = Field(None, description="When it happened, or when it ends, as `detail` says.")


class RefusedAttempt(Obstacle):
    door: str | None


class Admission(BaseModel):
    """Whether a person would be let in now, if their face were recognised and judged live."""

    person: Visitor
    engine: str
    door: str | None
    allowed: bool
    obstacles: list[Obstacle] = Field(description="Every one, and not only the first. Any one stops them.")
    warnings: list[Obstacle] = Field(description="What does not stop them, but makes attempts fail.")
    refused: list[RefusedAttempt] = Field(description="Their latest attempts here that failed, newest first.")
    unrecognised: dict[str, int] = Field(
        description="By outcome, the attempts here in the last ten minutes that named no one. Theirs may be among them."
    )
