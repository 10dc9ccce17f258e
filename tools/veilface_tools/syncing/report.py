"""What a sync did, or would do."""

from typing import Literal

from pydantic import BaseModel

from veilface import api

Action = Literal[
    "invited",
    "enrolled",
    "added",
    "updated",
    "withdrawn",
    "closed",
    "revoked",
    "unchanged",
    "waiting",
    "skipped",
    "failed",
]


class Line(BaseModel):
    # None for someone who is absent from the list.
    row: int | None = None
    external_id: str | None = None
    name: str | None = None
    action: Action
    changes: list[api.SyncChange] = []
    detail: str | None = None


class Reading(BaseModel):
    """How the file was understood."""

    sheet: str | None
    encoding: str
    # The heading of each role, and of each attribute.
    columns: dict[str, str]
    attributes: dict[str, str]
    left_out: list[str]
    date_order: str | None
    timezone: str


class Report(BaseModel):
    dry_run: bool
    reading: Reading
    counts: dict[Action, int]
    # In the engine, and left alone: with no external id, or with one that an unread row may hold.
    without_external_id: int
    kept_in_doubt: int
    # Every row, but those that needed nothing.
    lines: list[Line]
    links: str | None = None
    # In a dry run, why a real one would stop.
    refusal: str | None = None
