"""Every credential is a row of `api_keys`, so each is revoked, and goes in the ledger, in the same way."""

import hashlib
import json
import re
import secrets
from collections.abc import Iterable
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Literal, TypeVar

from pydantic import Field
from sqlalchemy import ColumnElement, Connection, String, bindparam, false, func, or_, select, true

from veilface import api
from veilface.errors import Explained, Problem
from veilface.files import write_private
from veilface.runtime.ids import ID, is_id, new_id, now
from veilface_auth.acts import Act
from veilface_auth.model.entries import Revoked
from veilface_auth.model.principal import CAMERA, INVITED, SELF, Issuer, Principal
from veilface_auth.model.rows import Credential
from veilface_auth.records import Records
from veilface_auth.storage.database import insert_new
from veilface_auth.storage.paging import Window
from veilface_auth.storage.reading import ids_of, read_all, read_first
from veilface_auth.storage.tables import api_keys, people

# The reason for refusing an invitation that can still sign its person in.
USED = "invitation_used"

K = TypeVar("K", bound=api.Key)


_BY_HASH = select(api_keys).where(api_keys.c.hash == bindparam("hash"))
_ENGINES = api_keys.c.engines.cast(String)


class KeyWindow(Window):
    kind: Literal["key", "token", "invitation"] = "key"
    person_id: str | None = Field(None, pattern=f"^{ID}$", description="Only this person's tokens and invitations.")


class Invitee(api.PersonDetails):
    """What an invitation holds, sealed."""

    access: api.AccessChange | None = None


def marked(scope: str) -> ColumnElement[bool]:
    return api_keys.c.scopes.cast(String) == json.dumps([scope])


def find(connection: Connection, secret: str) -> Credential | None:
    return read_first(connection, Credential, _BY_HASH, hash=hashed(secret))


def first_token(connection: Connection, person_id: str) -> Credential | None:
    """The one that their registration gave, while it holds, none of theirs is revoked, and they are not erased.

    What another tenant does with its own tokens has no bearing.
    """
    theirs = select(api_keys).join(people, people.c.id == api_keys.c.person_id).where(people.c.id == person_id)
    tokens = read_all(connection, Credential, theirs.where(marked(SELF)).order_by(api_keys.c.created_at))
    tokens = [token for token in tokens if not (token.issued_by and set(token.engines).isdisjoint(tokens[0].engines))]
    holds = tokens and tokens[0].expires_at and tokens[0].expires_at > now()
    return tokens[0] if holds and not any(token.revoked_at for token in tokens) else None


def visible(principal: Principal) -> ColumnElement[bool]:
    if principal.is_admin:
        return true()
    is_own = within(principal.engines)
    return is_own if principal.has("manage") else is_own & or_(marked(SELF), marked(INVITED))


def within(engine_ids: Iterable[str]) -> ColumnElement[bool]:
    """A tenant's: those that reach none but its engines. An admin's token for a person reaches all of theirs."""
    rest: ColumnElement[str] = _ENGINES
    for engine_id in engine_ids:
        rest = func.replace(rest, json.dumps(engine_id), "", type_=String)
    return rest.not_like('%"%') & ~for_no_engine() & (~marked(SELF) | api_keys.c.issued_by.is_not(None))


def for_any_of(engine_ids: Iterable[str]) -> ColumnElement[bool]:
    return or_(false(), *(_ENGINES.contains(json.dumps(engine_id), autoescape=True) for engine_id in engine_ids))


def for_no_engine() -> ColumnElement[bool]:
    return _ENGINES == "[]"


def tokens_of(connection: Connection, person_ids: Iterable[str]) -> list[Credential]:
    """Those that still hold."""
    holding = marked(SELF), api_keys.c.revoked_at.is_(None), api_keys.c.expires_at > now()
    return read_all(connection, Credential, select(api_keys).where(api_keys.c.person_id.in_(person_ids), *holding))


def at_door(connection: Connection, door_id: str) -> list[str]:
    return ids_of(connection, api_keys.c.id, api_keys.c.door == door_id)


def read(connection: Connection, records: Records, principal: Principal, key_id: str) -> api.Key:
    query = select(api_keys).where(api_keys.c.id == key_id, visible(principal))
    if is_id(key_id) and (key := read_first(connection, partial(_describe, records, principal), query)):
        return key
    raise Problem("not_found", "There is no such key. GET /v1/keys lists their ids.")


def page(connection: Connection, records: Records, principal: Principal, window: KeyWindow) -> api.Page[api.Key]:
    if window.kind == "key" and not (window.person_id or principal.has("manage")):
        raise Problem("forbidden", "A desk's key lists only invitations and tokens. Give one of those as `kind`.")
    kinds = {"token": marked(SELF), "invitation": marked(INVITED)}
    wanted = kinds.get(window.kind, ~or_(*kinds.values(), marked(CAMERA)))
    if window.person_id:
        wanted = api_keys.c.person_id.in_(principal.meanings(window.person_id))
    query = select(api_keys).where(wanted, visible(principal))
    return window.fetch(connection, partial(_describe, records, principal), query, api_keys.c.id)


def new_secret(prefix: str = "vf") -> str:
    return f"{prefix}_{secrets.token_urlsafe(32)}"


def add(
    act: Act, secret: str, kept: bytes | None = None, issued_by: Issuer | None = None, **fields: object
) -> api.NewKey:
    """`fields` are those of `api.Key`. `kept` is stored with it, sealed, until it ends."""
    blank = {"id": new_id(), "label": None, "revoked_at": None}
    key = api.NewKey.model_validate(blank | fields | {"key": secret, "created_at": now()})
    row = key.model_dump(exclude={"key", "invitee"}) | {"sealed": kept and act.seal(kept, f"key {key.id}")}
    if insert_new(act.connection, api_keys, hash=hashed(secret), issued_by=issued_by, **row):
        reach = key.model_dump(include={"scopes", "engines", *["door"] * bool(key.door)})
        act.audit("key.created", person_id=key.person_id, reference=key.id, **reach)
    return _under_pseudonyms(act.principal, key)


def use_invitation(act: Act, person_id: str) -> Invitee:
    this = api_keys.c.id == (key_id := act.principal.key_id)
    sealed = act.connection.scalar(select(api_keys.c.sealed).where(this).with_for_update())
    if sealed is None or not end(act, key_id):
        raise Problem("unauthorized", "This invitation has been used. Its link leads to the person's page.", USED)
    act.connection.execute(api_keys.update().where(this).values(person_id=person_id, last_used_at=now()))
    return Invitee.model_validate_json(act.records.open(sealed, f"key {key_id}"))


def revoke(act: Act, key_id: str) -> api.Key:
    read(act.connection, act.records, act.principal, key_id)
    if _lock_admins(act.connection) == [key_id]:
        raise Problem("conflict", "This is the last admin key. Make another before revoking it.")
    end(act, key_id)
    return read(act.connection, act.records, act.principal, key_id)


def end(act: Act, key_id: str) -> bool:
    """False if it had already ended."""
    active = api_keys.update().where(api_keys.c.id == key_id, api_keys.c.revoked_at.is_(None))
    if ended := act.connection.execute(active.values(revoked_at=now(), sealed=None)).rowcount == 1:
        act.add_to_ledger(Revoked(id=key_id))
        act.audit("key.revoked", reference=key_id)
    return ended


def adopt_admin_key(act: Act, path: Path) -> None:
    """Write the first admin key, or accept one that the operator put there. A revoked key stays revoked."""
    if not path.exists():
        if _lock_admins(act.connection):
            return
        write_private(path, f"{new_secret()}\n".encode())
    secret = path.read_text(errors="replace").strip()
    if not re.fullmatch(r"[!-~]{32,}", secret):
        raise Explained(f"{path} must hold a key of 32 or more random ASCII characters. Correct it, or remove it.")
    add(act, secret, scopes=["admin"], engines=[], label="From the admin key file")


def forget_expired(connection: Connection) -> None:
    expired = api_keys.c.expires_at < now(), api_keys.c.sealed.is_not(None)
    connection.execute(api_keys.update().where(*expired).values(sealed=None))


def _under_pseudonyms(principal: Principal, key: K) -> K:
    hide = principal.pseudonyms_in(key.engines).hide
    return key.model_copy(update={"person_id": key.person_id and hide(key.person_id)})


def _describe(records: Records, principal: Principal, **row: object) -> api.Key:
    """One whose details do not open must still be listed, and revoked."""
    key, sealed = api.Key.model_validate(row), row["sealed"]
    if INVITED in key.scopes and isinstance(sealed, bytes):
        with suppress(Problem):
            details = Invitee.model_validate_json(records.open(sealed, f"key {key.id}"))
            key.invitee = details.name or details.external_id
    return _under_pseudonyms(principal, key)


def hashed(secret: str) -> bytes:
    """It is 256 random bits, so a slow hash would add nothing."""
    return hashlib.sha256(secret.encode()).digest()


def _lock_admins(connection: Connection) -> list[str]:
    admins = select(api_keys.c.id).where(
        api_keys.c.revoked_at.is_(None), api_keys.c.scopes.cast(String).contains('"admin"')
    )
    return list(connection.scalars(admins.order_by(api_keys.c.id).with_for_update()))
