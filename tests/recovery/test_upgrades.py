"""The first start on a data folder that a released version wrote."""

import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest
from sqlalchemy import select

from veilface_auth.model.rows import Person
from veilface_auth.people import details
from veilface_auth.storage.reading import read_all
from veilface_auth.storage.tables import people

pytestmark = pytest.mark.parametrize("wrapping", ["file"], indirect=True)

FIXTURES = Path(__file__).parents[1] / "fixtures"


def unpacked(site, number, *statements):
    """Gives the first column of whatever the statements select."""
    shutil.unpack_archive(FIXTURES / f"data-{number}.tar.xz", site.data.path)
    with closing(sqlite3.connect(site.data.database)) as database, database:
        return [row[0] for statement in statements for row in database.execute(statement)]


def on_disk(site, needles):
    """SQLite's log and free pages too."""
    content = b"".join(path.read_bytes() for path in site.data.database.parent.iterdir())
    return [needle in content for needle in needles]


@pytest.mark.parametrize(("number", "count"), [(1, 1), (2, 3), (3, 1)])
def test_no_serials_or_labels_are_left_in_the_clear(site, number, count):
    # One serial alone is eight bytes that could be anywhere.
    serials = "SELECT substr(serials, 1, 64) FROM block_contents WHERE length(serials) > 8"
    plain = unpacked(site, number, serials, *["SELECT substr(labels, 1, 64) FROM clusterings"] * (number > 1))
    assert on_disk(site, plain) == [True] * count
    with site.running() as running:
        assert on_disk(site, plain) == [False] * count
        snapshot = running.snapshots.latest("office")
        opened = [*snapshot.serials.values(), *([snapshot.clustering.labels] if snapshot.clustering else [])]
        assert {each.tobytes()[:64] for each in opened} >= set(plain)


def test_a_name_an_external_id_or_attributes_are_sealed_even_when_alone(site):
    plain = {"name": "Grace Brewster Hopper", "external_id": "badge-19061209", "attributes": '{"rank": "rear admiral"}'}
    changes = (
        f"UPDATE people SET {column} = '{value}' WHERE id = (SELECT id FROM people ORDER BY id LIMIT 1 OFFSET {row})"
        for row, (column, value) in enumerate(plain.items())
    )
    unpacked(site, 1, *changes)
    needles = [value.encode() for value in plain.values()]
    assert on_disk(site, needles) == [True] * 3
    with site.running() as running, running.database.read() as connection:
        assert on_disk(site, needles) == [False] * 3
        rows = read_all(connection, Person, select(people).order_by(people.c.id).limit(3))
        first, second, third = (details.read(running.parts.records, row) for row in rows)
    assert (first.name, second.external_id) == (plain["name"], plain["external_id"])
    assert third.attributes == {"rank": "rear admiral"}
