"""Invitations that are still open, found by whom they are for."""

import json
from collections.abc import Collection, Sequence
from datetime import datetime
from functools import cache, partial

from pydantic import Field, JsonValue
from sqlalchemy import ColumnElement, Connection, select
from sqlalchemy.exc import IntegrityError

from veilface import api
from veilface.errors import Problem
from veilface.runtime.ids import new_id, now
from veilface_auth.acts import Act
from veilface_auth.credentials import issued
from veilface_auth.credentials.issued import Invitee
from veilface_auth.model import Record
from veilface_auth.model.principal import INVITED, Principal
from veilface_auth.records import Records
from veilface_auth.storage.reading import AnySelect, read_all
from veilface_auth.storage.tables import api_keys


class Open(Record):
    id: str
    label: str | None
    expires_at: datetime
    invitee: Invitee = Field(repr=False)


def offering(principal: Principal, engine_id: str, *, hidden: bool = False) -> AnySelect:
    """Those that the caller may see and revoke, or else the rest."""
    is_open = api_keys.c.sealed.is_not(None), api_keys.c.expires_at > now()
    visible = issued.visible(principal)
    return select(api_keys).where(*is_open, *offers(engine_id), ~visible if hidden else visible)


def offers(engine_id: str) -> tuple[ColumnElement[bool], ...]:
    return issued.marked(INVITED), issued.for_any_of([engine_id])


def opened(records: Records, sealed: bytes, **row: object) -> Open:
    invitee = Invitee.model_validate_json(records.open(sealed, f"key {row['id']}"))
    return Open.model_validate(row | {"invitee": invitee})


def for_external_ids(
    connection: Connection, records: Records, among: AnySelect, external_ids: Collection[str], *, lock: bool
) -> list[Open]:
    """Their ids are sealed, so each is opened."""
    if not external_ids:
        return []
    key_of = cache(records.key_of)
    wanted = [
        key_id
        for key_id, sealed in connection.execute(among.with_only_columns(api_keys.c.id, api_keys.c.sealed)).all()
        if json.loads(key_of(sealed[:17]).open(sealed, f"key {key_id}")).get("external_id") in external_ids
    ]
    query = among.where(api_keys.c.id.in_(wanted)).order_by(api_keys.c.id)
    return read_all(connection, partial(opened, records), query.with_for_update() if lock else query)


def end_all(act: Act, external_id: str) -> None:
    still_open = select(api_keys).where(api_keys.c.sealed.is_not(None), issued.marked(INVITED))
    for invitation in for_external_ids(act.connection, act.records, still_open, [external_id], lock=False):
        issued.end(act, invitation.id)


def add_all(act: Act, engine_id: str, invitees: Sequence[tuple[str, Invitee]], expires_at: datetime) -> None:
    """Each with its secret. It leaves what `issued.add` would, in one statement for them all."""
    if not invitees:
        return
    key, rows = act.records.writing_key(act.connection), []
    reach: dict[str, JsonValue] = {"scopes": [INVITED], "engines": [engine_id]}
    common = {
        "label": api.SYNC_LABEL,
        "created_at": now(),
        "expires_at": expires_at,
        "issued_by": act.principal.as_issuer,
    }
    for secret, invitee in invitees:
        key_id = new_id()
        own = {"id": key_id, "hash": issued.hashed(secret), "sealed": key.seal(_stored(invitee), f"key {key_id}")}
        rows.append({**reach, **common, **own})
        act.audit("key.created", reference=key_id, scopes=reach["scopes"], engines=reach["engines"])
    try:
        act.connection.execute(api_keys.insert(), rows)
    except IntegrityError:
        raise Problem("conflict", "An `invitation` in this request was used before. Make each one anew.") from None


def amend(act: Act, key_id: str, invitee: Invitee, changed: str) -> None:
    """Its link stays the same."""
    sealed = act.seal(_stored(invitee), f"key {key_id}")
    act.connection.execute(api_keys.update().where(api_keys.c.id == key_id).values(sealed=sealed))
    act.audit("invitation.changed", reference=key_id, changed=changed)


def _stored(invitee: Invitee) -> bytes:
    return invitee.model_dump_json(exclude_unset=True).encode()
