"""What a list's words for employment or membership mean. One that is not known stops the command."""

from collections.abc import Mapping
from typing import Literal, get_args

from veilface.errors import Explained
from veilface_tools.lists.spreadsheets import plain

Status = Literal["active", "suspended", "left"]

_USUAL: dict[Status, str] = {
    "active": "active current employed onleave leaveofabsence probation notice onboarding yes y true 1",
    "suspended": "suspended frozen",
    "left": "left leaver inactive terminated resigned retired dismissed former cancelled canceled no n false 0",
}


def meanings(given: Mapping[str, str], heading: str) -> dict[str, Status]:
    """By `plain` word. Under `Status` a blank is nothing to remark on, but under `Active` it may be a no."""
    known = {word: status for status, words in _USUAL.items() for word in words.split()}
    if plain(heading) not in ("active", "isactive"):
        known = {word: status for word, status in known.items() if word not in ("0", "1")} | {"": "active"}
    for word, status in given.items():
        if status not in _USUAL:
            raise Explained(f"--status takes WORD=MEANING, where MEANING is one of {', '.join(get_args(Status))}.")
        known[plain(word)] = status
    return known


def unknown(word: str, number: int) -> Explained:
    return Explained(
        f"The status `{word}` in row {number} is not one that Veilface knows. Say what it means, as with "
        f'--status "{word}=active" or --status "{word}=left", or pass over the column with --column status=.'
    )
