"""A CSV or a workbook with a row for each person, or for each of their photos."""

import re
from collections import Counter
from dataclasses import dataclass, replace
from functools import lru_cache
from pathlib import Path

from veilface.errors import Explained
from veilface_tools import spreadsheets
from veilface_tools.importing import Outcome
from veilface_tools.importing.paths import listing_of, locate
from veilface_tools.importing.people import Listed

_PHOTO = re.compile(r"(photo|image|picture|file)s?(path|file|name|filename)?\d*|path")
_IDS = ("externalid", "id")
_NAMES = ("name", "fullname")


@dataclass(frozen=True, repr=False)
class Table:
    people: list[Listed]
    failures: list[Outcome]
    encoding: str


def read_table(path: Path, encoding: str | None = None, sheet_name: str | None = None) -> Table:
    sheet = spreadsheets.read(path, _is_header, "a column `photo`, and `external_id` or `name`", encoding, sheet_name)
    columns = _Columns(sheet.header)
    people: dict[str, Listed] = {}
    failures = []
    listing = lru_cache(maxsize=64)(listing_of)
    for number, cells in sheet.rows.items():
        try:
            person, photos = columns.parse(cells)
            earlier = people.setdefault(person.external_id, person)
            people[person.external_id] = person = _merged(earlier, person)
        except Explained as fault:
            failures.append(Outcome(f"row {number}", "failed", "invalid_request", str(fault)))
            continue
        person.photos.extend((f"row {number}, {photo}", locate(path.parent, photo, listing)) for photo in photos)
    if not sheet.rows:
        raise Explained(f"{path} has a header, and no row below it.")
    return Table(list(people.values()), failures, sheet.encoding)


def _is_header(cells: list[str]) -> bool:
    return any(map(_PHOTO.fullmatch, cells)) and any(cell in _IDS + _NAMES for cell in cells)


class _Columns:
    def __init__(self, header: list[str]) -> None:
        plain = [spreadsheets.plain(heading) for heading in header]
        self._photos = [index for index, heading in enumerate(plain) if _PHOTO.fullmatch(heading)]
        self._id, self._name = (next((plain.index(h) for h in kind if h in plain), None) for kind in (_IDS, _NAMES))
        others = {index: heading for index, heading in enumerate(header) if heading and index not in self._photos}
        for heading, count in Counter(plain[index] or others[index] for index in others).items():
            if count > 1:
                raise Explained(f"The column `{heading}` appears twice. Rename one.")
        self._attributes = {index: heading for index, heading in others.items() if index not in (self._id, self._name)}
        self._header = header

    def parse(self, cells: list[str]) -> tuple[Listed, list[str]]:
        # A first column with no heading is the row index that pandas and R write.
        if any(cell and not "".join(self._header[index : index + 1]) for index, cell in enumerate(cells) if index):
            raise Explained("It has a value under no heading. Put a value that holds the separator in quotation marks.")
        name = "" if self._name is None else cells[self._name]
        external_id = name if self._id is None else cells[self._id]
        photos = [cells[index] for index in self._photos if cells[index]]
        if not external_id or not photos:
            raise Explained("It names no photo." if external_id else "It has no id.")
        if any(len(text.splitlines()) > 1 for text in (external_id, name, *photos)):
            raise Explained("Its id, name or photo runs over several lines. Look for a stray quotation mark.")
        if spreadsheets.ROUNDED.fullmatch(external_id):
            raise Explained("A spreadsheet has rounded this id. Format the column as text, and enter the ids again.")
        attributes = {heading: cells[index] for index, heading in self._attributes.items() if cells[index]}
        return Listed(external_id, name or None, [], attributes), photos


def _merged(earlier: Listed, later: Listed) -> Listed:
    if earlier.name and later.name and earlier.name != later.name:
        raise Explained("An earlier row gives this id another name.")
    if differing := [key for key, value in later.attributes.items() if earlier.attributes.get(key, value) != value]:
        raise Explained(f"An earlier row gives this id another `{differing[0]}`.")
    return replace(earlier, name=earlier.name or later.name, attributes=earlier.attributes | later.attributes)
