import json
import re
import secrets
from pathlib import Path
from typing import Any, Literal

from pydantic import Field
from sqlalchemy import Connection, String, or_, select

from veilface import api
from veilface.errors import Explained, Problem
from veilface.files import write_private
from veilface.runtime.ids import ID, is_id, new_id, now
from veilface_auth.audit import log as audit
from veilface_auth.audit.witness import add_to_ledger
from veilface_auth.engines.service import find_engines
from veilface_auth.keys.principal import CAMERA, INVITED, SELF, VEILFACE, Principal, hash_key
from veilface_auth.storage.database import insert_new
from veilface_auth.storage.paging import AnyRow, Window
from veilface_auth.storage.tables import api_keys

_FIRST_ADMIN = api.KeyRequest(scopes=["admin"], label="From the admin key file")


class KeyWindow(Window):
    kind: Literal["key", "token", "invitation"] = "key"
    person_id: str | None = Field(None, pattern=f"^{ID}$", description="Only this person's tokens and invitations.")


def create(connection: Connection, principal: Principal, request: api.KeyRequest) -> api.NewKey:
    find_engines(connection, request.engines)
    return issue(connection, principal, "vf", **request.model_dump())


def issue(connection: Connection, principal: Principal, prefix: str, **fields: Any) -> api.NewKey:
    return store(connection, principal, _new_secret(prefix), **fields)


def page(connection: Connection, window: KeyWindow) -> api.Page[api.Key]:
    scopes = api_keys.c.scopes.cast(String)
    kinds = {"token": scopes == json.dumps([SELF]), "invitation": scopes == json.dumps([INVITED])}
    wanted = kinds.get(window.kind, ~or_(*kinds.values(), scopes == json.dumps([CAMERA])))
    query = select(api_keys).where(api_keys.c.person_id == window.person_id if window.person_id else wanted)
    rows, cursor = window.fetch(connection, query, api_keys.c.id)
    return api.Page[api.Key](items=[_describe(row) for row in rows], next_cursor=cursor)


def revoke(connection: Connection, principal: Principal, key_id: str) -> api.Key:
    admins = _lock_admins(connection)
    this = api_keys.c.id == key_id
    if not is_id(key_id) or connection.execute(select(api_keys).where(this)).first() is None:
        raise Problem("not_found", "There is no such key. GET /v1/keys lists their ids.")
    if admins == [key_id]:
        raise Problem("conflict", "This is the last admin key. Make another before revoking it.")
    end(connection, principal, key_id)
    return _describe(connection.execute(select(api_keys).where(this)).one())


def end(connection: Connection, principal: Principal, key_id: str) -> bool:
    """False if it had already ended."""
    active = api_keys.update().where(api_keys.c.id == key_id, api_keys.c.revoked_at.is_(None))
    if ended := connection.execute(active.values(revoked_at=now(), sealed=None)).rowcount == 1:
        add_to_ledger(connection, key_id, "revocation")
        audit.record(connection, "key.revoked", principal.key_id, reference=key_id)
    return ended


def adopt_admin_key(connection: Connection, path: Path) -> None:
    """Write the first admin key, or accept one that the operator put there. A revoked key stays revoked."""
    if not path.exists():
        if _lock_admins(connection):
            return
        write_private(path, f"{_new_secret()}\n".encode())
    secret = path.read_text(errors="replace").strip()
    if not re.fullmatch(r"[!-~]{32,}", secret):
        raise Explained(f"{path} must hold a key of 32 or more random ASCII characters. Correct it, or remove it.")
    store(connection, VEILFACE, secret, **_FIRST_ADMIN.model_dump())


def _new_secret(prefix: str = "vf") -> str:
    return f"{prefix}_{secrets.token_urlsafe(32)}"


def store(connection: Connection, principal: Principal, secret: str, **fields: Any) -> api.NewKey:
    key = api.NewKey(key=secret, created_at=now(), revoked_at=None, **{"id": new_id(), "label": None} | fields)
    if insert_new(connection, api_keys, hash=hash_key(secret), **key.model_dump(exclude={"key"})):
        reach = key.model_dump(include={"scopes", "engines"})
        audit.record(connection, "key.created", principal.key_id, person_id=key.person_id, reference=key.id, **reach)
    return key


def _lock_admins(connection: Connection) -> list[str]:
    admins = api_keys.c.revoked_at.is_(None), api_keys.c.scopes.cast(String).contains('"admin"')
    return list(connection.scalars(select(api_keys.c.id).where(*admins).order_by(api_keys.c.id).with_for_update()))


def _describe(row: AnyRow) -> api.Key:
    return api.Key.model_validate(row, from_attributes=True)
