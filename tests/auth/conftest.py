from contextlib import closing

import pytest

from veilface_auth.storage.database import Database


@pytest.fixture
def database(new_database, tmp_path):
    with closing(Database(new_database or f"sqlite:///{tmp_path}/test.db")) as opened:
        opened.migrate()
        yield opened
