import re
from datetime import datetime
from typing import Annotated, Literal, Self

from pydantic import AfterValidator, BaseModel, ConfigDict, Field, StrictBool, StrictInt, model_validator

from veilface.api.access import WITH_FROM
from veilface.api.fields import EngineId, Request, Text, distinct, without_defaults

Day = Literal["mon", "tue", "wed", "thu", "fri", "sat", "sun"]
_CLOCK = r"([01][0-9]|2[0-3]):[0-5][0-9]"
_TOPIC = r"[^$#+][^#+]*"
_A_TIME = "must be a time of day, such as 07:30 or 22:00"
_Value = Text | StrictInt | StrictBool


def _like(pattern: str, advice: str) -> AfterValidator:
    """Pydantic's own refusal would quote the pattern."""

    def check(text: str) -> str:
        if not re.fullmatch(pattern, text):
            raise ValueError(advice)
        return text

    return AfterValidator(check)


_Start = Annotated[str, _like(_CLOCK, _A_TIME), Field(json_schema_extra={"pattern": f"^{_CLOCK}$"})]
_End = Annotated[str, _like(f"{_CLOCK}|24:00", _A_TIME), Field(json_schema_extra={"pattern": f"^({_CLOCK}|24:00)$"})]
_Topic = Annotated[Text, _like(_TOPIC, "must hold no wildcard (+ or #), and not begin with $")]


class Rule(Request):
    """Who may pass, and when. A part that is left out holds for everyone, every day or all day."""

    model_config = WITH_FROM

    attributes: dict[Text, _Value | Annotated[list[_Value], Field(min_length=1, max_length=256)]] = Field(
        {}, max_length=16, description="A person needs each of them. A list is a choice of values."
    )
    days: Annotated[list[Day], Field(min_length=1), AfterValidator(distinct)] | None = Field(
        None, description="On which the hours begin."
    )
    from_: _Start | None = Field(None, alias="from", examples=["22:00"])
    to: _End | None = Field(None, description="If it is before `from`, on the next day.")

    @model_validator(mode="after")
    def _has_hours(self) -> Self:
        if (self.from_ or "00:00") == self.to:
            raise ValueError("from and to are the same time; for the whole day, leave both out")
        return self


class _Action(Request):
    username: Text | None = None
    password: Text | None = Field(
        None,
        repr=False,
        description="Never shown. If it is left out of an action that is otherwise unchanged, it stays.",
    )

    @model_validator(mode="after")
    def _has_a_user(self) -> Self:
        if self.password and not self.username:
            raise ValueError("a password needs a username")
        return self


class HttpAction(_Action):
    type: Literal["http"]
    url: str = Field(max_length=2000)
    method: Literal["POST", "GET"] = "POST"
    auth: Literal["basic", "digest"] = Field("basic", description="How the password is sent.")


class MqttAction(_Action):
    type: Literal["mqtt"]
    topic: _Topic = Field(description="With no wildcard.")
    payload: Text | None = Field(None, description="In place of the JSON that describes the order.")
    url: str | None = Field(None, max_length=2000, description="mqtt:// or mqtts://. By default, the site's broker.")
    discovery: bool = Field(True, description="Whether to announce the door to Home Assistant.")


Action = Annotated[HttpAction | MqttAction, Field(discriminator="type")]


class _DoorSettings(Request):
    label: Text | None = None
    timezone: Text | None = Field(None, examples=["Europe/London"], description="Needed by rules with days or hours.")
    rules: list[Rule] = Field([], max_length=64, description="Any one lets a person pass. With none, everyone may.")
    actions: list[Action] = Field([], max_length=4, description="What opens the door.")


class DoorRequest(_DoorSettings):
    id: EngineId
    engine: EngineId


class DoorChange(_DoorSettings):
    """Only the fields that are sent change."""

    model_config = ConfigDict(json_schema_extra=without_defaults)

    new_secret: bool = False

    @model_validator(mode="after")
    def _changes_something(self) -> Self:
        if not self.model_fields_set:
            raise ValueError("give a field to change")
        return self


class Door(BaseModel):
    id: str
    engine: str
    label: str | None
    timezone: str | None
    rules: list[Rule]
    actions: list[Action] | None = Field(description="Null for a key that may not change them.")
    created_at: datetime
    secret: str | None = Field(None, description="Signs its HTTP requests. Shown only when it is made.", repr=False)
    warnings: list[str] = []


class Opening(BaseModel):
    id: str
    opened: bool = Field(description="Whether every action's order was delivered.")
    errors: list[str]
