"""A door, and whom its rules let pass at a moment."""

from collections.abc import Mapping
from datetime import datetime, timedelta
from typing import Literal, get_args
from unicodedata import normalize
from zoneinfo import ZoneInfo

from pydantic import Field, JsonValue

from veilface import api
from veilface_auth.model import Record

Refusal = Literal["no_rule", "outside_hours"]


class Wiring(Record):
    """What opens a door. It is stored sealed, since an address can be as good as a key."""

    version: Literal[1] = 1
    actions: list[api.Action] = Field(repr=False)
    secret: str = Field(repr=False)


class Door(Record):
    id: str
    engine_id: str
    label: str | None
    timezone: str | None
    rules: list[api.Rule]
    # None once the key that sealed it has been given up.
    sealed: bytes | None
    created_at: datetime
    # Why its latest order to open failed, if it did.
    last_error: str | None = None

    def refuses(self, attributes: Mapping[str, JsonValue], moment: datetime) -> Refusal | None:
        if not self.rules:
            return None
        if not (theirs := [rule for rule in self.rules if _is_about(rule, attributes)]):
            return "no_rule"
        local = moment.astimezone(ZoneInfo(self.timezone or "UTC"))
        return None if any(_is_open(rule, local) for rule in theirs) else "outside_hours"


def _is_about(rule: api.Rule, attributes: Mapping[str, JsonValue]) -> bool:
    theirs = {_plain(name): _values(value) for name, value in attributes.items()}
    return all(not theirs.get(_plain(name), set()).isdisjoint(_values(each)) for name, each in rule.attributes.items())


def _values(value: object) -> set[str]:
    return {_plain(each) for each in (value if isinstance(value, list) else [value]) if isinstance(each, str | int)}


def _plain(value: str | int) -> str:
    """A spreadsheet gives "3" and "Night " where a rule says 3 and "night"."""
    return normalize("NFC", str(value).strip().casefold())


def _is_open(rule: api.Rule, local: datetime) -> bool:
    """By the clock on the wall: an hour that daylight saving repeats is open twice, and one that it skips never."""
    clock, start, end = f"{local:%H:%M}", rule.from_ or "00:00", rule.to or "24:00"
    if start < end:
        is_within, began = start <= clock < end, local.date()
    else:
        is_within, began = not end <= clock < start, local.date() - timedelta(days=clock < start)
    return is_within and (rule.days is None or get_args(api.Day)[began.weekday()] in rule.days)
