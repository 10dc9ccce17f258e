"""Reading a staff list, with no server."""

import zipfile
from datetime import UTC, date, datetime
from zoneinfo import ZoneInfo

import pytest

from tests.support.workbooks import write_workbook
from veilface.errors import Explained
from veilface_tools.importing.table import Settings, read_table
from veilface_tools.lists.columns import Choices
from veilface_tools.lists.dates import Calendar
from veilface_tools.syncing import staff_list

LONDON = ZoneInfo("Europe/London")
HEADER = ["Employee ID", "Name", "Department", "Start date", "End date", "Salary"]
CELLS = [
    [1001, "Grace Hopper", "Navy", date(2021, 3, 4), date(2087, 6, 30), 51000.5],
    [1002, "José Hernández", None, date(2022, 7, 25), None, 48000],
]
PLAIN = "".join(",".join(str(cell or "") for cell in row) + "\n" for row in [HEADER, *CELLS])
SAVED = {
    "plain": PLAIN,
    "Western Excel": PLAIN.replace(",", ";").replace("\n", "\r\n").encode("cp1252"),
    "Unicode text": PLAIN.replace(",", "\t").encode("utf-16"),
    "other case": PLAIN.replace("Employee ID,Name,Department", "EMPLOYEE_ID,full name,DEPARTMENT"),
    "other headings": PLAIN.replace("Employee ID", "Member #").replace("Start date,End", "Hire Date,Termination"),
    "two names": PLAIN.replace("Name", "First name,Last name").replace("e H", "e,H").replace("é H", "é,H"),
    "name and surname": PLAIN.replace("Name", "Name,Surname").replace("e H", "e,H").replace("é H", "é,H"),
    "ids from pandas": PLAIN.replace("1001", "1001.0").replace("1002", "1002.0"),
    "day first": PLAIN.replace("2021-03-04", "04/03/2021").replace("2022-07-25", "25.7.22"),
    "month first": PLAIN.replace("2021-03-04", "3/4/2021 12:00:00 AM").replace("2087-06-30", "6/30/2087"),
    "months by name": PLAIN.replace("2021-03-04", "04-MAR-21").replace("2087-06-30", '"June 30th, 2087"'),
    "no end": PLAIN.replace("25,,", "25,9999-12-31,"),
    "titles and totals": f"Staff list\n\n{PLAIN},,,,,\nTotal,2,,,,99000\n,,,,,99000\n2\nExported on Monday\n",
    "a row twice": PLAIN + PLAIN.splitlines()[1].replace("1001", "001001"),
    "hired again": PLAIN + "1001,Grace Hopper,Army,2001-01-01,2002-01-01,1\n",
    "a workbook": {"Staff": [HEADER, *CELLS]},
    "several sheets": {"Cover": [["Staff"]], "Staff": [["Title"], [], HEADER, *CELLS], "Template": [HEADER]},
    "a margin": {"Staff": [[None, *row] for row in [[], HEADER, *CELLS]]},
}


def read(tmp_path, content, roles=(), attributes=(), of_doors=(), **settings):
    if isinstance(content, dict):
        write_workbook(tmp_path / "list", content, hidden=["Hidden"])
    else:
        (tmp_path / "list").write_bytes(content.encode() if isinstance(content, str) else content)
    choices = Choices(dict(roles), dict(attributes), of_doors)
    return staff_list.read(tmp_path / "list", staff_list.Settings(choices, zone=LONDON, **settings))


def rows(listed):
    return [member.row for member in listed.members.values()]


def utc(*parts):
    return datetime(*parts, tzinfo=UTC)


@pytest.mark.parametrize("way", SAVED)
def test_a_list_reads_the_same_however_it_was_exported(tmp_path, way):
    listed = read(tmp_path, SAVED[way])
    assert rows(listed) == [
        {
            "external_id": "1001",
            "name": "Grace Hopper",
            "attributes": {"department": "Navy"},
            "access": {"from_": utc(2021, 3, 4), "until": utc(2087, 6, 30, 23)},
        },
        {
            "external_id": "1002",
            "name": "José Hernández",
            "attributes": {"department": None},
            "access": {"from_": utc(2022, 7, 24, 23), "until": None},
        },
    ]
    assert listed.reading.left_out == ["Salary"]
    assert {line.action for line in listed.unread} <= {"skipped"}


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("", "no header row"),
        ("Name,Team\nA,red\n", "id=HEADING"),
        ("Employee ID,Name\n", "no row that can be read"),
        ("Employee ID,Name\n,A\n", "Row 2: It has no id"),
        ("Employee ID,Staff number\n1,2\n", "`Employee ID` and `Staff number` could each be the `id`"),
        ("ID,Hire date,Start date\n1,,\n", '--column "start=Hire date"'),
        ("ID,End date\n1,01/01/2087\n2,03/04/2087\n", "`03/04/2087` in row 3 can be read two ways"),
        ("ID,End date\n1,13/01/2087\n2,01/13/2087\n", "row 2 has the day first"),
        ("ID,Status\n1,Active\n2,Garden leave\n", '--status "Garden leave=active"'),
        ("ID,Name,Active\n1,A,yes\n2,B,\n", "in row 3"),
        ("ID,Name\n1.23457E+11,A\n", "rounded"),
        ({"A": [["ID", "Name"], [12345678901234567, "A"]]}, "rounded"),
        ({"Staff": [HEADER, *CELLS], "Leavers": [HEADER, *CELLS]}, "`Staff`, `Leavers`. Say which with --sheet"),
        ({"Cover": [["Staff"]], "Hidden": [HEADER, *CELLS]}, "no header row"),
        ({"Staff": {"A1": "ID", "A2": 1, "CA1048576": 1}}, "column CA and row 1,048,576"),
        (b"PK\x03\x04 cut short", "not a whole xlsx"),
        (b"\xd0\xcf\x11\xe0" + bytes(600), "password"),
    ],
)
def test_a_list_that_could_be_misread_stops_with_the_cause(tmp_path, content, cause):
    with pytest.raises(Explained, match=cause):
        read(tmp_path, content)


def test_what_is_ambiguous_can_be_settled(tmp_path):
    sheets = {name: [["ID", "Staff no", "Expires", "Status"], [1, name, "03/04/2087", "Away"]] for name in "ab"}
    settings = {"date_order": "mdy", "sheet": "B", "statuses": {"away": "suspended"}, "id_prefix": "x-"}
    (row,) = rows(read(tmp_path, sheets, {"id": "staff NO"}, **settings))
    assert (row["external_id"], row["access"]) == ("x-b", {"until": utc(2087, 3, 5), "suspended": True})


def test_only_columns_that_are_asked_for_or_plainly_meant_are_stored(tmp_path):
    content = "ID,Team,Department,Floor,Cost centre,Birthday,Email\n1,red,Navy,3,77,1906-12-09,g@example.org\n"
    listed = read(tmp_path, content, attributes={"cost": "cost centre", "department": ""}, of_doors=["floor", "shift"])
    assert rows(listed) == [
        {"external_id": "1", "name": None, "attributes": {"team": "red", "floor": "3", "cost": "77"}, "access": None}
    ]
    assert listed.reading.left_out == ["Department", "Birthday"]


@pytest.mark.parametrize(
    ("cells", "has_left"),
    [
        ("Terminated,,", True),
        ("Active,2020-01-01,", True),
        ("Terminated,2087-01-01,", False),
        ("On leave,,", False),
        ("Active,,2020-01-01", False),
    ],
)
def test_a_status_or_a_leaving_date_makes_a_leaver_and_an_expiry_does_not(tmp_path, cells, has_left):
    (row,) = rows(read(tmp_path, f"ID,Status,Leaving date,Paid until\n1,{cells}\n"))
    assert row.get("has_left", False) == has_left


def test_each_bad_row_is_named_and_puts_its_person_in_doubt(tmp_path):
    bad = [[2, "B", None, "soon"], [3, "C", None, "#N/A"], [4, "D", None, 46000], [None, "Eve"], [6, "x" * 300]]
    bad += [[7, "G", date(2024, 1, 1), date(2020, 1, 1)], [8, "H", None, "1900-01-01"], [9, "I"], ["09", "J"]]
    listed = read(tmp_path, {"Staff": [["ID", "Name", "Start date", "End date"], [1, "A"], *bad]})
    causes = [
        "not a date",
        "formula",
        "Format its column",
        "no id",
        "name:",
        "before its first",
        "no last day",
        "10, 11",
    ]
    for number, (line, cause) in enumerate(zip(listed.unread, causes, strict=True), 3):
        assert (line.row, line.action, cause in line.detail) == (number, "failed", True)
    assert list(listed.members) == ["1"]
    assert listed.doubtful_ids == {"2", "3", "4", "6", "7", "8", "9"}
    assert "eve" in listed.doubtful_names


def test_a_count_or_a_managers_id_puts_no_one_in_doubt_but_a_shifted_row_does(tmp_path):
    content = "Name,Employee ID,Manager ID,End date\nA,1,,\nB,2,7,soon\nTotal,3,,\nC,D,4,,2087-01-01\n"
    assert read(tmp_path, content).doubtful_ids & set("12347") == {"2", "4"}


@pytest.mark.parametrize("word", ["N/A", "-", "none"])
def test_a_word_in_place_of_a_paid_date_gives_no_access(tmp_path, word):
    listed = read(tmp_path, f"ID,Status,End date,Paid until\n1,,{word},2087-01-01\n2,,,{word}\n3,Left,,{word}\n")
    assert [(row["external_id"], "has_left" in row) for row in rows(listed)] == [("1", False), ("3", True)]
    assert [(line.row, line.action) for line in listed.unread] == [(3, "failed")]


def test_a_prefix_does_not_hide_that_two_rows_have_one_number(tmp_path):
    assert list(read(tmp_path, "ID\n1\n001\n100\n0\n00\n", id_prefix="G01-").members) == ["g01-1", "g01-100", "g01-0"]
    with pytest.raises(Explained, match="ends in a digit"):
        read(tmp_path, "ID\n1\n", id_prefix="G1")


@pytest.mark.parametrize(
    ("cell", "end"),
    [
        ("2027-03-27", utc(2027, 3, 28)),
        ("2027-03-28", utc(2027, 3, 28, 23)),
        ("2027-10-31", utc(2027, 11, 1)),
        ("2027-06-30 00:00:00", utc(2027, 6, 30, 23)),
        ("20270630", utc(2027, 6, 30, 23)),
        ("30/06/2027 5:30 pm", utc(2027, 6, 30, 16, 30)),
        ("2027-06-30T17:00:00+02:00", utc(2027, 6, 30, 15)),
    ],
)
def test_a_last_day_counts_whole_on_either_side_of_daylight_saving(cell, end):
    assert Calendar("dmy", LONDON).end(cell) == end


def test_a_photo_is_found_by_its_id_unless_two_have_it(tmp_path):
    for name in ("001.JPG", "2.jpg", "02.png"):
        (tmp_path / name).touch()
    listed = read(tmp_path, "ID\n1\n2\n3\n", photos=tmp_path)
    assert [member.photo for member in listed.members.values()] == [tmp_path / "001.JPG", None, None]


def test_what_is_read_is_bounded(tmp_path):
    with pytest.raises(Explained, match="over 100,000 rows"):
        read(tmp_path, "ID\n" + "1\n" * 100_001)
    with (tmp_path / "large").open("wb") as file:
        file.truncate(65 << 20)
    with zipfile.ZipFile(tmp_path / "packed", "w") as file:
        file.writestr("xl/workbook.xml", "")
        file.getinfo("xl/workbook.xml").file_size = 1 << 30
    for name, cause in (("large", "over 64 MB"), ("packed", "unpacks to over")):
        with pytest.raises(Explained, match=cause):
            staff_list.read(tmp_path / name, staff_list.Settings())


def test_an_import_reads_a_workbook(tmp_path):
    sheets = {name: [["Staff"], ["ID", "Name", "Photo", "Floor"], [7, name, "a.jpg", 3]] for name in "AB"}
    (person,) = read_table(write_workbook(tmp_path / "people.xlsx", sheets), Settings(sheet="B")).people
    assert (person.external_id, person.name, person.attributes) == ("7", "B", {"Floor": "3"})
