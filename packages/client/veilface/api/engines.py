from datetime import datetime
from typing import Annotated, Self

from pydantic import BaseModel, ConfigDict, Field, model_validator

from veilface.api.fields import (
    MAX_DIMENSION,
    MAX_THRESHOLD,
    MIN_THRESHOLD,
    Days,
    EngineId,
    Release,
    Request,
    Text,
    without_defaults,
)
from veilface.api.links import Link, LinkRequest
from veilface.api.liveness import DEFAULT_LIVENESS_THRESHOLD, Liveness

Rate = Annotated[float, Field(ge=1e-9, lt=1)]


class Policy(Request):
    """What an engine asks of the people in it, and how it treats them."""

    model_config = ConfigDict(strict=True)

    purpose: Text = "Face authentication"
    notice: str | None = Field(None, max_length=10_000, description="What a person reads before they opt in.")
    notice_version: Text | None = None
    release: Release = Field(["name"], description="The most that its keys are told, whatever a consent allows.")
    consent_days: Days | None = Field(None, description="How long a new consent lasts at most.")
    inactivity_days: Days | None = Field(None, description="A consent that goes unused for this long is withdrawn.")
    pseudonyms: bool = Field(True, description="Whether its keys see ids that no other engine's do.")
    verify_only: bool = Field(False, description="Whether identify is refused.")
    liveness: Liveness = Field("passive", description="How a person is told from a picture. `off` is for files.")
    liveness_threshold: float = Field(
        DEFAULT_LIVENESS_THRESHOLD, ge=0.05, le=0.99, description="The least passive score that counts as live."
    )
    lockout_attempts: int = Field(
        5, ge=0, le=1000, description="Failed verifications of one person, or challenges of one key. 0 is no limit."
    )
    lockout_seconds: int = Field(300, ge=1, le=86_400)


class ModelChoice(Request):
    model_config = ConfigDict(strict=True)

    model: Text | None = None
    threshold: float | None = Field(None, ge=MIN_THRESHOLD, le=MAX_THRESHOLD)
    false_match_rate: Rate | None = None

    @model_validator(mode="after")
    def _one_way_to_decide(self) -> Self:
        if self.threshold is not None and self.false_match_rate is not None:
            raise ValueError("give threshold or false_match_rate, not both")
        return self


class EngineRequest(ModelChoice, Policy):
    model_config = ConfigDict(json_schema_extra={"examples": [{"id": "office"}]})

    id: EngineId
    dimension: int | None = Field(None, ge=2, le=MAX_DIMENSION)
    clusters: int | None = Field(None, ge=0, le=4096)
    probe_clusters: int | None = Field(None, ge=1, le=4096)
    link: LinkRequest | None = Field(None, description="For a vendor that matches by itself.")

    @model_validator(mode="after")
    def _linked_or_hosted(self) -> Self:
        hosted = (self.model, self.dimension, self.threshold, self.false_match_rate, self.clusters, self.probe_clusters)
        if self.link and any(value is not None for value in hosted):
            raise ValueError("a linked engine has no gallery here, so it takes no model, threshold or clusters")
        return self


class EngineChange(Policy):
    """Only the fields that are sent change."""

    model_config = ConfigDict(json_schema_extra=without_defaults)

    probe_clusters: int | None = Field(None, ge=1, le=4096, description="Null makes the search exact.")
    false_match_rate: Rate | None = Field(None, description="It also takes the place of a fixed threshold.")
    recalibrate: bool = Field(False, description="Take the installed model's table, and forget any tightening.")

    @model_validator(mode="after")
    def _changes_something(self) -> Self:
        if not self.model_fields_set:
            raise ValueError("give a field to change")
        if "false_match_rate" in self.model_fields_set and self.false_match_rate is None:
            raise ValueError("false_match_rate cannot be cleared: give a number")
        return self


class MoveRequest(ModelChoice):
    model: Text
    drop_unmovable: bool = Field(False, description="Finish even though some people have no usable kept photo.")


class Move(BaseModel):
    model: str
    done: bool
    templates: int = Field(description="Made with the new model so far.")
    unusable_photos: int = 0


class Engine(Policy):
    """A linked engine has the model `linked`, and zeros for what describes a gallery."""

    model_config = ConfigDict(extra="ignore", strict=False)

    id: str
    model: str
    dimension: int
    people: int = 0
    templates: int
    threshold: float = Field(description="For identify, at the gallery's present size.")
    verify_threshold: float
    false_match_rate: float | None = Field(description="Per attempt. Null when the threshold is fixed.")
    calibrated: bool = Field(description="Whether the model's calibration covers this threshold.")
    expected_false_match_rate: float | None = Field(None, description="Of one identify, if the calibration tells.")
    expected_false_non_match_rate: float | None = Field(None, description="Likewise, with one enrolled photo.")
    tightened_by: float = Field(0, description="What the engine has taken off its thresholds, to keep its rate.")
    enrolments_checked: int = Field(0, description="The newcomers against whom it has checked that rate.")
    better_model: str | None = Field(None, description="The model to move to, once the gallery has outgrown its own.")
    warnings: list[str]
    clusters: int | None
    probe_clusters: int | None
    cluster_count: int
    blocks: int
    pending_jobs: int
    created_at: datetime
    link: Link | None = None
    webhook: Link | None = Field(None, description="Of a hosted engine, for a key that may manage it.")
    moving_to: str | None = Field(None, description="The model of a move that is under way.")
    rotating: bool = False
