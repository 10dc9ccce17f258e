import csv
import io
from datetime import UTC, datetime
from zoneinfo import ZoneInfo

import pytest
from hypothesis import given
from hypothesis import strategies as st

from veilface.errors import Explained
from veilface_tools.importing.table import Settings, read_table
from veilface_tools.lists import spreadsheets

PLAIN = 'external_id,name,photo,Floor\n007,"Sánchez, José",pics/José.jpg,3\n8,Zoë Müller,pics/b.jpg,\n'
SEMICOLONS = "External ID;Name;Photo;Floor\r\n007;Sánchez, José;pics\\JOSÉ.JPG;3\r\n8;Zoë Müller;pics\\b.jpg\r\n"
SAVED = {
    "plain": PLAIN.encode(),
    "with a mark": PLAIN.encode("utf-8-sig"),
    "Western Excel": SEMICOLONS.encode("cp1252"),
    "Unicode text": SEMICOLONS.replace(";", "\t").encode("utf-16"),
    "sep line": ("sep=;\r\n" + SEMICOLONS).encode(),
    "titles and blanks": ("Staff;;;\r\n;;;\r\n" + SEMICOLONS.replace("\r\n", " ;;\r\n;;;\r\n")).encode(),
    "old Mac": PLAIN.replace("\n", "\r").encode(),
    "guarded id": PLAIN.replace("007", '"=""007"""').encode(),
    "accents apart": PLAIN.replace("é", "e\u0301").encode(),
    "with an index": "".join(f"{n or ''},{line}\n" for n, line in enumerate(PLAIN.splitlines())).encode(),
}


def read(tmp_path, content, **options):
    (tmp_path / "people.csv").write_bytes(content.encode() if isinstance(content, str) else content)
    return read_table(tmp_path / "people.csv", Settings(**options))


@pytest.mark.parametrize("way", SAVED)
def test_a_table_reads_the_same_however_it_was_saved(tmp_path, way):
    (tmp_path / "pics").mkdir()
    (photo := tmp_path / "pics" / "Jose\u0301.jpg").touch()
    table = read(tmp_path, SAVED[way])
    assert table.others == []
    assert [(p.external_id, p.name, p.attributes, [path for _, path in p.photos]) for p in table.people] == [
        ("007", "Sánchez, José", {"Floor": "3"}, [photo]),
        ("8", "Zoë Müller", {}, [tmp_path / "pics" / "b.jpg"]),
    ]


def test_another_script_is_read_when_its_encoding_is_named(tmp_path):
    (person,) = read(tmp_path, "name,photo\n김민수,a.jpg\n".encode("cp949"), encoding="cp949").people
    assert (person.external_id, person.name) == ("김민수", "김민수")


def test_rows_and_columns_add_photos_and_each_bad_row_is_named(tmp_path):
    rows = ["id,name,photo 1,photo 2,team", "1,A,a,b,", "1,,c,,red", "1,B,d,,", "1,A,e,,blue", ",C,f,,", "2,D,,,"]
    table = read(tmp_path, "\n".join([*rows, "1.23457E+11,E,g,,", "3,Smith, F,h,,red"]))
    assert [([path.name for _, path in p.photos], p.attributes) for p in table.people] == [
        (list("abc"), {"team": "red"})
    ]
    causes = ["another name", "another `team`", "no id", "no photo", "rounded", "no heading"]
    for number, (failure, cause) in enumerate(zip(table.others, causes, strict=True), 4):
        assert failure.source == f"row {number}"
        assert cause in failure.detail


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("", "no header row"),
        ("name,team\nA,red\n", "no header row"),
        ("name,photo\n", "no row below"),
        ("name,photo,Name\nA,a,B\n", "twice"),
        ('name,photo\n"A,a\nB,b\n', "Row 2 opens a quotation"),
        ('id,name,photo\n1,"A,a\n2,B,b\n3,"C",c\n', "Row 2 opens a quotation"),
        ('sep=;\nname;photo\nA;"a', "Row 2 opens a quotation"),
        (b"PK\x03\x04", "workbook"),
        (bytes(range(256)), "--encoding"),
        (PLAIN.encode("utf-16-le"), "--encoding"),
    ],
)
def test_a_file_that_is_no_such_table_says_why(tmp_path, content, cause):
    with pytest.raises(Explained, match=cause):
        read(tmp_path, content)


@given(
    st.lists(st.tuples(*[st.text('a,;\t|"é김\n', min_size=1).map("x{}x".format)] * 2), min_size=1),
    st.sampled_from(",;\t|"),
)
def test_any_text_in_a_cell_comes_back(tmp_path_factory, rows, separator):
    csv.writer(text := io.StringIO(), delimiter=separator).writerows([("name", "group"), *rows])
    (path := tmp_path_factory.getbasetemp() / "cells.csv").write_bytes(text.getvalue().encode())
    sheet = spreadsheets.read(path, {"name", "group"}.issubset, "")
    assert [tuple(row) for row in sheet.rows.values()] == rows


@pytest.mark.parametrize("heading", ["Member ID", "Employee No.", "Staff #", "customer_number", "Employee ID (HR)"])
def test_usual_headings_are_read_for_what_they_mean(tmp_path, heading):
    header = f"{heading},First Name,Surname,Profile Picture,Start Date,Expires At,Consent Expires,Status\n"
    rows = "1,Ann,Lee,a,25/03/2027,01/04/2027,01/02/2999,Gold\n2,Bo,Li,b,,,,Frozen\n3,Cy,Wu,c,,,,Terminated\n"
    with pytest.raises(Explained, match='--status "Gold=active"'):
        read(tmp_path, header + rows)
    rows += "3,Cy,Wu,c,,,,Active\n"
    table = read(
        tmp_path,
        statuses={"gold": "active"},
        content=header + rows + "4,Di,Ng,d,,N/A,,\n5,Ed,Oz,e,,,01/02/2020,\n",
        zone=ZoneInfo("UTC"),
    )
    first, second = table.people
    assert (first.external_id, first.name, first.consent_end) == ("1", "Ann Lee", datetime(2999, 2, 2, tzinfo=UTC))
    assert first.access == {"from_": datetime(2027, 3, 25, tzinfo=UTC), "until": datetime(2027, 4, 2, tzinfo=UTC)}
    assert first.attributes == {"First Name": "Ann", "Surname": "Lee", "Status": "Gold"}
    assert second.access == {"suspended": True}
    assert [outcome.status for outcome in table.others] == ["skipped", "failed", "failed", "failed"]


@pytest.mark.parametrize(
    "headings",
    [
        ("Card No", "Phone Number"),
        ("HotelID", "Team"),
        ("Personalnummer", "Team"),
        ("GUID", "Team"),
        ("Member ID", "Employee ID"),
    ],
)
def test_a_heading_that_may_be_the_id_is_asked_about(tmp_path, headings):
    content = f"Name,Photo,{','.join(headings)}\nAnn,a,1,2\n"
    with pytest.raises(Explained, match=f'--column "id={headings[0]}"'):
        read(tmp_path, content)
    for chosen, expected in ((headings[0], "1"), ("", "Ann")):
        assert read(tmp_path, content, roles={"id": chosen}).people[0].external_id == expected


def test_a_last_day_is_read_or_asked_about_under_any_heading(tmp_path):
    for heading in ("Valid Till", "Exp Date", "Date of Expiry", "Card Expiry", "Ends On", "End Date (dd/mm/yyyy)"):
        assert "until" in read(tmp_path, f"id,photo,{heading}\n1,a,2020-01-31\n").people[0].access
    with pytest.raises(Explained, match='--column "until=Visa expiry"'):
        read(tmp_path, content := "id,photo,Visa expiry\n1,a,2020-01-31\n")
    assert read(tmp_path, content, roles={"until": ""}).people[0].attributes == {"Visa expiry": "2020-01-31"}


def test_an_overlong_cell_fails_its_row_alone(tmp_path):
    table = read(tmp_path, f"id,photo,Notes\n1,a,{'x' * 200_000}\n2,b,\n")
    assert [person.external_id for person in table.people] == ["2"]
    assert [(each.source, "`Notes` has 200,000" in each.detail) for each in table.others] == [("row 2", True)]
