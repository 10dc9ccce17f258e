"""An engine's row, whose lock covers its gallery."""

from sqlalchemy import Connection, bindparam, select

from veilface.errors import Problem
from veilface_auth.model.engine import Engine, Hosted, engine_from
from veilface_auth.storage.reading import has_any, read_first
from veilface_auth.storage.tables import engines

PRESENT = engines.c.deleted_at.is_(None)
# The reason for refusing what names an engine that is not.
DELETED = "engine_deleted"

_BY_ID = select(engines).where(engines.c.id == bindparam("id"), PRESENT)
# FOR NO KEY UPDATE, which does not hold up the checks of foreign keys.
_LOCKING = _BY_ID.with_for_update(key_share=True)


def look(connection: Connection, engine_id: str, *, lock: bool = False) -> Engine | None:
    return read_first(connection, engine_from, _LOCKING if lock else _BY_ID, id=engine_id)


def find(connection: Connection, engine_id: str, *, lock: bool = False) -> Engine:
    if (engine := look(connection, engine_id, lock=lock)) is None:
        if has_any(connection, engines.c.id == engine_id, ~PRESENT):
            raise Problem("not_found", f"Engine {engine_id} was deleted.", DELETED)
        raise Problem("not_found", f"There is no engine {engine_id}. An admin can create it.")
    return engine


def read(connection: Connection, engine_id: str, *, lock: bool = False) -> Hosted:
    """An engine or a successor, by an id that came from the database."""
    return find(connection, engine_id, lock=lock).hosted()


def record_change(connection: Connection, engine_id: str, **values: object) -> None:
    changed = engines.update().where(engines.c.id == engine_id)
    connection.execute(changed.values(gallery_version=engines.c.gallery_version + 1, **values))
