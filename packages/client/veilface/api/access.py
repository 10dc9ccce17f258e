"""Access is the operator's say over a person at an engine. Consent is the person's own, and is apart from it."""

from datetime import UTC, datetime
from typing import Annotated, Self

from pydantic import AfterValidator, AwareDatetime, BaseModel, ConfigDict, Field, StrictBool, model_validator

from veilface.api.fields import Request, without_defaults

# `from` is a keyword in Python.
WITH_FROM = ConfigDict(serialize_by_alias=True, validate_by_name=True)


def _within_reach(moment: datetime) -> datetime:
    """A day is left at either end, for time zones."""
    if not datetime(1970, 1, 2, tzinfo=UTC) <= moment <= datetime(9999, 1, 1, tzinfo=UTC):
        raise ValueError("must lie between the years 1970 and 9998")
    return moment


Moment = Annotated[AwareDatetime, AfterValidator(_within_reach)]


class AccessChange(Request):
    """Only the fields that are sent change, so that to renew someone does not end their suspension."""

    model_config = WITH_FROM | ConfigDict(json_schema_extra=without_defaults)

    from_: Moment | None = Field(None, alias="from", description="Null is no start.")
    until: Moment | None = Field(None, description="The first moment without access. Null is no end.")
    suspended: StrictBool = False

    @model_validator(mode="after")
    def _makes_sense(self) -> Self:
        if not self.model_fields_set:
            raise ValueError("give from, until or suspended")
        if self.from_ and self.until and self.until <= self.from_:
            raise ValueError("until must come after from")
        return self


class Access(BaseModel):
    model_config = WITH_FROM

    engine: str
    from_: datetime | None = Field(None, alias="from")
    until: datetime | None = None
    suspended: bool = False
    reason: str | None = Field(
        None,
        description="Why they are denied at present, if they are.",
        examples=["suspended", "not_started", "expired"],
    )
