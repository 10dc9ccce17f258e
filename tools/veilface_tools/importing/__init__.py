"""Enrolling many people through the API. An import can be run again: it skips who is registered or erased."""

from dataclasses import dataclass
from typing import Literal

# These fail one photo or row. Any other refusal would fail the rest too, so it ends the import.
ITEM_CODES = frozenset(
    {
        "conflict",
        "different_person",
        "face_too_small",
        "invalid_embedding",
        "invalid_image",
        "invalid_request",
        "multiple_faces",
        "no_face",
        "poor_quality",
        "too_large",
        "unsupported_format",
    }
)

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
