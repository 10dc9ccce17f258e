from contextlib import closing

import pytest

from tests.support.gallery import Gallery
from veilface_auth.storage.database import Database


@pytest.fixture
def database(new_database):
    with closing(Database(new_database)) as opened:
        yield opened


@pytest.fixture
def gallery(database, vault):
    return Gallery(database, vault)
