import os
import re
from collections.abc import Iterable

from sqlalchemy import Connection, func, select

from veilface import api
from veilface.errors import Problem
from veilface.runtime.ids import now
from veilface_auth.gallery import state
from veilface_auth.model.engine import Engine, Hosted, engine_from
from veilface_auth.model.pseudonyms import Pseudonyms
from veilface_auth.storage.database import insert_new
from veilface_auth.storage.reading import ids_of, read_all
from veilface_auth.storage.tables import engines

# In the id of a successor, which no caller can name.
SUCCESSOR_MARK = "~"
_EMPTY = {"gallery_version": 0, "templates": 0, "next_serial": 0}
# A linked engine's, in place of a model and a key.
NO_GALLERY = {"model": "linked", "dimension": 0, "key_id": "", "threshold": 0}


def find(connection: Connection, engine_id: str, *, lock: bool = False) -> Engine:
    """By an id that a caller gave."""
    if not re.fullmatch(api.ENGINE_ID, engine_id):
        raise Problem("not_found", "There is no such engine. GET /v1/engines lists them.")
    return state.find(connection, engine_id, lock=lock)


def find_all(connection: Connection, engine_ids: Iterable[str], *, lock: bool = False) -> list[Engine]:
    """In order of id, which is the order in which writers lock them."""
    return [find(connection, engine_id, lock=lock) for engine_id in sorted(set(engine_ids))]


def searchable(engine: Engine, *, one_to_many: bool) -> Hosted:
    hosted = engine.hosted()
    if hosted.policy.verify_only and one_to_many:
        raise Problem("forbidden", f"Engine {engine.id} is for 1:1 only. Use verify, with a `person_id`.")
    return hosted


def watchable(engine: Engine) -> None:
    if searchable(engine, one_to_many=True).policy.liveness == "challenge":
        raise Problem(
            "forbidden",
            f"Engine {engine.id} demands a challenge, which a camera cannot put to anyone. Use a kiosk, or set its "
            "`liveness` to `passive`.",
        )


def listed(connection: Connection, among: Iterable[str] | None = None, *, deleted_too: bool = False) -> list[Engine]:
    query = select(engines) if deleted_too else select(engines).where(state.PRESENT)
    return read_all(connection, engine_from, query if among is None else query.where(engines.c.id.in_(among)))


def every_pseudonyms(connection: Connection) -> list[Pseudonyms]:
    """Each kind of id that a caller may ever have had, starting with the real ones."""
    return [Pseudonyms(), *map(Pseudonyms, connection.scalars(select(engines.c.pseudonym_key)))]


def require_free(connection: Connection, engine_id: str) -> None:
    """People would take two ids that differ only in case for one."""
    alike = func.lower(engines.c.id) == engine_id.lower()
    for taken in ids_of(connection, engines.c.id, alike, ~state.PRESENT):
        detail = f"Engine {taken} was deleted. Its id is not used again, as keys and audit entries still name it."
        raise Problem("conflict", f"{detail} Choose another.", state.DELETED)
    for taken in ids_of(connection, engines.c.id, alike):
        raise Problem("conflict", f"There is already an engine {taken}. Choose another id.")


def add(connection: Connection, engine_id: str, **columns: object) -> None:
    require_free(connection, engine_id)
    if not insert_new(connection, engines, id=engine_id, **_EMPTY, **columns, created_at=now()):
        require_free(connection, engine_id)


def change(connection: Connection, engine_id: str, **columns: object) -> None:
    connection.execute(engines.update().where(engines.c.id == engine_id).values(columns))


def add_deleted(connection: Connection, engine_id: str) -> None:
    """For a backup from before the engine. Its own pseudonyms are lost, and its keys must not see real ids."""
    moments = {"created_at": now(), "deleted_at": now()}
    insert_new(connection, engines, id=engine_id, **_EMPTY, **NO_GALLERY, **moments, pseudonym_key=os.urandom(32))


def mark_deleted(connection: Connection, engine_id: str) -> None:
    emptied = NO_GALLERY | {"people": 0, "templates": 0, "previous_key_id": None, "calibration": None}
    state.record_change(connection, engine_id, **emptied, deleted_at=now())
