from datetime import date, datetime
from zoneinfo import ZoneInfo

import pytest

from veilface.errors import Explained
from veilface_tools.cli import periods

LONDON, TODAY = ZoneInfo("Europe/London"), date(2027, 3, 29)


@pytest.mark.parametrize(
    ("on", "since", "until", "start", "end"),
    [
        (None, None, None, "03-28T23:00", "03-29T23:00"),
        ("Yesterday", None, None, "03-28T00:00", "03-28T23:00"),  # The clocks went forward.
        (None, "9", "10.30", "03-29T08:00", "03-29T09:30"),
        ("2027-01-31", "12am", "12 PM", "01-31T00:00", "01-31T12:00"),
        ("2027-01-31", "22:00", "6:00", "01-31T22:00", "02-01T06:00"),
        ("2027-01-31", "22:00", None, "01-31T22:00", "02-01T00:00"),
        ("2027-01-31", "22:00", "24:00", "01-31T22:00", "02-01T00:00"),
        (None, "2027-01-30", "2027-01-31", "01-30T00:00", "02-01T00:00"),
        (None, "2027-01-31 9:00", "10:00", "01-31T09:00", "01-31T10:00"),
        (None, "2027-03-01T09:00+02:00", None, "03-01T07:00", "03-29T23:00"),
        (None, None, "2027-01-31", "01-31T00:00", "02-01T00:00"),
    ],
)
def test_times_are_read_on_the_wall_clock(on, since, until, start, end):
    expected = tuple(datetime.fromisoformat(f"2027-{moment}Z") for moment in (start, end))
    assert periods.between(on, since, until, LONDON, TODAY) == expected


@pytest.mark.parametrize("since", ["", "03/04/2027", "25:00", "13pm", "2027-02-30", "0001-01-01", "2027-03-30", "soon"])
def test_what_is_no_time_or_comes_too_late_is_refused(since):
    with pytest.raises(Explained):
        periods.between(None, since, "yesterday", ZoneInfo("Asia/Tokyo"), TODAY)


def test_a_month_may_be_named():
    assert [periods.month(text, TODAY) for text in (None, "last", "2026-7")] == ["2027-03", "2027-02", "2026-07"]
