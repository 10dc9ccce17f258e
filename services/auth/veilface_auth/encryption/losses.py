"""Giving up a key that is lost for good, with what was under it, so that the rest can be ready and backed up again."""

from sqlalchemy import ColumnElement, Connection, LargeBinary, Table, func, select

from veilface import api
from veilface.errors import Problem
from veilface_auth.audit import log as audit
from veilface_auth.encryption import register
from veilface_auth.encryption.records import Records
from veilface_auth.keys import service as credentials
from veilface_auth.keys.principal import Principal
from veilface_auth.links import service as vendors
from veilface_auth.parts import Parts
from veilface_auth.storage import turns
from veilface_auth.storage.deadlines import patience
from veilface_auth.storage.tables import api_keys, encryption_keys, links, people, sealed_photos


def abandon(parts: Parts, principal: Principal, key_id: str) -> api.Abandoned:
    this = encryption_keys.c.id == key_id
    with turns.awaited(parts.database, register.CHANGING):
        with parts.database.read() as connection:
            key = connection.execute(select(encryption_keys).where(this)).first()
            is_needed = key_id in register.needed(connection)
        if key is None or not is_needed or key_id in parts.keyvault.status().key_ids:
            raise Problem("conflict", "Only a key that data is under, and that does not open, can be abandoned.")
        if key.kind == "engine":
            raise Problem(
                "conflict",
                f"Move engine {key.engine_id} to another model, or withdraw its people and rotate its key. "
                "Both work without the old one.",
            )
        parts.keyvault.destroy_key(key.kind, key_id)
        with patience(), parts.database.write() as connection:
            register.set_state(connection, this, "destroyed")
            lost = connection.execute(sealed_photos.delete().where(sealed_photos.c.key_id == key_id)).rowcount
            if key.kind == "records":
                lost = _drop_records(connection, parts.records, principal, key_id)
            about = {"kind": key.kind, "lost": lost}
            audit.record(connection, "encryption_key.abandoned", principal.key_id, reference=key_id, **about)
    return api.Abandoned(id=key_id, kind=key.kind, lost=lost)


def _drop_records(connection: Connection, records: Records, principal: Principal, key_id: str) -> int:
    """Gives how many people lose their details. Cameras and invitations end, and vendors need a new secret."""

    def under_it(table: Table) -> ColumnElement[bool]:
        return func.substr(table.c.sealed, 2, 16, type_=LargeBinary) == bytes.fromhex(key_id)

    for credential in connection.scalars(select(api_keys.c.id).where(under_it(api_keys))).all():
        credentials.end(connection, principal, credential)
    lost = connection.execute(people.update().where(under_it(people)).values(sealed=None, external_id=None)).rowcount
    for engine_id in connection.scalars(select(links.c.engine_id).where(under_it(links))).all():
        vendors.change(connection, records, principal, engine_id, api.LinkChange(new_secret=True))
    return lost
