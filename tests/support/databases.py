"""Empty databases that are up to date already, since a copy is much quicker than the migrations.

A stack of real processes still starts from nothing, and so do the tests of the migrations.
"""

import tempfile
from contextlib import closing
from functools import cache
from pathlib import Path

from veilface.files import write_private
from veilface_auth.storage.database import Database


def ensure_sqlite(path):
    """Gives its URL. A database that is there is left as it is."""
    if not path.exists():
        write_private(path, _sqlite_template())
    return f"sqlite:///{path}"


def new_postgresql(server):
    """Gives its URL."""
    return server.new_database(template=_postgresql_template(server))


@cache
def _sqlite_template():
    with tempfile.TemporaryDirectory() as folder:
        _migrate(f"sqlite:///{folder}/template.db")
        return Path(folder, "template.db").read_bytes()


@cache
def _postgresql_template(server):
    _migrate(url := server.new_database())
    return url.rpartition("/")[2]


def _migrate(url):
    with closing(Database(url)) as database:
        database.migrate()
