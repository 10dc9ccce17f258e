"""An engine's row, whose lock covers its gallery."""

from sqlalchemy import Connection, select

from veilface.errors import Problem
from veilface_auth.model.engine import Engine, Hosted, engine_from
from veilface_auth.storage.reading import read_first
from veilface_auth.storage.tables import engines


def find(connection: Connection, engine_id: str, *, lock: bool = False) -> Engine:
    query = select(engines).where(engines.c.id == engine_id)
    # FOR NO KEY UPDATE, which does not hold up the checks of foreign keys.
    engine = read_first(connection, engine_from, query.with_for_update(key_share=True) if lock else query)
    if engine is None:
        raise Problem("not_found", f"There is no engine {engine_id}. An admin can create it.")
    return engine


def read(connection: Connection, engine_id: str, *, lock: bool = False) -> Hosted:
    """An engine or a successor, by an id that came from the database."""
    return find(connection, engine_id, lock=lock).hosted()


def record_change(connection: Connection, engine_id: str, **values: object) -> None:
    changed = engines.update().where(engines.c.id == engine_id)
    connection.execute(changed.values(gallery_version=engines.c.gallery_version + 1, **values))
