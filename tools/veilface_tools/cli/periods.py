"""Times as people type them. None has the day and the month as bare numbers, since those are read both ways."""

import re
from datetime import UTC, date, datetime, time, timedelta, tzinfo

from veilface.errors import Explained

HELP = "Such as 9:00, 9am, yesterday, 2027-01-31 or '2027-01-31 18:00'."

_DAYS_AGO = {"today": 0, "yesterday": 1}
_TYPED = re.compile(
    r"(?P<day>today|yesterday|[0-9]{4}-[0-9]{2}-[0-9]{2})?[ t]*"
    r"((?P<hour>[0-9]{1,2})([:.](?P<minute>[0-9]{2})(:(?P<second>[0-9]{2}))?)? *(?P<half>am|pm)?)?"
)


def between(
    on: str | None, since: str | None, until: str | None, zone: tzinfo, today: date
) -> tuple[datetime, datetime]:
    """A bare date is the whole day. A bare time is on the day of `on` or of the other end, or else today."""
    try:
        (day, clock), (first, start), (last, end) = (_parts(text, today) for text in (on, since, until))
        if clock:
            raise Explained("--on takes a day. Give its hours as --since and --until.")
        first = first or day or last or today
        begins = _moment(first, start or time(), zone)
        if end is None or end == time.max:
            final = last or day or (first if end else max(first, today))
            ends = _moment(final + timedelta(days=1), time(), zone)
        else:
            is_overnight = last is None and start is not None and _moment(first, end, zone) < begins
            ends = _moment((last or day or first) + timedelta(days=is_overnight), end, zone)
    except (ValueError, OverflowError):
        raise Explained(f"That is not a date or a time. {HELP}") from None
    if ends <= begins:
        raise Explained("--until must come after --since.")
    return begins, ends


def edge(text: str, zone: tzinfo | None, *, is_end: bool) -> datetime:
    """One end of a period. A bare date is the whole day, which daylight saving can make 23 or 25 hours long."""
    try:
        moment = datetime.fromisoformat(text := text.strip())
        moment += timedelta(days=is_end and not re.search("[T :]", text, re.IGNORECASE))
        return moment if moment.tzinfo else moment.replace(tzinfo=zone) if zone else moment.astimezone()
    except (ValueError, OverflowError):
        raise Explained("Give a date or a time as 2027-01-31, 2027-01-31T18:00 or 2027-01-31T18:00Z.") from None


def month(text: str | None, today: date) -> str:
    if text is None or text.lower() in ("this", "last"):
        return f"{today.replace(day=1) - timedelta(days=(text or '').lower() == 'last'):%Y-%m}"
    if not (typed := re.fullmatch(r"(2[0-9]{3})-(0?[1-9]|1[0-2])", text)):
        raise Explained("A month is such as 2027-01, this or last.")
    return f"{typed[1]}-{typed[2]:0>2}"


def _parts(text: str | None, today: date) -> tuple[date | None, time | None]:
    if text is None:
        return None, None
    if not (text.strip() and (typed := _TYPED.fullmatch(text.strip().lower()))):
        moment = datetime.fromisoformat(text.strip())
        return moment.date(), moment.timetz()
    name = typed["day"]
    day = today - timedelta(days=_DAYS_AGO[name]) if name in _DAYS_AGO else date.fromisoformat(name) if name else None
    if typed["hour"] is None:
        return day, None
    hour, minute, second = (int(typed[part] or 0) for part in ("hour", "minute", "second"))
    if typed["half"]:
        if not 1 <= hour <= 12:
            raise ValueError("no such hour")
        hour = hour % 12 + 12 * (typed["half"] == "pm")
    return day, time.max if (hour, minute, second) == (24, 0, 0) else time(hour, minute, second)


def _moment(day: date, clock: time, zone: tzinfo) -> datetime:
    return datetime.combine(day, clock, clock.tzinfo or zone).astimezone(UTC)
