"""Enrolling many people through the API. An import can be run again: it skips who is registered or erased."""

from dataclasses import dataclass
from typing import Literal

from veilface.client import ApiError
from veilface.errors import STATUS

# These fail one photo or row. Any other refusal would fail the rest too, so it ends the import.
ITEM_CODES = {code for code, status in STATUS.items() if status in (400, 413, 415, 422)} | {"conflict"}

Status = Literal["enrolled", "added", "skipped", "failed"]

OTHER_NAME = "This external id is registered under another name."
ELSEWHERE = "This external id is registered, but has not opted in to this engine."
ERASED = "This person, or a photo of theirs, was erased. Take it out of your files, or give --include-erased."


@dataclass(frozen=True)
class Outcome:
    """What became of one photo or row. One that did not fail has a `code` if the server had a notice."""

    source: str
    status: Status
    code: str | None = None
    detail: str | None = None


def refused(source: str, error: ApiError) -> Outcome:
    """Raises the error again, unless it concerns this photo or row alone."""
    if error.code == "same_photo":
        return Outcome(source, "skipped", detail=error.detail)
    if error.code == "erased":
        return Outcome(source, "skipped", error.code, ERASED)
    if error.code not in ITEM_CODES:
        raise error
    return Outcome(source, "failed", error.code, error.detail)
