from contextlib import closing

import pytest

from tests.support.gallery import Gallery
from veilface_auth.storage.database import Database


@pytest.fixture
def database(new_database, tmp_path):
    with closing(Database(new_database or f"sqlite:///{tmp_path}/test.db")) as opened:
        opened.migrate()
        yield opened


@pytest.fixture
def gallery(database, vault):
    return Gallery(database, vault)
