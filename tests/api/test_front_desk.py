"""Who came in, and why someone is not let in, as a desk's key asks it."""

import csv
import json
from datetime import UTC, date, datetime, timedelta
from zoneinfo import ZoneInfo

import pytest
from PIL import ImageFilter

from tests.support.calls import face, refused
from tests.support.photos import ADMIRAL, encoded, opened
from tests.support.stack import eventually, on_one_database
from tests.support.tenants import Tenant, relay
from veilface.runtime.ids import now
from veilface_auth.queries import visits as queries
from veilface_edge.workflows import enrolment
from veilface_tools.synthetic import unit_vectors

LONDON = ZoneInfo("Europe/London")


class Office(Tenant):
    def __init__(self, stack, rng, **policy):
        super().__init__(stack, **policy)
        self._rng, self._faces, self.door = rng, {}, self.add_door("front")

    def add_door(self, name, **settings):
        return self.manager.create_door(f"{self.word}-{name}", self.engine, timezone=LONDON.key, **settings).id

    def join(self, name, **options):
        vector = face(unit_vectors(self._rng, 1, 128)[0])
        person = self.enrol(vector, name=name, **options)
        self._faces[person.id] = vector
        return person

    def come(self, person, door=None):
        return self.manager.identify_at(door or self.door, self._faces[person.id])

    def visits(self, **filters):
        around = {"since": now() - timedelta(days=1), "until": now() + timedelta(days=1), "door": self.door}
        return list(self.desk.visits(**around | filters))

    def reasons(self, person, door=None):
        found = self.desk.admission(person.id, door=door or self.door)
        assert found.allowed == (not found.obstacles)
        return [obstacle.reason for obstacle in found.obstacles]

    def run(self, *arguments):
        return self.stack.run("desk", *arguments, VEILFACE_API_KEY=self.keys["desk"].key)


@pytest.fixture
def office(stack, rng):
    return Office(stack, rng)


def go_to(advance, *moment):
    advance(seconds=(datetime(*moment, tzinfo=UTC) - now()).total_seconds())


def test_grants_close_together_are_one_visit_on_any_size_of_page(office, advance, monkeypatch):
    monkeypatch.setattr(queries, "_BATCH", 2)
    ada, grace, back = office.join("Ada"), office.join("Grace"), office.add_door("back")
    for seconds, person, door in [(0, ada, None), (1, grace, None), (90, ada, None), (90, ada, None), (1, ada, back)]:
        advance(seconds=seconds)
        office.come(person, door)
    advance(minutes=3)
    office.come(grace)
    office.come(ada)
    office.desk.set_access(ada.id, office.engine, suspended=True)
    advance(minutes=3)
    assert office.come(ada).access == "denied"
    found = office.visits()
    assert [(visit.person.name, visit.grants) for visit in found] == [
        ("Ada", 3),
        ("Grace", 1),
        ("Grace", 1),
        ("Ada", 1),
    ]
    assert office.visits(limit=1) == office.visits(limit=3) == found
    assert office.visits(person_id=grace.id) == found[1:3]
    assert [visit.door for visit in office.visits(door=None, engine=office.engine, person_id=ada.id)][1] == back
    # Someone who was granted within the period is listed, though their visit began before it.
    (late,) = office.visits(since=found[1].at + timedelta(seconds=1), until=found[2].at)
    assert (late.person.id, late.grants) == (ada.id, 2)


def test_a_failed_order_an_opening_by_hand_and_an_erased_person_are_marked(office):
    ada, grace = office.join("Ada"), office.join("Grace")
    with relay(500) as url:
        broken = office.stack.client.create_door(
            f"{office.word}-x", office.engine, actions=[{"type": "http", "url": url}]
        ).id
        assert office.come(ada, broken).opened is False
        office.manager.open_door(broken)
    office.come(grace)
    office.manager.erase(grace.id)
    first, by_hand, last = office.visits(door=None, engine=office.engine)
    assert (first.person.name, first.failed_orders, by_hand.person, by_hand.failed_orders) == ("Ada", 1, None, 1)
    assert (last.person.erased, last.person.name, last.failed_orders) == (True, None, 0)
    assert [each.reason for each in office.desk.admission(ada.id, door=broken).refused] == ["door_failed"]
    month = office.desk.visits_in_month(f"{first.at:%Y-%m}", engine=office.engine, timezone="UTC")
    assert (month.visits, sum(day.failed for day in month.days)) == (2, 1)


def test_a_desk_is_told_no_more_than_it_may_know(stack, office, rng):
    other = Office(stack, rng, release=[])
    ada = office.enrol(name="Ada")
    stack.client.opt_in(real := office.real_id(ada), other.engine)
    other.manager.identify_at(other.door, ADMIRAL)
    (visit,) = other.visits()
    assert (visit.person.name, visit.person.external_id, visit.person.erased) == (None, None, False)
    assert visit.person.id not in (ada.id, real)
    assert other.desk.admission(visit.person.id, door=other.door).person == visit.person
    assert office.visits(door=None, engine=office.engine) == []
    for place, code in (({"door": other.door}, "not_found"), ({"door": None, "engine": other.engine}, "forbidden")):
        assert refused(office.visits, **place)[0] == code
        assert refused(office.desk.visits_in_month, "2030-01", **place)[0] == code
        assert refused(office.desk.admission, ada.id, **place)[0] == code
    assert refused(office.desk.admission, visit.person.id, door=office.door)[0] == "not_found"


@on_one_database
def test_a_question_that_has_no_bounds_is_refused(office, monkeypatch):
    for wrong in (
        {"door": None},
        {"engine": office.engine},
        {"since": None},
        {"since": "2030-01-01T09:00"},
        {"until": now() - timedelta(days=2)},
        {"until": now() + timedelta(days=400)},
        {"cursor": "x"},
    ):
        assert refused(office.visits, **wrong)[0] == "invalid_request"
    assert office.visits(cursor=f"{'9' * 17}.{'9' * 18}") == []
    assert refused(office.desk.visits_in_month, "2030-13", door=office.door)[0] == "invalid_request"
    assert refused(office.desk.visits_in_month, "2030-01", door=office.door, timezone="../x")[0] == "invalid_request"
    ada = office.join("Ada")
    for _ in range(3):
        office.come(ada)
    monkeypatch.setattr(queries, "_BATCH", 1)
    monkeypatch.setattr(queries, "_MOST_GRANTS", 2)
    assert refused(office.visits)[0] == "invalid_request"


def test_a_month_is_counted_on_the_doors_own_clock(office, advance):
    ada, grace = office.join("Ada"), office.join("Grace")
    # London is an hour ahead of UTC until 28 October 2040.
    for moment, person in [((9, 30, 23, 30), ada), ((10, 1, 9), ada), ((10, 1, 10), grace), ((10, 31, 23, 30), ada)]:
        go_to(advance, 2040, *moment)
        office.come(person)
    month = office.desk.visits_in_month("2040-10", door=office.door, limit=1)
    assert (month.timezone, month.visits, month.people, len(month.days)) == (LONDON.key, 4, 2, 31)
    assert {each.person.name: each.days for each in month.items} == {
        "Ada": {date(2040, 10, 1): 2, date(2040, 10, 31): 1},
        "Grace": {date(2040, 10, 1): 1},
    }
    assert [(day.day.day, day.visits, day.people) for day in month.days if day.visits] == [(1, 3, 2), (31, 1, 1)]
    assert office.desk.visits_in_month("2040-10", engine=office.engine) == month
    assert office.desk.visits_in_month("2040-09", door=office.door, timezone="UTC").visits == 1


def test_the_reasons_are_those_that_the_door_gives(office, advance):
    go_to(advance, 2040, 1, 2, 20)
    ada, day = office.join("Ada", attributes={"team": "day"}), timedelta(days=1)
    by_day = office.add_door("day", rules=[{"attributes": {"team": "day"}, "from": "08:00", "to": "18:00"}])
    by_night = office.add_door("night", rules=[{"attributes": {"team": "night"}}])
    for access, door, expected in [
        ({"suspended": False}, office.door, []),
        ({"suspended": False}, by_day, ["outside_hours"]),
        ({"suspended": False}, by_night, ["no_rule"]),
        ({"from_": now() + day}, office.door, ["not_started"]),
        ({"from_": None, "until": now() - day}, office.door, ["expired"]),
        ({"suspended": True}, by_day, ["suspended", "expired", "outside_hours"]),
    ]:
        office.desk.set_access(ada.id, office.engine, **access)
        assert office.reasons(ada, door) == expected
        assert office.come(ada, door).reason == [*expected, "allowed"][0]
    assert [each.reason for each in office.desk.admission(ada.id, door=by_day).refused] == [
        "suspended",
        "outside_hours",
    ]


def test_each_way_to_have_no_consent_is_told_apart(stack, office, advance):
    never = office.join("Never", engines=[])
    gone, lapsing = office.join("Gone"), office.join("Lapsing", consent={"expires_at": now() + timedelta(days=1)})
    with_photo = office.enrol(consent={"expires_at": now() + timedelta(days=1)})
    double = office.client(office.desk.invite([office.engine])).enroll(ADMIRAL, engines=[office.engine])
    (hold,) = office.manager.holds()
    office.manager.withdraw(gone.id, office.engine)
    assert [office.reasons(each) for each in (never, gone, lapsing)] == [["no_consent"], ["consent_withdrawn"], []]
    assert office.reasons(double) == ["consent_held"]
    office.manager.withdraw(hold.person_id, office.engine)
    assert office.reasons(double) == ["consent_refused"]
    advance(days=2)
    assert office.reasons(lapsing) == office.reasons(with_photo) == ["consent_lapsed"]
    eventually(lambda: len(list(office.manager.audit_log(action="consent.withdrawn"))) == 4)
    assert office.reasons(lapsing) == office.reasons(with_photo) == ["consent_lapsed"]


def test_a_lock_out_a_missing_template_and_attempts_that_named_no_one(stack, rng):
    office = Office(stack, rng, lockout_attempts=2)
    ada, stranger = office.join("Ada"), face(unit_vectors(rng, 1, 128)[0])
    office.manager.identify_at(office.door, stranger)
    for _ in range(2):
        office.manager.verify_at(office.door, ada.id, stranger)
    found = office.desk.admission(ada.id, engine=office.engine)
    assert [each.reason for each in (*found.obstacles, *found.refused)] == ["locked_out", "no_match", "no_match"]
    assert found.unrecognised == {"no_match": 1}
    office.desk.end_lockout(office.engine, ada.id)
    assert office.reasons(ada) == []
    office.manager.remove_photo(ada.id, ada.photos[0].id)
    assert office.reasons(ada) == ["no_template"]


@on_one_database
def test_a_poor_photo_is_a_warning_until_a_good_one_is_added(office, monkeypatch):
    with monkeypatch.context() as earlier_release:
        earlier_release.setattr(enrolment.quality, "check", lambda sighting: None)
        grace = office.enrol(encoded(opened(ADMIRAL).filter(ImageFilter.GaussianBlur(7))))
    found = office.desk.admission(grace.id, door=office.door)
    assert (found.allowed, [each.reason for each in found.warnings]) == (True, ["poor_photo"])
    office.manager.add_photo(grace.id, ADMIRAL)
    assert office.desk.admission(grace.id, door=office.door).warnings == []


@on_one_database
def test_the_commands_take_the_doors_times_and_keep_cells_text(office, advance, tmp_path):
    early, hostile = office.join("Zoë"), office.join("=1+1")
    for minute, person in ((7, early), (8, hostile)):
        go_to(advance, 2040, 7, 2, minute, 30)
        office.come(person)
    at, sheet = ("--door", office.door), tmp_path / "sheet.csv"

    def written(*arguments):
        done = office.run(*arguments, *at, "--csv", sheet, "--force")
        assert done.returncode == 0, done.stderr
        return list(csv.reader(sheet.read_text("utf-8-sig").splitlines()))

    _, row = written("visits", "--on", "2040-07-02", "--since", "9", "--until", "10am")
    assert (row[0][:16], row[2]) == ("2040-07-02 09:30", "'=1+1")
    header, row = written("month", "2040-7", "--external-id", early.external_id)
    assert (row[0], row[header.index("2040-07-02")], len(header)) == ("Zoë", "1", 37)
    assert written("month", "2040-07", "--by", "day")[2] == ["2040-07-02", "2", "2", "0"]
    assert len(json.loads(office.run("visits", *at, "--on", "2040-07-02", "--json").stdout)["items"]) == 2
    assert office.run("why", early.id, *at).returncode == 0
    office.desk.set_access(early.id, office.engine, suspended=True)
    done = office.run("why", "--external-id", early.external_id, *at)
    assert (done.returncode, "Zoë may not" in done.stdout, "End the suspension" in done.stdout) == (1, True, True)
    assert "--door or --engine" in office.run("visits").stderr
