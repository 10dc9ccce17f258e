from concurrent.futures import ThreadPoolExecutor

import pytest
from sqlalchemy import select

from tests.support.gallery import Gallery
from tests.support.stack import eventually
from tests.support.vault import running_vault
from veilface.api import audit
from veilface_auth.acts import Act
from veilface_auth.audit import chain
from veilface_auth.storage.tables import audit as table


@pytest.fixture
def gallery(database, tmp_path):
    """With a keyvault of its own, since that witnesses one log."""
    with running_vault(tmp_path / "vault") as vault:
        gallery = Gallery(database, vault)
        for number in range(3):
            gallery.act(lambda act, n=number: act.audit("test", engine="e", n=n))
        yield gallery


def verdict(gallery, connection, **options):
    return audit.verify(chain.page(connection, chain.Filter()).items, gallery.parts.witness.seen(), **options)


def test_writers_that_wait_together_share_a_telling_and_none_returns_before_it_is_witnessed(gallery, monkeypatch):
    real, told, last = gallery.keyvault.witness, [], gallery.read(chain.head).sequence + 6

    def witness(request):
        eventually(lambda: gallery.read(chain.head).sequence == last)
        told.append((reply := real(request)).head.sequence)
        return reply

    def write(_):
        with gallery.parts.acting() as act:
            act.audit("test")
        return act.entries[0].sequence <= max(told)

    monkeypatch.setattr(gallery.keyvault, "witness", witness)
    with ThreadPoolExecutor(6) as pool:
        assert all(pool.map(write, range(6)))
    assert told[-1] == last
    assert len(told) <= 2


def test_changing_any_cell_or_removing_any_row_is_noticed(gallery):
    with gallery.database.write() as connection:
        assert verdict(gallery, connection) == audit.Verdict(intact=True, entries=4, faults=[], notes=[])
        changes = [table.delete()]
        for row in connection.execute(select(table)).all():
            this = table.c.sequence == row.sequence
            changes += [table.delete().where(this), table.delete().where(table.c.sequence >= row.sequence)]
            for name, value in row._asdict().items():
                others = (value + 10, -value) if name == "sequence" else (f"{value} ", "", "{}")
                changes += [table.update().where(this).values({name: other}) for other in others]
        for change in changes:
            with connection.begin_nested() as undo:
                connection.execute(change)
                assert not verdict(gallery, connection).intact, change
                undo.rollback()


def test_a_log_that_was_cut_and_has_grown_again_or_was_hashed_anew_is_noticed(gallery):
    gallery.write(lambda connection: connection.execute(table.delete().where(table.c.sequence > 2)))
    gallery.restart()
    for _ in range(4):
        gallery.act(Act.audit, "test")
    with gallery.database.read() as connection:
        assert verdict(gallery, connection).faults == ["Keyvault saw an entry 4 that the log no longer has."]
        assert verdict(gallery, connection, after=4).intact
    gallery.write(lambda connection: connection.execute(table.delete().where(table.c.sequence == 6)))
    with gallery.database.read() as connection:
        assert not verdict(gallery, connection, after=4).intact
