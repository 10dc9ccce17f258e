"""Which keys there are, and what state each is in. A writer holds a shared lock on the key that it writes under."""

from collections.abc import Iterable, Sequence

from sqlalchemy import ColumnElement, Connection, and_, or_, select

from veilface.errors import key_changed
from veilface.runtime.ids import now
from veilface_auth.audit import log as audit
from veilface_auth.keys.principal import VEILFACE
from veilface_auth.storage.database import insert_new
from veilface_auth.storage.tables import encryption_keys as keys
from veilface_auth.storage.tables import erasures
from veilface_rpc.v1.keyvault_pb2 import ListKeysResponse

# The turn that whoever changes keys holds.
CHANGING = "change keys"
# As text, since it is also put to backups of earlier revisions.
NEEDED = """SELECT kind, id FROM encryption_keys WHERE kind != 'wrapping' AND state IN ('active', 'retiring')
    AND (kind != 'photos' OR EXISTS (SELECT 1 FROM sealed_photos WHERE key_id = encryption_keys.id))"""
# Callers' sealed files and the ids of the erased are under these. They are never rotated, and so not listed.
PERMANENT = ("files", "ids")
LIVE = keys.c.state != "destroyed"


def enlist(connection: Connection, key_id: str, kind: str, engine_id: str | None = None, state: str = "active") -> bool:
    row = {"kind": kind, "engine_id": engine_id, "state": state, "may_seal_files": False, "created_at": now()}
    return insert_new(connection, keys, id=key_id, **row)


def enlist_engine_key(connection: Connection, key_id: str, engine_id: str) -> None:
    enlist(connection, key_id, "engine", engine_id)
    # It may have been taken for a stray since keyvault made it, and even destroyed.
    if not connection.execute(keys.update().where(keys.c.id == key_id, LIVE).values(state="active")).rowcount:
        raise key_changed()


def set_state(connection: Connection, which: ColumnElement[bool], state: str) -> None:
    destroyed_at = now() if state == "destroyed" else None
    connection.execute(keys.update().where(which).values(state=state, destroyed_at=destroyed_at))


def hold_photo_key(connection: Connection, key_id: str) -> None:
    """Keyvault replaces a key whose file is damaged, so this may be the first that auth hears of it."""
    enlist(connection, key_id, "photos")
    if connection.scalar(select(keys.c.state).where(keys.c.id == key_id).with_for_update(read=True)) != "active":
        raise key_changed()


def ids(connection: Connection, kind: str, *states: str) -> list[str]:
    return list(connection.scalars(select(keys.c.id).where(keys.c.kind == kind, keys.c.state.in_(states))))


def needed(connection: Connection) -> set[str]:
    """The keys that some data is under, or is about to be."""
    return {key_id for _, key_id in connection.exec_driver_sql(NEEDED)}


def covering(connection: Connection, engine_ids: Iterable[str], kinds: Iterable[str]) -> list[str]:
    """Every key that could still open some copy of these engines' templates, or of these kinds of data."""
    wanted = or_(keys.c.engine_id.in_(list(engine_ids)), keys.c.kind.in_(list(kinds)))
    return sorted(connection.scalars(select(keys.c.id).where(LIVE, wanted)))


def reconcile(connection: Connection, held: Sequence[ListKeysResponse.Key]) -> None:
    """Take in what keyvault holds. A key that the database does not know may still open a later backup."""
    for key in held:
        enlist(connection, key.id, key.kind, key.engine_id or None, "retiring" if key.kind == "photos" else "retired")
    present = keys.c.id.in_([key.id for key in held])
    set_state(connection, and_(present, ~LIVE), "retired")  # Its file came back from a backup.
    set_state(connection, and_(keys.c.kind == "photos", keys.c.state == "active"), "retiring")
    set_state(connection, and_(keys.c.kind == "wrapping", LIVE), "retired")
    set_state(connection, keys.c.id.in_([key.id for key in held if key.current]), "active")
    with_files = keys.c.id.in_([key.id for key in held if key.may_seal_files])
    connection.execute(keys.update().where(with_files).values(may_seal_files=True))
    everything = covering(connection, (), ("engine", "photos"))
    connection.execute(erasures.update().where(erasures.c.key_ids.is_(None)).values(key_ids=everything))


def retire(connection: Connection, key_ids: list[str]) -> None:
    """Nothing in the live store is under these any more."""
    set_state(connection, and_(keys.c.id.in_(key_ids), LIVE), "retired")
    for key_id in key_ids:
        audit.record(connection, "encryption_key.retired", VEILFACE.key_id, reference=key_id)
