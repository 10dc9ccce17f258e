"""Reading a staff list. A row that cannot be read changes nothing, and keeps whomever it may be about."""

import re
from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime
from functools import lru_cache
from pathlib import Path
from zoneinfo import ZoneInfo

from pydantic import ValidationError

from veilface import api
from veilface.api.syncing import identity
from veilface.client import options
from veilface.errors import Explained
from veilface_tools.lists import columns, dates, spreadsheets, statuses
from veilface_tools.lists.paths import listing_of, locate
from veilface_tools.lists.spreadsheets import Sheet, plain
from veilface_tools.photo_files import photos_in
from veilface_tools.syncing.report import Line, Reading

MAX_ROWS = 100_000
_TOTAL = re.compile(r"((grand|sub)[ -]?)?totals?\b.*|(head ?)?count\b.*", re.IGNORECASE)
_FAILED_FORMULA = re.compile(r"#(N/A|[A-Z/0]+[!?])")
_EXPECTED = 'a column of ids, such as `Employee ID`. Name another with --column "id=HEADING"'


@dataclass(frozen=True)
class Settings:
    choices: columns.Choices = field(default_factory=lambda: columns.Choices({}, {}))
    statuses: Mapping[str, str] = field(default_factory=dict)
    date_order: dates.Order | None = None
    zone: ZoneInfo | None = None
    id_prefix: str = ""
    photos: Path | None = None
    encoding: str | None = None
    sheet: str | None = None


@dataclass(frozen=True, repr=False)
class Member:
    row: options.SyncRow
    number: int | None = field(default=None, compare=False)
    photo: Path | None = field(default=None, compare=False)
    # Only for the file of links. It is not sent.
    email: str = field(default="", compare=False)


@dataclass(frozen=True, repr=False)
class StaffList:
    reading: Reading
    # By `identity`.
    members: dict[str, Member]
    unread: list[Line]
    # The `identity` of every id and name that an unread row may hold.
    doubtful_ids: set[str]
    doubtful_names: set[str]


def read(path: Path, settings: Settings) -> StaffList:
    if settings.id_prefix[-1:].isdigit():
        raise Explained("--id-prefix ends in a digit, which would run into the ids. End it with a dash.")
    sheet = spreadsheets.read(path, settings.choices.is_header, _EXPECTED, settings.encoding, settings.sheet)
    if len(sheet.rows) > MAX_ROWS:
        raise Explained(f"{path} has over {MAX_ROWS:,} rows. Export only those who are in this engine.")
    reader, unread, ids, names = _Reader(path, sheet, settings), [], set[str](), set[str]()
    by_id: dict[str, list[Member]] = defaultdict(list)
    for number, cells in sheet.rows.items():
        try:
            if number not in reader.people:
                unread.append(Line(row=number, action="skipped", detail="It is a total or a note, not a person."))
            else:
                member = reader.member(number, cells)
                by_id[identity(member.row["external_id"])].append(member)
                continue
        except _Unreadable as fault:
            unread.append(Line(row=number, action="failed", detail=str(fault)))
        ids.update(map(identity, reader.possible_ids(cells)))
        names.add(identity(reader.name(cells)))
    members = {}
    for key, rows in by_id.items():
        if one := _one_of(rows):
            members[key] = one
        else:
            numbers = ", ".join(str(each.number) for each in rows)
            detail = f"Rows {numbers} have this id, and differ. Keep one."
            unread.append(
                Line(row=rows[0].number, external_id=rows[0].row["external_id"], action="failed", detail=detail)
            )
            ids.add(key)
    if not members:
        cause = next((f" Row {line.row}: {line.detail}" for line in unread if line.action == "failed"), "")
        raise Explained(f"{path} has no row that can be read as a person, so nothing was changed.{cause}")
    return StaffList(reader.reading(), members, unread, ids, names - {""})


def _one_of(rows: list[Member]) -> Member | None:
    """Someone who was hired again has a row for each time."""
    current = [each for each in rows if not each.row.get("has_left")] or rows[:1]
    key = identity(current[0].row["external_id"])
    alike = [replace(each, row={**each.row, "external_id": key}) for each in current]
    return current[0] if all(each == alike[0] for each in alike) else None


class _Unreadable(Exception):
    """It concerns one row. Any other fault would have the whole list misread."""


class _Reader:
    def __init__(self, path: Path, sheet: Sheet, settings: Settings) -> None:
        self._sheet, self._settings, self._now = sheet, settings, datetime.now(UTC)
        self._columns = columns.assign(sheet.header, settings.choices)
        self._roles = roles = self._columns.roles
        self._used = {*roles.values(), *self._columns.attributes.values()}
        self.people = {number for number, cells in sheet.rows.items() if self._is_person(cells)}
        rows = [(number, cells) for number, cells in sheet.rows.items() if number in self.people]
        dated = ((number, self._cell(cells, role)) for number, cells in rows for role in ("start", "end", "until"))
        self._calendar = dates.Calendar(dates.settle_order(dated, settings.date_order), settings.zone)
        self._statuses = statuses.meanings(settings.statuses, self._cell(sheet.header, "status"))
        self._folder, self._listing = settings.photos or path.parent, lru_cache(maxsize=64)(listing_of)
        self._photos = _by_identity(photos_in(settings.photos)) if settings.photos else {}

    def reading(self) -> Reading:
        header, zone = self._sheet.header, self._settings.zone
        return Reading(
            sheet=self._sheet.name,
            encoding=self._sheet.encoding,
            columns={role: header[place] for role, place in self._roles.items()},
            attributes={key: header[place] for key, place in self._columns.attributes.items()},
            left_out=[heading for place, heading in enumerate(header) if heading and place not in self._used],
            date_order=self._calendar.order,
            timezone=zone.key if zone else f"this machine's ({self._now.astimezone().tzname()})",
        )

    def member(self, number: int, cells: list[str]) -> Member:
        written = self._cell(cells, "id")
        if spreadsheets.ROUNDED.fullmatch(written):
            raise Explained(f"A spreadsheet has rounded the id in row {number}. Export that column as text.")
        self._check(cells)
        if (status := self._statuses.get(plain(self._cell(cells, "status")))) is None:
            raise statuses.unknown(self._cell(cells, "status"), number)
        start, end, until = (self._date(cells, role) for role in ("start", "end", "until"))
        row = options.SyncRow(external_id=self.external_id(written), name=self.name(cells) or None)
        last = min(filter(None, (end, until)), default=None)
        # An export may say `Terminated` from the day on which notice is given.
        if status == "left" and not (end and end > self._now):
            row["has_left"] = True
        elif start and last and last <= start:
            raise _Unreadable("Its last day comes before its first. For someone who was hired again, clear the last.")
        elif end and end <= self._now:
            row["has_left"] = True
        elif (word := self._cell(cells, "until")) and dates.is_none(word):
            # It may as well mean that they never paid.
            heading = self._cell(self._sheet.header, "until")
            raise _Unreadable(f"Under `{heading}`, `{word}` is not a date. Write one, or 9999-12-31 for no end.")
        else:
            row["attributes"] = {
                key: _one_line(cells[place]) or None for key, place in self._columns.attributes.items()
            }
            row["access"] = self._access(start, last, status == "suspended")
        _validate(row)
        named = self._cell(cells, "photo")
        photo = locate(self._folder, named, self._listing) if named else self._photos.get(identity(written))
        return Member(row, number, photo, self._cell(cells, "email"))

    def external_id(self, written: str) -> str:
        return self._settings.id_prefix + re.sub(r"^([0-9]+)\.0+$", r"\1", written)

    def possible_ids(self, cells: list[str]) -> list[str]:
        """Of a row that was not read. Another column's number, such as a count or a manager's id, is no one's id."""
        written = cells if self._is_shifted(cells) else [self._cell(cells, "id")]
        return [] if self._is_total(cells) else [self.external_id(cell) for cell in written if cell]

    def name(self, cells: list[str]) -> str:
        """Beside `Surname`, a column `Name` may hold the whole name or only the rest of it."""
        first, whole, last = (_one_line(self._cell(cells, role)) for role in ("first_name", "name", "last_name"))
        if whole and ((first and last) or (first or last).casefold() in whole.casefold()):
            return whole
        return " ".join(filter(None, (first, whole, last)))

    def _is_total(self, cells: list[str]) -> bool:
        written, filled = self._cell(cells, "id"), [cell for cell in cells if cell]
        return bool(_TOTAL.fullmatch(written) or (_TOTAL.fullmatch(filled[0]) and (not written or len(filled) <= 2)))

    def _is_shifted(self, cells: list[str]) -> bool:
        last = max(place for place, heading in enumerate(self._sheet.header) if heading)
        return self._sheet.name is None and any(cells[last + 1 :])

    def _is_person(self, cells: list[str]) -> bool:
        written, filled = self._cell(cells, "id"), [cell for cell in cells if cell]
        has_names = not self._roles.keys().isdisjoint(("name", "first_name", "last_name"))
        if self._is_total(cells):
            return False
        if len(filled) == 1 and (has_names or written.count(" ") > 1):
            return filled[0] != written and bool(self.name(cells))
        return bool(written or self.name(cells)) and plain(written) != plain(self._cell(self._sheet.header, "id"))

    def _check(self, cells: list[str]) -> None:
        header = self._sheet.header
        if self._is_shifted(cells):
            raise _Unreadable(
                "It has a value under no heading. Put a value that holds the separator in quotation marks."
            )
        for place in self._used:
            if len(cells[place]) > api.MAX_ATTRIBUTE_BYTES:
                raise _Unreadable(f"Its `{header[place]}` is over {api.MAX_ATTRIBUTE_BYTES:,} characters.")
            if _FAILED_FORMULA.fullmatch(cells[place]):
                raise _Unreadable(f"Its `{header[place]}` is {cells[place]}, from a formula that failed.")
        if not self._cell(cells, "id"):
            raise _Unreadable("It has no id.")

    def _access(self, start: datetime | None, last: datetime | None, suspends: bool) -> options.AccessChange | None:
        """A date that the list has no column for stays as it is."""
        access = options.AccessChange()
        if "start" in self._roles:
            access["from_"] = start
        if "end" in self._roles or "until" in self._roles:
            access["until"] = last
        if suspends:
            access["suspended"] = True
        return access or None

    def _date(self, cells: list[str], role: str) -> datetime | None:
        try:
            return self._calendar.under(self._cell(self._sheet.header, role), self._cell(cells, role), role)
        except Explained as fault:
            raise _Unreadable(fault) from None

    def _cell(self, cells: list[str], role: str) -> str:
        return cells[self._roles[role]] if role in self._roles else ""


def _validate(row: options.SyncRow) -> None:
    """The server would refuse a whole batch for one bad row."""
    try:
        api.SyncRow.model_validate(row)
    except ValidationError as error:
        fault = error.errors()[0]
        raise _Unreadable(f"{fault['loc'][0]}: {fault['msg']}.") from None


def _one_line(text: str) -> str:
    return " ".join(text.split())


def _by_identity(photos: Iterable[Path]) -> dict[str, Path]:
    """Without an id that two files share, since a guess could enrol the wrong face."""
    found = defaultdict(list)
    for photo in photos:
        found[identity(photo.stem)].append(photo)
    return {key: paths[0] for key, paths in found.items() if len(paths) == 1}
