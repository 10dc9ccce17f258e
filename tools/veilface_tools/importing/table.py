"""A CSV or a workbook with a row for each person, or for each of their photos."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime
from functools import lru_cache, partial
from pathlib import Path
from zoneinfo import ZoneInfo

from veilface.api import MAX_ATTRIBUTE_BYTES
from veilface.client.options import AccessChange
from veilface.errors import Explained
from veilface_tools.importing import Outcome, headings
from veilface_tools.importing.people import Listed
from veilface_tools.lists import dates, spreadsheets, statuses
from veilface_tools.lists.paths import listing_of, locate

_DATED = ("start", "end", "until", "consent_end")
_EXPECTED = 'a column `photo`, and `external_id` or `name`. Name others as with --column "id=HEADING"'


@dataclass(frozen=True)
class Settings:
    encoding: str | None = None
    sheet: str | None = None
    roles: Mapping[str, str] = field(default_factory=dict)
    statuses: Mapping[str, str] = field(default_factory=dict)
    date_order: dates.Order | None = None
    zone: ZoneInfo | None = None


@dataclass(frozen=True, repr=False)
class Table:
    people: list[Listed]
    # The rows that failed, or are of someone who has left.
    others: list[Outcome]
    encoding: str
    # The heading that was taken for each role.
    roles: dict[str, str]


def read_table(path: Path, settings: Settings) -> Table:
    is_header = partial(headings.is_header, settings.roles)
    sheet = spreadsheets.read(path, is_header, _EXPECTED, settings.encoding, settings.sheet)
    reader, people, others = _Reader(sheet, settings), dict[str, Listed](), []
    listing = lru_cache(maxsize=64)(listing_of)
    for number, cells in sheet.rows.items():
        if reader.status(cells) == "left":
            others.append(Outcome(f"row {number}", "skipped", "left", "Its status says that the person has left."))
            continue
        try:
            person, photos = reader.parse(cells)
            earlier = people.setdefault(person.external_id, person)
            people[person.external_id] = person = _merged(earlier, person)
        except Explained as fault:
            others.append(Outcome(f"row {number}", "failed", "invalid_request", str(fault)))
            continue
        person.photos.extend((f"row {number}, {photo}", locate(path.parent, photo, listing)) for photo in photos)
    if not sheet.rows:
        raise Explained(f"{path} has a header, and no row below it.")
    roles = {role: sheet.header[place] for role, place in reader.columns.roles.items()}
    return Table(list(people.values()), others, sheet.encoding, roles)


class _Reader:
    def __init__(self, sheet: spreadsheets.Sheet, settings: Settings) -> None:
        self._header, self.columns = sheet.header, headings.assign(sheet.header, settings.roles)
        dated = ((number, self._cell(cells, role)) for number, cells in sheet.rows.items() for role in _DATED)
        self._calendar = dates.Calendar(dates.settle_order(dated, settings.date_order), settings.zone)
        self._statuses = statuses.meanings(settings.statuses, self._cell(sheet.header, "status"))
        for number, cells in sheet.rows.items():
            if self.status(cells) is None:
                raise statuses.unknown(self._cell(cells, "status"), number)
        self._left = {self._who(cells)[0] for cells in sheet.rows.values() if self.status(cells) == "left"}

    def status(self, cells: list[str]) -> statuses.Status | None:
        return self._statuses.get(spreadsheets.plain(self._cell(cells, "status")))

    def parse(self, cells: list[str]) -> tuple[Listed, list[str]]:
        self._check(cells)
        external_id, name = self._who(cells)
        photos = [cells[place] for place in self.columns.photos if cells[place]]
        if not external_id or not photos:
            raise Explained("It names no photo." if external_id else "It has no id.")
        if any(len(text.splitlines()) > 1 for text in (external_id, name, *photos)):
            raise Explained("Its id, name or photo runs over several lines. Look for a stray quotation mark.")
        if spreadsheets.ROUNDED.fullmatch(external_id):
            raise Explained("A spreadsheet has rounded this id. Format the column as text, and enter the ids again.")
        if external_id in self._left:
            raise Explained("Another row says that this person has left. Keep one of them.")
        attributes = {heading: cells[place] for place, heading in self.columns.attributes.items() if cells[place]}
        if (consent_end := self._date(cells, "consent_end")) and consent_end <= datetime.now(UTC):
            raise Explained("Its consent has ended already.")
        return Listed(external_id, name or None, [], attributes, self._access(cells), consent_end), photos

    def _who(self, cells: list[str]) -> tuple[str, str]:
        name = self._cell(cells, "name")
        if "name" not in self.columns.roles:
            name = f"{self._cell(cells, 'first_name')} {self._cell(cells, 'last_name')}".strip()
        return self._cell(cells, "id") if "id" in self.columns.roles else name, name

    def _check(self, cells: list[str]) -> None:
        # A first column with no heading is the row index that pandas and R write.
        if any(cell and not "".join(self._header[place : place + 1]) for place, cell in enumerate(cells) if place):
            raise Explained("It has a value under no heading. Put a value that holds the separator in quotation marks.")
        for heading, cell in zip(self._header, cells, strict=False):
            if len(cell) > MAX_ATTRIBUTE_BYTES:
                raise Explained(f"Its `{heading}` has {len(cell):,} characters, and may have {MAX_ATTRIBUTE_BYTES:,}.")

    def _access(self, cells: list[str]) -> AccessChange | None:
        if (word := self._cell(cells, "until")) and dates.is_none(word):  # It may as well mean that they never paid.
            raise Explained(f"`{word}` is not a date. Write one, or leave the cell empty for no end.")
        access = AccessChange()
        if start := self._date(cells, "start"):
            access["from_"] = start
        if end := min(filter(None, (self._date(cells, "end"), self._date(cells, "until"))), default=None):
            access["until"] = end
        if self.status(cells) == "suspended":
            access["suspended"] = True
        return access or None

    def _date(self, cells: list[str], role: str) -> datetime | None:
        return self._calendar.under(self._cell(self._header, role), self._cell(cells, role), role)

    def _cell(self, cells: list[str], role: str) -> str:
        return cells[self.columns.roles[role]] if role in self.columns.roles else ""


def _merged(earlier: Listed, later: Listed) -> Listed:
    if earlier.name and later.name and earlier.name != later.name:
        raise Explained("An earlier row gives this id another name.")
    if differing := [key for key, value in later.attributes.items() if earlier.attributes.get(key, value) != value]:
        raise Explained(f"An earlier row gives this id another `{differing[0]}`.")
    limits = (earlier.access, later.access), (earlier.consent_end, later.consent_end)
    if any(first and second and first != second for first, second in limits):
        raise Explained("An earlier row gives this id other dates.")
    return replace(
        earlier,
        name=earlier.name or later.name,
        attributes=earlier.attributes | later.attributes,
        access=earlier.access or later.access,
        consent_end=earlier.consent_end or later.consent_end,
    )
