"""An engine is hosted, with a gallery here, or linked to a vendor that matches by itself."""

from datetime import datetime
from typing import Any, NoReturn, Self

from pydantic import Field, JsonValue

from veilface import api
from veilface.errors import Problem
from veilface.models.tables import Calibration
from veilface_auth.model import Record
from veilface_auth.model.pseudonyms import Pseudonyms


class Calibrated(Record):
    false_match_rate: float
    calibration: Calibration


class Matching(Record):
    """How faces are compared, which is what a move to another model changes."""

    model: str
    dimension: int
    model_fingerprints: list[str] | None
    # A fixed threshold, or a rate for the threshold to follow.
    rule: float | Calibrated

    def columns(self) -> dict[str, JsonValue]:
        rule = self.rule.model_dump() if isinstance(self.rule, Calibrated) else {"threshold": self.rule}
        unset = dict.fromkeys(("threshold", *Calibrated.model_fields))
        return unset | rule | self.model_dump(include={"model", "dimension", "model_fingerprints"})

    @property
    def false_match_rate(self) -> float | None:
        return self.rule.false_match_rate if isinstance(self.rule, Calibrated) else None

    @property
    def calibration(self) -> Calibration | None:
        return self.rule.calibration if isinstance(self.rule, Calibrated) else None


class _Engine(Record):
    id: str
    policy: api.Policy
    pseudonym_key: bytes | None = Field(repr=False)
    people: int
    created_at: datetime
    inactivity_since: datetime | None

    @property
    def pseudonyms(self) -> Pseudonyms:
        return Pseudonyms(self.pseudonym_key if self.policy.pseudonyms else None)


class Hosted(_Engine, Matching):
    key_id: str
    previous_key_id: str | None
    successor_id: str | None
    clusters: int | None
    probe_clusters: int | None
    gallery_version: int
    templates: int
    next_serial: int
    tightened_by: float
    enrolments_checked: int

    def hosted(self) -> Self:
        return self

    def linked(self) -> NoReturn:
        raise Problem("not_found", f"Engine {self.id} is hosted here, not linked to a vendor.")


class Linked(_Engine):
    def linked(self) -> Self:
        return self

    def hosted(self) -> NoReturn:
        raise Problem("invalid_request", f"Engine {self.id} is linked: its vendor keeps the gallery, and matches.")


Engine = Hosted | Linked


def engine_from(**row: Any) -> Engine:
    row["policy"] = api.Policy.model_validate(row["policy"], strict=False)
    if not row["dimension"]:
        return Linked(**row)
    return Hosted(**row, rule=Calibrated(**row) if row["calibration"] else row["threshold"])
