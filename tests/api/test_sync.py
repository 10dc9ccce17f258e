"""`veilface sync`, against the real services."""

import csv
import json
import uuid
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path

import pytest

from tests.support.calls import face, refused
from tests.support.photos import ADMIRAL, ASTRONAUT
from tests.support.stack import Stack, on_one_database
from tests.support.workbooks import write_workbook
from veilface.client import ApiError, Client
from veilface_tools.syncing import applying, difference, staff_list
from veilface_tools.syncing.links import Links, new_key
from veilface_tools.synthetic import unit_vectors


@dataclass
class Site:
    """An engine and its manager. External ids are the whole stack's, so each site has a prefix."""

    stack: Stack
    folder: Path
    engine: str
    key: str
    prefix: str

    def run(self, content, *options, engine=None, key=None, status=0):
        (self.folder / "list.csv").write_text(content)
        common = "--engine", engine or self.engine, "--id-prefix", self.prefix
        common += () if "--links" in options else ("--links", self.folder)
        done = self.stack.run("sync", self.folder / "list.csv", *common, *options, VEILFACE_API_KEY=key or self.key)
        assert done.returncode == status, done.stdout + done.stderr
        return done

    def sync(self, content, *options, **settings):
        return json.loads(self.run(content, "--json", "--timezone", "UTC", *options, **settings).stdout)

    def actions(self, *arguments, **settings):
        lines = self.sync(*arguments, **settings)["lines"]
        return {(line["external_id"] or "").removeprefix(self.prefix): line["action"] for line in lines}

    def settled(self, *arguments, **settings):
        """What a run does, after which a second writes nothing."""
        actions = self.actions(*arguments, **settings)
        before = self.stack.client.audit_head(), sorted(self.folder.iterdir())
        assert set(self.actions(*arguments, **settings).values()) <= {"skipped", "failed", "unchanged"}
        assert (self.stack.client.audit_head(), sorted(self.folder.iterdir())) == before
        return actions

    def links(self):
        files = sorted(self.folder.glob("invitations-*"), key=lambda path: path.stat().st_mtime_ns)
        rows = [row for path in files for row in csv.DictReader(path.read_text("utf-8-sig").splitlines())]
        return {row["External ID"].removeprefix(self.prefix): row for row in rows}

    def invited(self, name):
        return Client(self.stack.url, self.links()[name]["Link"].partition("#invitation=")[2])

    def enrol(self, name, what, engine=None, /, **details):
        engines = [engine or self.engine]
        return self.stack.client.enroll(what, engines=engines, external_id=self.prefix + name, **details)

    def fill(self, rng, count):
        vectors = unit_vectors(rng, count, 128)
        people = [{"external_id": f"{self.prefix}{n}", "embedding": v.tolist()} for n, v in enumerate(vectors)]
        self.stack.client.import_people(self.engine, "sface", people)
        return vectors

    def person(self, name):
        return next(self.stack.client.people(external_id=self.prefix + name), None)

    def own(self, name):
        return Client(self.stack.url, self.stack.client.create_token(self.person(name).id, [self.engine]).key)

    def outcome(self, what, engine=None):
        return self.stack.client.identify(engine or self.engine, what).outcome


@pytest.fixture
def site(stack, tmp_path):
    engine = stack.new_engine(model="sface", liveness="off")
    return Site(stack, tmp_path, engine, stack.client.create_key(["manage"], [engine]).key, f"{uuid.uuid4().hex[:6]}-")


def ids(numbers):
    return "ID\n" + "".join(f"{number}\n" for number in numbers)


def test_a_joiner_is_invited_once_and_the_invitation_follows_the_list(site):
    header = "Employee ID,Name,Team,Start date,Salary,Email\n"
    first = header + "1,Grace Hoper,red,2020-01-01,51000,g@example.org\n2,=1+1,blue,,1,\n"
    assert site.settled(first) == {"1": "invited", "2": "invited"}
    (path,) = site.folder.glob("invitations-*")
    assert path.stat().st_mode & 0o777 == 0o600
    assert (site.links()["1"]["Email"], site.links()["2"]["Name"]) == ("g@example.org", "'=1+1")

    later = header + "1,Grace Hopper,green,2087-01-01,51000,\n"
    assert site.settled(later, "--remove-up-to", 1) == {"1": "updated", "2": "revoked"}
    assert refused(site.invited("2").enroll, ASTRONAUT, engines=[site.engine])[0] == "unauthorized"
    site.invited("1").enroll(ADMIRAL, engines=[site.engine])
    assert (site.person("1").name, site.person("1").attributes) == ("Grace Hopper", {"team": "green"})
    assert site.outcome(ADMIRAL) == "denied"
    assert site.settled(later) == {}


def test_details_and_dates_change_and_what_has_no_column_stays(site, rng):
    (vector,) = unit_vectors(rng, 1, 128)
    person = site.enrol("1", face(vector), name="A", attributes={"Team": "red", "department": "x", "locker": 7})
    site.stack.client.set_access(person.id, site.engine, from_="2020-01-01T00:00Z", suspended=True)
    content = "ID,Name,Team,Department,Status,End date\n1,B,blue,,Active,2087-06-30\n"

    before = site.stack.client.audit_head()
    shown = site.run(content, "--dry-run").stdout
    assert 'name from "A" to "B"' in shown
    assert site.stack.client.audit_head() == before

    assert site.settled(content) == {"1": "updated"}
    (access,) = (person := site.person("1")).access
    assert (person.name, person.attributes) == ("B", {"Team": "blue", "locker": 7})
    assert (access.from_.year, access.until, access.suspended) == (2020, datetime(2087, 7, 1, tzinfo=UTC), True)


def test_a_tenth_may_leave_and_more_need_the_flag(site, rng):
    vectors = site.fill(rng, 20)
    site.stack.client.enroll(face(unit_vectors(rng, 1, 128)[0]), engines=[site.engine])
    before = site.stack.client.audit_head()
    assert "3 of 20" in site.sync(ids([*range(17), "new"]), status=2)["detail"]
    assert "--remove-up-to 3" in site.sync(ids(range(17)), "--dry-run", status=1)["refusal"]
    assert "3 of 20" in site.sync(ids(range(17)), "--remove-up-to", 2, status=2)["detail"]
    for content in ("", "ID\n", ids(["others"])):
        site.run(content, "--remove-up-to", 100, status=2)
    assert site.sync(ids([0]), "--keep-absent")["without_external_id"] == 1
    assert (site.stack.client.audit_head(), site.links()) == (before, {})

    assert site.settled(ids(range(18))) == {"18": "withdrawn", "19": "withdrawn"}
    assert len(site.settled(ids(range(15)), "--remove-up-to", 3)) == 3
    assert [site.outcome(face(vectors[n])) for n in (14, 15, 19)] == ["match", "no_match", "no_match"]
    assert site.stack.client.engine(site.engine).people == 16
    receipt = next(site.stack.client.erasures(newest_first=True))
    assert site.stack.client.wait_until_purged(receipt.id).engine == site.engine


@on_one_database
def test_a_row_that_cannot_be_read_keeps_its_person(site, rng):
    site.fill(rng, 2)
    site.enrol("2", face(unit_vectors(rng, 1, 128)[0]), name="Grace Hopper")
    report = site.sync("ID,Name,End date\n0,A,\n1,B,soon\n,Grace Hopper,\n", "--remove-up-to", 9, status=1)
    assert (report["counts"]["failed"], report["counts"]["withdrawn"], report["kept_in_doubt"]) == (2, 0, 2)


@on_one_database
def test_a_total_keeps_no_one_and_whoever_is_kept_in_doubt_is_named(site, rng):
    site.fill(rng, 4)
    report = site.sync("ID,Name\n0,A\n1,B\n2\nTotal,3\n", "--remove-up-to", 9, status=1)
    absent = {line["external_id"]: line["action"] for line in report["lines"] if line["row"] is None}
    assert absent == {f"{site.prefix}2": "skipped", f"{site.prefix}3": "withdrawn"}


def test_someone_who_declined_is_not_added_and_as_a_leaver_cannot_opt_in(site):
    admin, gym = site.stack.client, site.stack.new_engine(model="sface", liveness="off")
    invitation = admin.invite([site.engine, gym], external_id=f"{site.prefix}1")
    own = Client(site.stack.url, Client(site.stack.url, invitation.key).enroll(ADMIRAL, engines=[gym]).token)
    assert site.actions(ids([1]), key=site.stack.key) == {"1": "skipped"}
    assert [entry.state for entry in admin.roll(site.engine)] == ["out"]
    left = "ID,Status\n1,Terminated\n"
    assert site.actions(left, status=1) == {"1": "failed"}
    assert site.actions(left, key=site.stack.key) == {"1": "closed"}
    own.opt_in("me", site.engine)
    assert (site.outcome(ADMIRAL), site.outcome(ADMIRAL, gym)) == ("denied", "match")


@on_one_database
def test_a_leaver_whom_a_manager_cannot_remove_fails_until_an_admin_does(site):
    admin, other = site.stack.client, site.stack.new_engine(model="sface")
    admin.invite([site.engine, other], external_id=f"{site.prefix}1")
    tenant = Client(site.stack.url, admin.create_key(["manage"], [other]).key)
    tenant.enroll(ADMIRAL, engines=[other], external_id=f"{site.prefix}2", name="Grace Hopper")
    admin.opt_in(site.person("2").id, site.engine, release=[])
    left = "ID,Status\n1,Terminated\n2,Terminated\n3,Terminated\n"
    report = site.sync(left, status=1)
    assert [(line["action"], "Ask an admin" in line["detail"]) for line in report["lines"]] == [("failed", True)] * 2
    assert "Hopper" not in json.dumps(report)
    assert site.actions(left, "--remove-up-to", 2, key=site.stack.key) == {"1": "revoked", "2": "withdrawn"}
    assert site.actions(left) == {}


def test_the_desks_end_comes_back_with_a_leaver_and_their_objection_stands(site):
    admin, person, end = site.stack.client, site.enrol("1", ADMIRAL), datetime(2087, 1, 31, tzinfo=UTC)
    admin.set_access(person.id, site.engine, until=end)
    own, leaving = site.own("1"), ("ID,Status\n1,Left\n", "--remove-up-to", 1)
    site.sync(*leaving)
    assert [each.reason for each in admin.admission(person.id, engine=site.engine).obstacles] == ["unlisted"]
    assert site.actions(ids([1])) == {"1": "added"}
    assert site.person("1").access[0].until == end
    site.sync(*leaving)
    assert own.withdraw("me", site.engine).id == own.withdraw("me", site.engine).id
    site.sync(ids([1]))
    assert site.person("1").engines == []


@on_one_database
def test_a_prefixed_id_is_known_with_other_zeros_or_in_other_case(site, rng):
    for name, vector in zip(("1", "Ab7", "002"), unit_vectors(rng, 3, 128), strict=True):
        site.enrol(name, face(vector))
    for name in ("1", "Ab7"):
        site.stack.client.erase(site.person(name).id)
    assert site.actions(ids(["001", "AB7", "2"])) == {"001": "skipped", "AB7": "skipped"}


@on_one_database
def test_two_people_whose_ids_differ_only_in_zeros_are_both_seen(site, rng):
    site.fill(rng, 3)
    site.enrol("002", face(unit_vectors(rng, 1, 128)[0]))
    assert site.actions(ids(range(3)), status=1) == {"002": "failed"}
    assert site.actions(ids(range(2)), "--remove-up-to", 2) == {"2": "withdrawn", "002": "withdrawn"}


def test_an_id_that_a_merge_dropped_fails_and_the_kept_record_stays(site, rng):
    site.fill(rng, 3)
    admin, (first, second, kept) = site.stack.client, (site.person(name).id for name in "012")
    for pair in ((second, first), (kept, second)):
        admin.merge(*pair, external_id_from="kept", even_if_unlike=True)
    (line,) = site.sync(ids([0]), "--remove-up-to", 9, status=1)["lines"]
    assert (line["action"], "merged" in line["detail"], site.person("2").engines) == ("failed", True, [site.engine])
    admin.erase(kept)
    assert site.actions(ids([0])) == {"0": "skipped"}


def test_a_leaver_cannot_let_themselves_back_in_but_the_list_can(site, rng):
    site.fill(rng, 1)
    person = site.enrol("1", ADMIRAL)
    own = site.own("1")
    assert site.settled("ID,Status\n0,Active\n1,Terminated\n", "--remove-up-to", 1) == {"1": "withdrawn"}
    own.opt_in("me", site.engine)
    assert site.outcome(ADMIRAL) == "denied"
    assert site.settled(ids([0]), "--remove-up-to", 1) == {"1": "withdrawn"}
    assert site.settled(ids([0, 1])) == {"1": "added"}
    assert site.stack.client.identify(site.engine, ADMIRAL).person.id == person.id


def test_a_persons_own_withdrawal_stands_here_and_elsewhere(site, rng):
    site.fill(rng, 1)
    site.enrol("1", ADMIRAL)
    own = site.own("1")
    own.withdraw("me", site.engine)
    assert site.settled(ids([0, 1])) == {"1": "skipped"}
    assert site.settled(ids([0])) == {"1": "closed"}
    site.settled(ids([0, 1]))
    site.settled(ids([1]), engine=site.stack.new_engine(model="sface"), key=site.stack.key)
    assert (site.person("1").engines, site.links()) == ([], {})
    own.opt_in("me", site.engine)
    assert site.outcome(ADMIRAL) == "match"


@on_one_database
def test_a_list_does_not_widen_what_a_leaver_had_agreed_to(site):
    site.enrol("1", ADMIRAL)
    site.own("1").opt_in("me", site.engine, release=["external_id"])
    assert site.actions("ID,Status\n1,Left\n", "--remove-up-to", 1) == {"1": "withdrawn"}
    site.sync(ids([1]))
    assert site.person("1").engines == []


def test_a_lapsed_consent_is_not_renewed(site, advance):
    site.stack.client.change_engine(site.engine, consent_days=1)
    site.enrol("1", ADMIRAL)
    advance(days=2)
    assert site.actions(ids([1])) == {"1": "skipped"}
    assert site.person("1").engines == []


def test_ids_match_as_numbers_and_no_spelling_brings_back_the_erased(site, rng):
    site.prefix, (here, gone) = "", rng.integers(10**6, 10**7, 2)
    site.enrol(f"00{here}", face(unit_vectors(rng, 1, 128)[0]))
    site.stack.client.erase(site.enrol(f"00{gone}", ADMIRAL).id)
    (site.folder / f"{gone}.jpg").write_bytes(ADMIRAL)
    book = write_workbook(site.folder / "list.xlsx", {"Staff": [["ID", "Name"], [int(here), "A"], [int(gone), "B"]]})
    done = site.stack.run("sync", book, "--engine", site.engine, "--photos", site.folder, "--json")
    report = json.loads(done.stdout)
    assert [(line["external_id"], line["action"]) for line in report["lines"]] == [
        (f"00{here}", "updated"),
        (str(gone), "skipped"),
    ]
    assert (report["links"], site.outcome(ADMIRAL)) == (None, "no_match")


@on_one_database
def test_an_erasure_ends_the_invitation_that_another_list_made(site):
    site.sync(ids([1]))
    site.stack.client.erase(site.enrol("1", ADMIRAL, site.stack.new_engine(model="sface")).id)
    assert site.settled(ids([1])) == {"1": "revoked"}


def test_a_photo_enrols_with_its_dates_and_a_poor_one_leads_to_an_invitation(site):
    site.sync(ids([1]))
    (site.folder / "a.jpg").write_bytes(ADMIRAL)
    (site.folder / "b.jpg").write_bytes(b"no photo")
    content = "ID,Name,Photo,Start date\n1,A,a.jpg,2087-01-01\n2,B,b.jpg,\n3,C,missing.jpg,\n"
    assert site.settled(content, status=1) == {"1": "enrolled", "2": "failed", "3": "failed"}
    assert site.outcome(ADMIRAL) == "denied"
    assert (
        len({entry.at for entry in site.stack.client.history(site.person("1").id) if entry.action != "decision"}) == 1
    )
    assert sorted(entry.name for entry in site.stack.client.roll(site.engine, kind="invitations")) == ["B", "C"]


def test_someone_registered_joins_a_second_engine_only_under_their_own_name(site):
    first = site.stack.new_engine(model="sface")
    site.enrol("1", ADMIRAL, first, name="Grace B. Hopper")
    site.enrol("2", ASTRONAUT, first, name="Eileen Collins")
    content = 'ID,Name,Start date\n1,"HOPPER, Grace",2087-01-01\n2,Sally Ride,\n'
    assert site.settled(content, status=1) == {"1": "failed", "2": "failed"}
    assert "Hopper" not in site.run(content, status=1).stdout
    assert site.settled(content, key=site.stack.key, status=1) == {"1": "added", "2": "failed"}
    assert [site.outcome(ADMIRAL), site.outcome(ADMIRAL, first), site.outcome(ASTRONAUT)] == [
        "denied",
        "match",
        "no_match",
    ]

    # The first engine's doors go by these details too.
    (line,) = site.sync("ID,Name,Start date\n1,Another,2020-01-01\n")["lines"]
    assert ([change["field"] for change in line["changes"]], "left alone" in line["detail"]) == (["from"], True)
    assert site.person("1").name == "HOPPER, Grace"


@on_one_database
@pytest.mark.parametrize("arrived", [True, False])
def test_a_run_that_is_cut_short_loses_no_link(site, arrived):
    class Failing(Client):
        def sync(self, engine, rows, **options):
            if len(rows) == 100 or arrived or options.get("dry_run"):
                result = super().sync(engine, rows, **options)
            if len(rows) == 100 or options.get("dry_run"):
                return result
            raise ApiError("unavailable", "The reply was lost.")

    (site.folder / "list.csv").write_text(ids(range(102)))
    listed = staff_list.read(site.folder / "list.csv", staff_list.Settings(id_prefix=site.prefix))
    client = Failing(site.stack.url, site.key)
    run = applying.Run(client, site.engine, Links(site.folder / "invitations-first.csv", client.url))
    with pytest.raises(ApiError):
        run.carry_out(difference.find(client, site.engine, listed, False, 0).items)
    assert [name for name, row in site.links().items() if row["Note"]] == ["100", "101"]
    assert len(site.actions(ids(range(102)))) == (0 if arrived else 2)
    assert len(list(client.roll(site.engine, kind="invitations"))) == 102
    assert all(list(site.invited(name).offers()) for name in ("0", "100", "101"))


def test_a_batch_can_be_sent_again_or_twice_at_once(site):
    client = site.stack.client
    batches = [[{"external_id": f"{site.prefix}{n}", "invitation": new_key()} for n in range(20)] for _ in range(3)]
    with ThreadPoolExecutor() as pool:
        results = list(pool.map(lambda rows: client.sync(site.engine, rows), batches))
    assert sum(item.done == ["invited"] for result in results for item in result.items) == 20
    assert [client.sync(site.engine, rows) for rows in batches] == results


@on_one_database
def test_a_batch_that_is_wrong_changes_nothing(site):
    client, row = site.stack.client, {"external_id": f"{site.prefix}1", "invitation": new_key()}
    for other, code in (
        (row | {"invitation": new_key()}, "invalid_request"),
        (row | {"external_id": f"{site.prefix}2"}, "conflict"),
        ({"external_id": "x", "access": {"suspended": False}}, "invalid_request"),
        ({"external_id": "x", "invitation": "vfi_short"}, "invalid_request"),
    ):
        assert refused(client.sync, site.engine, [row, other])[0] == code
    assert list(client.roll(site.engine, kind="invitations")) == []


@on_one_database
def test_a_managers_roll_is_paged_under_pseudonyms(site, rng):
    site.fill(rng, 5)
    roll = list(Client(site.stack.url, site.key).roll(site.engine, limit=2))
    assert [entry.external_id for entry in roll] == [f"{site.prefix}{n}" for n in range(5)]
    assert {entry.id for entry in roll}.isdisjoint(entry.id for entry in site.stack.client.roll(site.engine))


@on_one_database
def test_only_a_key_that_may_set_access_registers_with_it(site):
    client = Client(site.stack.url, site.stack.client.create_key(["enroll"], [site.engine]).key)
    assert refused(client.enroll, ADMIRAL, engines=[site.engine], access={"suspended": True})[0] == "forbidden"


@on_one_database
def test_a_file_of_links_is_never_overwritten(site):
    (taken := site.folder / "links.csv").write_text("unsent")
    assert "exists" in site.sync(ids([1]), "--links", taken, status=2)["detail"]
    assert taken.read_text() == "unsent"
