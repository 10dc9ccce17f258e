import re
import secrets
from pathlib import Path

from sqlalchemy import Connection, select

from veilface import api
from veilface.errors import Explained, Problem
from veilface.files import write_private
from veilface.ids import is_id, new_id, now
from veilface_auth.engines.service import find_engines
from veilface_auth.keys.principal import hash_key
from veilface_auth.storage.database import insert_new
from veilface_auth.storage.paging import AnyRow, Window
from veilface_auth.storage.tables import api_keys

_FIRST_ADMIN = api.KeyRequest(scopes=["admin"], label="From the admin key file")


def create(connection: Connection, request: api.KeyRequest) -> api.NewKey:
    find_engines(connection, request.engines)
    return _store(connection, request, _new_secret())


def page(connection: Connection, window: Window) -> api.Page[api.Key]:
    rows, cursor = window.fetch(connection, select(api_keys), api_keys.c.id)
    return api.Page[api.Key](items=[_describe(row) for row in rows], next_cursor=cursor)


def revoke(connection: Connection, key_id: str) -> api.Key:
    admins = _lock_admins(connection)
    this = api_keys.c.id == key_id
    if not is_id(key_id) or connection.execute(select(api_keys).where(this)).first() is None:
        raise Problem("not_found", "There is no such key. GET /v1/keys lists their ids.")
    if admins == [key_id]:
        raise Problem("conflict", "This is the last admin key. Make another before revoking it.")
    connection.execute(api_keys.update().where(this, api_keys.c.revoked_at.is_(None)).values(revoked_at=now()))
    return _describe(connection.execute(select(api_keys).where(this)).one())


def adopt_admin_key(connection: Connection, path: Path) -> None:
    """Write the first admin key, or accept one that the operator put there. A revoked key stays revoked."""
    if not path.exists():
        if _lock_admins(connection):
            return
        write_private(path, f"{_new_secret()}\n".encode())
    secret = path.read_text(errors="replace").strip()
    if not re.fullmatch(r"[!-~]{32,}", secret):
        raise Explained(f"{path} must hold a key of 32 or more random ASCII characters. Correct it, or remove it.")
    _store(connection, _FIRST_ADMIN, secret)


def _new_secret() -> str:
    return f"vf_{secrets.token_urlsafe(32)}"


def _store(connection: Connection, request: api.KeyRequest, secret: str) -> api.NewKey:
    key = api.NewKey(id=new_id(), key=secret, created_at=now(), revoked_at=None, **request.model_dump())
    insert_new(connection, api_keys, hash=hash_key(secret), **key.model_dump(exclude={"key"}))
    return key


def _lock_admins(connection: Connection) -> list[str]:
    active = select(api_keys).where(api_keys.c.revoked_at.is_(None)).order_by(api_keys.c.id).with_for_update()
    return [row.id for row in connection.execute(active) if "admin" in row.scopes]


def _describe(row: AnyRow) -> api.Key:
    return api.Key.model_validate(row, from_attributes=True)
