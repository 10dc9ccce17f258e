"""A filter reads what it finds, and not the whole log."""

from datetime import UTC, datetime, timedelta

from veilface_auth.audit import chain
from veilface_auth.storage.tables import audit

START, COUNT = datetime(2026, 1, 1, tzinfo=UTC), 20_000
_READ = "SELECT seq_tup_read + idx_tup_fetch FROM pg_stat_xact_user_tables WHERE relname = 'audit'"


def minute(number):
    return START + timedelta(minutes=number)


def found_and_work(connection, wanted):
    """In rows on PostgreSQL, and in tens of instructions on SQLite."""
    if connection.dialect.name == "sqlite":
        steps = []
        connection.connection.set_progress_handler(lambda: steps.append(1), 10)
        return chain.page(connection, wanted), len(steps)
    before = connection.exec_driver_sql(_READ).scalar()
    return chain.page(connection, wanted), connection.exec_driver_sql(_READ).scalar() - before


def test_filters_use_indexes_and_miss_nothing_when_the_clock_was_set_back(database):
    rows = [
        {"sequence": n, "at": chain.stamp(minute(n)), "action": "decision", "actor": "door", "person_id": None}
        for n in range(1, COUNT)
    ]
    rows[9_999] |= {"action": "rare", "actor": "seldom"}
    rows[10_049] |= {"at": chain.stamp(minute(10_005)), "person_id": "someone"}
    with database.write() as connection:
        connection.execute(audit.insert(), [row | {"detail": "{}", "hash": ""} for row in rows])
        if database.is_shared:
            connection.exec_driver_sql("ANALYZE audit")
    period = {"since": minute(10_000), "until": minute(10_010)}
    expected = [
        ({"action": "rare"}, [10_000]),
        ({"action": "never", "newest_first": True}, []),
        ({"actor": "seldom"}, [10_000]),
        ({"action": "decision", "limit": 2}, [1, 2]),
        ({"action": "decision", "actor": "door", "person_id": "someone"}, [10_050]),
        (period, [*range(10_000, 10_010), 10_050]),
        (period | {"action": "decision", "limit": 2, "cursor": "10003"}, [10_004, 10_005]),
        (period | {"newest_first": True, "limit": 2}, [10_050, 10_009]),
        ({"since": minute(COUNT - 2)}, [COUNT - 2, COUNT - 1]),
        ({"until": minute(3), "newest_first": True}, [2, 1]),
        ({"since": minute(COUNT)}, []),
    ]
    for filters, sequences in expected:
        with database.read() as connection:
            page, work = found_and_work(connection, chain.Filter(**filters))
        assert ([entry.sequence for entry in page.items], work < COUNT / 50) == (sequences, True), (filters, work)
