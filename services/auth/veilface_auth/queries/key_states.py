"""Encryption keys, as an admin is told of them."""

from sqlalchemy import ColumnElement, Connection, func, select

from veilface import api
from veilface_auth import keyring
from veilface_auth.model.rows import EncryptionKey
from veilface_auth.storage.database import Database
from veilface_auth.storage.paging import Window
from veilface_auth.storage.tables import blocks, sealed_photos
from veilface_auth.storage.tables import encryption_keys as keys


def page(connection: Connection, window: Window) -> api.Page[api.EncryptionKey]:
    query = select(keys).where(keys.c.kind.not_in(keyring.PERMANENT))
    found = window.fetch(connection, EncryptionKey, query, keys.c.id)
    return api.Page(items=[_describe(connection, key) for key in found.items], next_cursor=found.next_cursor)


def listed(database: Database, *conditions: ColumnElement[bool]) -> api.Page[api.EncryptionKey]:
    with database.read() as connection:
        items = [_describe(connection, key) for key in keyring.listed(connection, *conditions)]
    return api.Page(items=items, next_cursor=None)


def _describe(connection: Connection, key: EncryptionKey) -> api.EncryptionKey:
    counts = {
        "engine": select(func.coalesce(func.sum(blocks.c.live_count), 0)).where(blocks.c.key_id == key.id),
        "photos": select(func.count()).where(sealed_photos.c.key_id == key.id),
    }
    remaining = connection.scalar(counts[key.kind]) if key.state == "retiring" and key.kind in counts else None
    return api.EncryptionKey(**dict(key), engine=key.engine_id, remaining=remaining)
