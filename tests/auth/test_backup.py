import itertools
from contextlib import closing

import pytest
from sqlalchemy import select

from tests.support.gallery import Gallery
from veilface.errors import Explained
from veilface_auth.storage.database import Database
from veilface_auth.storage.tables import metadata
from veilface_auth.workflows import back_up
from veilface_tools import backups
from veilface_tools.synthetic import unit_vectors


def contents(url):
    with closing(Database(url)) as database, database.read() as connection:
        return {t.name: connection.execute(select(t).order_by(*t.primary_key)).all() for t in metadata.sorted_tables}


def test_a_backup_goes_whole_from_sqlite_to_postgresql_and_back(postgres, vault, tmp_path, rng):
    urls = [f"sqlite:///{tmp_path}/first.db", postgres.new_database(), f"sqlite:///{tmp_path}/last.db"]
    with closing(Database(urls[0])) as database:
        database.migrate()
        gallery = Gallery(database, vault)
        gallery.erase(gallery.import_all(unit_vectors(rng, 50, 128))[0])
    for source, target in itertools.pairwise(urls):
        (tmp_path / "backup").unlink(missing_ok=True)
        back_up.dump(source, tmp_path / "backup")
        for _ in range(2):  # The second time, over what is there.
            back_up.load(target, tmp_path / "backup")
    first, middle, last = map(contents, urls)
    assert [entry.action for entry in last["audit"][len(first["audit"]) :]] == ["data.restored"] * 2
    del middle["audit"][-1], last["audit"][-2:]
    assert first == middle == last
    assert len(contents(urls[2])["people"]) == 49
    assert not list(tmp_path.glob("*.partial*"))


def test_a_database_of_another_release_is_not_backed_up_in_part(postgres, tmp_path):
    with closing(Database(url := postgres.new_database())) as database:
        database.migrate()
        with database.write() as connection:
            connection.exec_driver_sql("UPDATE alembic_version SET version_num = '9999'")
    with pytest.raises(Explained, match="revision 9999"):
        backups.Stores(url, None).back_up(tmp_path / "data.db", None)
    assert not list(tmp_path.iterdir())
