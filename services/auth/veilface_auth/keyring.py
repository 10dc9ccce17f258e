"""Which encryption keys there are, and their states. A writer holds a shared lock on the key that it writes under."""

from collections.abc import Iterable, Sequence

from sqlalchemy import ColumnElement, Connection, or_, select

from veilface.errors import key_changed
from veilface.runtime.ids import now
from veilface.sealing.envelope import Envelope
from veilface_auth.acts import Act
from veilface_auth.model.principal import VEILFACE
from veilface_auth.model.rows import EncryptionKey
from veilface_auth.storage.database import insert_new
from veilface_auth.storage.reading import ids_of, read_all
from veilface_auth.storage.tables import encryption_keys as keys
from veilface_auth.storage.tables import erasures
from veilface_rpc.v1.keyvault_pb2 import ListKeysResponse

# The lease that whoever changes keys holds.
CHANGING = "change keys"
# As text, since it is also put to backups of earlier revisions.
NEEDED = """SELECT kind, id FROM encryption_keys WHERE kind != 'wrapping' AND state IN ('active', 'retiring')
    AND (kind != 'photos' OR EXISTS (SELECT 1 FROM sealed_photos WHERE key_id = encryption_keys.id))"""
# Callers' sealed files and the ids of the erased are under these. They are never rotated, and so not listed.
PERMANENT = ("files", "ids")
LIVE = keys.c.state != "destroyed"


def listed(connection: Connection, *conditions: ColumnElement[bool]) -> list[EncryptionKey]:
    return read_all(connection, EncryptionKey, select(keys).where(*conditions).order_by(keys.c.created_at))


def ids(connection: Connection, kind: str, state: str) -> list[str]:
    return ids_of(connection, keys.c.id, keys.c.kind == kind, keys.c.state == state)


def needed(connection: Connection) -> set[str]:
    """The keys that some data is under, or is about to be."""
    return {key_id for _, key_id in connection.exec_driver_sql(NEEDED)}


def covering(connection: Connection, engine_ids: Iterable[str], kinds: Iterable[str]) -> list[str]:
    """Every key that could still open some copy of these engines' templates, or of these kinds of data."""
    wanted = or_(keys.c.engine_id.in_(list(engine_ids)), keys.c.kind.in_(list(kinds)))
    return ids_of(connection, keys.c.id, LIVE, wanted)


def enlist(connection: Connection, key_id: str, kind: str, engine_id: str | None = None, state: str = "active") -> None:
    row = {"kind": kind, "engine_id": engine_id, "state": state, "may_seal_files": False, "created_at": now()}
    insert_new(connection, keys, id=key_id, **row)


def enlist_engine_key(connection: Connection, key_id: str, engine_id: str) -> None:
    enlist(connection, key_id, "engine", engine_id)
    # It may have been taken for a stray since keyvault made it, and even destroyed.
    if not set_state(connection, "active", keys.c.id == key_id, LIVE):
        raise key_changed()


def hold_photo_key(connection: Connection, envelope: bytes) -> str:
    """Keyvault replaces a key whose file is damaged, so this may be the first that auth hears of it."""
    enlist(connection, key_id := Envelope.parse(envelope).header.key_id, "photos")
    if connection.scalar(select(keys.c.state).where(keys.c.id == key_id).with_for_update(read=True)) != "active":
        raise key_changed()
    return key_id


def set_state(connection: Connection, state: str, *which: ColumnElement[bool]) -> list[str]:
    changed = keys.update().where(*which).values(state=state, destroyed_at=now() if state == "destroyed" else None)
    return sorted(connection.scalars(changed.returning(keys.c.id)))


def retire(act: Act, key_ids: Iterable[str]) -> None:
    """Nothing in the live store is under these any more."""
    for key_id in set_state(act.connection, "retired", keys.c.id.in_(key_ids), LIVE, keys.c.state != "retired"):
        act.audit("encryption_key.retired", actor=VEILFACE.key_id, reference=key_id)


def reconcile(connection: Connection, held: Sequence[ListKeysResponse.Key]) -> None:
    """Take in what keyvault holds. A key that the database does not know may still open a later backup."""
    for key in held:
        enlist(connection, key.id, key.kind, key.engine_id or None, "retiring" if key.kind == "photos" else "retired")
    set_state(connection, "retired", keys.c.id.in_([key.id for key in held]), ~LIVE)  # It came back from a backup.
    set_state(connection, "retiring", keys.c.kind == "photos", keys.c.state == "active")
    set_state(connection, "retired", keys.c.kind == "wrapping", LIVE)
    set_state(connection, "active", keys.c.id.in_([key.id for key in held if key.current]))
    with_files = keys.c.id.in_([key.id for key in held if key.may_seal_files])
    connection.execute(keys.update().where(with_files).values(may_seal_files=True))
    everything = covering(connection, (), ("engine", "photos"))
    connection.execute(erasures.update().where(erasures.c.key_ids.is_(None)).values(key_ids=everything))
