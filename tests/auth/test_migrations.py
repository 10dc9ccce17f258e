"""What a revision does to the rows that it finds."""

from contextlib import closing
from datetime import timedelta
from pathlib import Path

import pytest
from alembic import command
from alembic.config import Config
from sqlalchemy import select

from veilface.api.audit import Entry
from veilface.runtime.ids import new_id, now
from veilface_auth.audit import chain
from veilface_auth.storage import tables
from veilface_auth.storage.database import Database


@pytest.fixture(params=["sqlite", "postgresql"])
def old(request, tmp_path):
    """At revision 0005."""
    server = request.getfixturevalue("postgres") if request.param == "postgresql" else None
    with closing(Database(server.new_database() if server else f"sqlite:///{tmp_path}/old.db")) as database:
        with database.write() as connection:
            config = Config(attributes={"connection": connection})
            config.set_main_option("script_location", str(Path(tables.__file__).with_name("migrations")))
            command.upgrade(config, "0005")
        yield database


def inserted(connection, table, **row):
    row = {"id": new_id(), "created_at": now()} | row
    connection.execute(table.insert(), row)
    return row["id"]


def audited(connection, action, actor, person, reference):
    chain.append(
        connection, [Entry(sequence=0, at="", action=action, actor=actor, person_id=person, reference=reference)]
    )


def new_person(connection):
    return inserted(connection, tables.people, attributes={}, registered_by=new_id())


def test_an_end_that_is_not_the_engines_own_is_kept_as_an_operators(old):
    granted, expected = now(), set()
    gallery = {"model": "m", "dimension": 8, "key_id": "k", "gallery_version": 0, "templates": 0, "next_serial": 0}
    with old.write() as connection:
        for name, policy in (("open", {}), ("unset", {"consent_days": None}), ("monthly", {"consent_days": 30})):
            inserted(connection, tables.engines, id=name, policy=policy, **gallery)
        for engine, days, is_operators in (
            ("open", None, False),
            ("open", 30, True),
            ("unset", 30, True),
            ("monthly", 30, False),
            ("monthly", 29.99, True),
            ("monthly", 31, True),
        ):
            person, end = new_person(connection), days and granted + timedelta(days=days)
            row = {"person_id": person, "engine_id": engine, "granted_at": granted, "expires_at": end}
            connection.execute(tables.consents.insert(), row)
            if is_operators:
                expected.add((person, engine, end))
    old.migrate()
    with old.read() as connection:
        assert set(map(tuple, connection.execute(select(tables.consent_ends)))) == expected


def test_a_photo_that_a_key_added_with_none_to_compare_is_good_only_for_its_engines(old):
    """Each history starts with one photo, and gives what each later one is to be good for."""
    histories = [
        [("shop", None)],
        [("shop", None), "erased", ("shop", None)],
        ["erased", ("shop", ["till"])],
        ["erased", ("shop", ["till"]), ("shop", ["till"]), "erased", ("shop", ["till"])],
        [("shop", None), "erased", "erased", ("shop", ["till"])],
        ["erased", ("admin", None), ("shop", None)],
        ["erased", ("token", [])],
        ["erased", ("shop", ["till"]), ("admin", None), ("shop", None)],
    ]
    expected = {}
    with old.write() as connection:
        keys = {
            name: inserted(connection, tables.api_keys, hash=name.encode(), scopes=[scope], engines=engines)
            for name, scope, engines in (
                ("admin", "admin", []),
                ("shop", "enroll", ["till"]),
                ("token", "self", ["till"]),
            )
        }
        people = [new_person(connection) for _ in histories]
        for step in range(max(map(len, histories))):  # So that their entries are mixed in the log.
            for person, history in zip(people, histories, strict=True):
                match history[step : step + 1]:
                    case ["erased"]:
                        audited(connection, "photo.erased", keys["shop"], person, new_id())
                    case [(key, only_for)]:
                        expected[photo := inserted(connection, tables.photos, person_id=person)] = only_for
                        audited(connection, "photo.added", keys[key], person, photo)
    old.migrate()
    with old.read() as connection:
        assert {row.id: row.only_for for row in connection.execute(select(tables.photos))} == expected


def test_refused_sign_ins_are_counted_from_the_audit_log(old):
    with old.write() as connection:
        tried, untried = new_person(connection), new_person(connection)
        for action in ("person.sign_in_refused", "person.signed_in", "person.sign_in_refused"):
            audited(connection, action, new_id(), tried, None)
    old.migrate()
    with old.read() as connection:
        counts = dict(connection.execute(select(*tables.people.c["id", "sign_ins_refused"])).all())
    assert counts == {tried: 2, untried: 0}
