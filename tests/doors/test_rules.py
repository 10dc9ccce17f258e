"""Whom a door's rules let pass, and when."""

from datetime import UTC, datetime, timedelta
from zoneinfo import ZoneInfo

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from veilface import api
from veilface.errors import Explained
from veilface_auth.model.door import Door
from veilface_tools.cli.door_words import read_rule, write_rule

DAYS = ["mon", "tue", "wed", "thu", "fri", "sat", "sun"]
DAY = 24 * 60
# The days of 2026 on which clocks go forward and back: by half an hour on Lord Howe, and at midnight in Santiago.
CHANGES = {
    "Europe/London": ["03-29", "10-25"],
    "America/New_York": ["03-08", "11-01"],
    "Australia/Lord_Howe": ["10-04", "04-05"],
    "America/Santiago": ["09-06", "04-05"],
}


def door(*rules, timezone="Europe/London"):
    about = {"id": "d", "engine_id": "e", "label": None, "sealed": None, "created_at": datetime.now(UTC)}
    return Door(**about, timezone=timezone, rules=[read_rule(r) if isinstance(r, str) else r for r in rules])


def open_spans(rule, day):
    """In UTC, from that day's noon to the next."""
    start, spans, tried = datetime.fromisoformat(f"{day}T12:00Z"), [], door(rule)
    for moment in (start + timedelta(minutes=minute) for minute in range(DAY)):
        if tried.refuses({}, moment) is None:
            if not spans or spans[-1][1] != moment:
                spans.append([moment, moment])
            spans[-1][1] = moment + timedelta(minutes=1)
    return [f"{first:%H:%M}-{last:%H:%M}" for first, last in spans]


@pytest.mark.parametrize(
    ("rule", "day", "spans"),
    [
        ("fri 22:00-06:00", "2026-01-09", ["22:00-06:00"]),
        ("fri 22:00-06:00", "2026-01-08", []),  # Friday's small hours are Thursday's night.
        ("sun 22:00-06:00", "2026-01-11", ["22:00-06:00"]),
        ("fri 22:00-00:00", "2026-01-09", ["22:00-00:00"]),
        ("fri 22:00-24:00", "2026-01-09", ["22:00-00:00"]),
        ("sat", "2026-01-09", ["00:00-12:00"]),
        ("sat 22:00-06:00", "2026-03-28", ["22:00-05:00"]),
        ("sat 22:00-06:00", "2026-10-24", ["21:00-06:00"]),
        ("01:15-01:45", "2026-03-28", []),
        ("01:15-01:45", "2026-10-24", ["00:15-00:45", "01:15-01:45"]),
        ("01:30-09:00", "2026-03-28", ["01:00-08:00"]),
    ],
)
def test_hours_follow_the_wall_clock_across_midnight_and_both_changes_of_daylight_saving(rule, day, spans):
    assert open_spans(rule, day) == spans


def minutes_of_the_week(days, start, end):
    """The model: from the start on each day, step on a minute at a time until the clock shows the end."""
    for day in days or DAYS:
        minute = DAYS.index(day) * DAY + (start or 0)
        while True:
            yield minute % (7 * DAY)
            if (minute := minute + 1) % DAY == (end or 0) % DAY:
                break


clocks = st.integers(0, DAY - 1) | st.sampled_from(range(0, 4 * 60, 30))
rules = st.tuples(
    st.none() | st.lists(st.sampled_from(DAYS), min_size=1), st.none() | clocks, st.none() | st.just(DAY) | clocks
).filter(lambda rule: (rule[1] or 0) != rule[2])


@settings(max_examples=30)
@given(st.lists(rules, min_size=1, max_size=3), st.sampled_from([(z, d) for z in CHANGES for d in CHANGES[z]]))
def test_any_rules_agree_with_a_model_at_every_minute_around_a_change_of_the_clocks(chosen, change):
    def clock(minute):
        return None if minute is None else f"{minute // 60:02}:{minute % 60:02}"

    zone, midnight = ZoneInfo(change[0]), datetime.fromisoformat(f"2026-{change[1]}T00:00Z")
    tried = door(*({"days": d, "from": clock(start), "to": clock(end)} for d, start, end in chosen), timezone=zone.key)
    model, offsets = {minute for rule in chosen for minute in minutes_of_the_week(*rule)}, set()
    for moment in (midnight + timedelta(minutes=minute, seconds=59) for minute in range(-DAY // 2, DAY)):
        local = moment.astimezone(zone)
        offsets.add(local.utcoffset())
        is_open = local.weekday() * DAY + local.hour * 60 + local.minute in model
        assert tried.refuses({}, moment) == (None if is_open else "outside_hours"), local
    assert len(offsets) == 2


@pytest.mark.parametrize(
    ("attributes", "refusal"),
    [
        ({"team": "night", "floor": 3}, None),
        ({"Team ": " Night", "floor": "3"}, None),
        ({"team": ["day", "porters"], "floor": 3}, None),
        ({"team": "night"}, "no_rule"),
        ({"team": "nights", "floor": 3}, "no_rule"),
        ({"team": {"night": True}, "floor": None}, "no_rule"),
        ({}, "no_rule"),
        ({"team": "day"}, "outside_hours"),
    ],
)
def test_a_rule_needs_each_of_its_attributes_and_any_one_rule_will_do(attributes, refusal):
    tried = door({"attributes": {"team": ["night", "porters"], "floor": 3}}, "team=day 08:00-18:00")
    assert tried.refuses(attributes, datetime(2026, 1, 9, 23, tzinfo=UTC)) == refusal
    assert door().refuses(attributes, datetime.now(UTC)) is None


@pytest.mark.parametrize(
    ("typed", "written"),
    [
        ("Mon-Wed,fri 7:00-19:00", "mon,tue,wed,fri 07:00-19:00"),
        ("team=night,porters sat-mon", "sat,sun,mon team=night,porters"),
        ('"job title=Site lead"', "'job title=Site lead'"),
    ],
)
def test_a_typed_rule_is_shown_as_it_can_be_typed_again(typed, written):
    assert write_rule(api.Rule(**read_rule(typed))) == written
    assert read_rule(written) == read_rule(typed)


@pytest.mark.parametrize("typed", ["", "weekdays", "mon-", "7-19", "08:00-09:00 17:00-18:00", "a=1 a=2", "team=O'Hare"])
def test_a_rule_that_is_not_wholly_understood_is_refused(typed):
    with pytest.raises(Explained):
        read_rule(typed)
