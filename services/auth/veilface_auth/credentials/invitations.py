"""Invitations that are still open, for a staff list to keep up to date."""

import json
from collections.abc import Collection
from datetime import datetime
from functools import cache, partial

from pydantic import Field
from sqlalchemy import Connection, select

from veilface.runtime.ids import now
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


def offering(principal: Principal, engine_id: str) -> AnySelect:
    is_open = api_keys.c.sealed.is_not(None), api_keys.c.expires_at > now()
    its = issued.marked(INVITED), issued.for_any_of([engine_id]), issued.visible(principal)
    return select(api_keys).where(*is_open, *its)


def opened(records: Records, sealed: bytes, **row: object) -> Open:
    invitee = Invitee.model_validate_json(records.open(sealed, f"key {row['id']}"))
    return Open.model_validate(row | {"invitee": invitee})


def for_external_ids(
    connection: Connection, records: Records, among: AnySelect, external_ids: Collection[str], *, lock: bool
) -> list[Open]:
    """Their ids are sealed, so each is opened."""
    key_of = cache(records.key_of)
    wanted = [
        key_id
        for key_id, sealed in connection.execute(among.with_only_columns(api_keys.c.id, api_keys.c.sealed)).all()
        if json.loads(key_of(sealed[:17]).open(sealed, f"key {key_id}")).get("external_id") in external_ids
    ]
    query = among.where(api_keys.c.id.in_(wanted)).order_by(api_keys.c.id)
    return read_all(connection, partial(opened, records), query.with_for_update() if lock else query)


def stored(invitee: Invitee) -> bytes:
    return invitee.model_dump_json(exclude_unset=True).encode()


def amend(act: Act, key_id: str, invitee: Invitee, changed: str) -> None:
    """Its link stays the same."""
    sealed = act.seal(stored(invitee), f"key {key_id}")
    act.connection.execute(api_keys.update().where(api_keys.c.id == key_id).values(sealed=sealed))
    act.audit("invitation.changed", reference=key_id, changed=changed)
