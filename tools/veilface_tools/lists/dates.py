"""Dates as HR systems write them. Whether 03/04 is in March is never guessed."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from datetime import UTC, date, datetime, time, timedelta
from typing import Literal
from zoneinfo import ZoneInfo

from veilface.errors import Explained

Order = Literal["dmy", "mdy"]

_MONTHS = ["january", "february", "march", "april", "may", "june", "july", "august"]
_MONTHS += ["september", "october", "november", "december"]
_NONE = {"", "-", "--", "n/a", "na", "none", "null"}
_CLOCK = re.compile(r"(.+?)(?:T|,? +)(\d{1,2}):(\d\d)(?::(\d\d)(?:\.\d+)?)? ?([AP]M)? ?(Z|[+-]\d\d(?::?\d\d)?)?", re.I)
_YEAR_FIRST = re.compile(r"(\d{4})[-/.](\d{1,2})[-/.](\d{1,2})|(\d{4})(\d\d)(\d\d)")
_YEAR_LAST = re.compile(r"(\d{1,2})[-/.](\d{1,2})[-/.](\d{4}|\d\d)")
_NAMED = [
    re.compile(rf"(?:[a-z]+day,? )?{day_and_month}[-/, ]+(?P<year>\d{{4}}|\d\d)", re.I)
    for day_and_month in (
        r"(?P<day>\d{1,2})(?:st|nd|rd|th)?[-/. ]*(?P<month>[a-z]{3,})\.?",
        r"(?P<month>[a-z]{3,})[-/. ]*(?P<day>\d{1,2})(?:st|nd|rd|th)?",
    )
]
# Systems write 1900-01-01 or 9999-12-31 where there is no date.
_FIRST_YEAR, _LAST_YEAR = 1971, 8999
_YEARS_AHEAD = 20


def is_none(cell: str) -> bool:
    return cell.casefold() in _NONE


def settle_order(cells: Iterable[tuple[int, str]], given: Order | None) -> Order | None:
    """`cells` are by row number. One date such as 25/04/2027 settles them all. None if it makes no difference."""
    if given:
        return given
    shown: dict[Order | None, str] = {}
    for number, cell in cells:
        parts = _YEAR_LAST.fullmatch(_without_clock(cell))
        first, second = (int(parts[1]), int(parts[2])) if parts else (0, 0)
        if first != second and 0 < min(first, second) <= 12:
            order: Order | None = "dmy" if first > 12 else "mdy" if second > 12 else None
            shown.setdefault(order, f"`{cell}` in row {number}")
    if "dmy" in shown and "mdy" in shown:
        raise Explained(
            f"The date {shown['dmy']} has the day first, but {shown['mdy']} has the month first. "
            "Write them all one way, such as 2027-03-04."
        )
    if set(shown) == {None}:
        raise Explained(f"The date {shown[None]} can be read two ways. Give --date-order dmy or --date-order mdy.")
    return next(filter(None, shown), None)


@dataclass(frozen=True)
class Calendar:
    order: Order | None
    # None is this machine's.
    zone: ZoneInfo | None

    def under(self, heading: str, cell: str, role: str) -> datetime | None:
        try:
            return self.start(cell) if role == "start" else self.end(cell)
        except Explained as fault:
            raise Explained(f"Under `{heading}`, {fault}") from None

    def start(self, cell: str) -> datetime | None:
        moment = self._read(cell)
        if moment and moment.year > _LAST_YEAR:
            raise Explained(f"`{cell}` is no first day.")
        return self._in_utc(moment) if moment and moment.year >= _FIRST_YEAR else None

    def end(self, cell: str) -> datetime | None:
        """The first moment without access. A last day counts whole, also where an export adds 00:00 to it."""
        if (moment := self._read(cell)) is None or moment.year > _LAST_YEAR:
            return None
        if moment.year < _FIRST_YEAR:
            raise Explained(f"`{cell}` is no last day. Leave the cell empty for someone who has none.")
        return self._in_utc(moment + timedelta(days=1) if moment.time() == time() else moment)

    def _in_utc(self, moment: datetime) -> datetime:
        return moment.replace(tzinfo=moment.tzinfo or self.zone).astimezone(UTC)

    def _read(self, cell: str) -> datetime | None:
        if is_none(cell):
            return None
        try:
            return datetime.combine(self._day(_without_clock(cell)), _clock(cell))
        except ValueError:
            advice = "Format its column as dates." if cell.isdecimal() else "Write it as 2027-03-31."
            raise Explained(f"`{cell}` is not a date. {advice}") from None

    def _day(self, text: str) -> date:
        if parts := _YEAR_FIRST.fullmatch(text):
            return date(*(int(part) for part in parts.groups() if part))
        if parts := _YEAR_LAST.fullmatch(text):
            month, day = (parts[1], parts[2]) if self.order == "mdy" else (parts[2], parts[1])
            return date(_year(parts[3]), int(month), int(day))
        for parts in filter(None, (pattern.fullmatch(text) for pattern in _NAMED)):
            (number,) = (n for n, month in enumerate(_MONTHS, 1) if month.startswith(parts["month"].lower()))
            return date(_year(parts["year"]), number, int(parts["day"]))
        raise ValueError


def _without_clock(cell: str) -> str:
    cell = " ".join(cell.split())
    return parts[1] if (parts := _CLOCK.fullmatch(cell)) else cell


def _clock(cell: str) -> time:
    if (parts := _CLOCK.fullmatch(" ".join(cell.split()))) is None:
        return time()
    hour = int(parts[2]) % 12 + 12 * (parts[5].upper() == "PM") if parts[5] else int(parts[2])
    return time.fromisoformat(f"{hour:02}:{parts[3]}:{parts[4] or '00'}{(parts[6] or '').upper()}")


def _year(digits: str) -> int:
    if len(digits) == 4:
        return int(digits)
    return (year := 2000 + int(digits)) - 100 * (year > datetime.now(UTC).year + _YEARS_AHEAD)
