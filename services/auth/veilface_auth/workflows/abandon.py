"""Giving up a key that is lost for good, with what was under it, so that the rest can be ready and backed up again."""

from sqlalchemy import ColumnElement, LargeBinary, Table, func

from veilface import api
from veilface.errors import Problem
from veilface_auth import keyring
from veilface_auth.acts import Act
from veilface_auth.credentials import issued
from veilface_auth.events import vendor_links
from veilface_auth.gallery import state
from veilface_auth.model.principal import Principal
from veilface_auth.storage import leases
from veilface_auth.storage.deadlines import patience
from veilface_auth.storage.reading import ids_of
from veilface_auth.storage.tables import api_keys, doors, encryption_keys, links, people, sealed_photos
from veilface_auth.workflows import diagnose
from veilface_auth.workflows.parts import Parts


def abandon(parts: Parts, principal: Principal, key_id: str) -> api.Abandoned:
    with leases.awaited(parts.database, keyring.CHANGING):
        if key_id not in diagnose.lost_keys(parts)[0]:
            raise Problem("conflict", "Only a key that data is under, and that does not open, can be abandoned.")
        with parts.database.read() as connection:
            (key,) = keyring.listed(connection, encryption_keys.c.id == key_id)
        if key.kind == "engine":
            raise Problem(
                "conflict",
                f"Move engine {key.engine_id} to another model, or withdraw its people and rotate its key. "
                "Both work without the old one.",
            )
        parts.keyvault.destroy_key(key.kind, key_id)
        with patience(), parts.acting(principal) as act:
            keyring.set_state(act.connection, "destroyed", encryption_keys.c.id == key_id)
            lost = act.connection.execute(sealed_photos.delete().where(sealed_photos.c.key_id == key_id)).rowcount
            if key.kind == "records":
                lost = _drop_records(act, key_id)
            act.audit("encryption_key.abandoned", reference=key_id, kind=key.kind, lost=lost)
    return api.Abandoned(id=key_id, kind=key.kind, lost=lost)


def _drop_records(act: Act, key_id: str) -> int:
    """Gives how many people lose their details. Cameras and invitations end, and vendors and doors need setting up."""

    def under_it(table: Table) -> ColumnElement[bool]:
        return func.substr(table.c.sealed, 2, 16, type_=LargeBinary) == bytes.fromhex(key_id)

    for credential_id in ids_of(act.connection, api_keys.c.id, under_it(api_keys)):
        issued.end(act, credential_id)
    act.connection.execute(doors.update().where(under_it(doors)).values(sealed=None))
    for engine_id in ids_of(act.connection, links.c.engine_id, under_it(links), links.c.url == ""):
        vendor_links.create(act, engine_id, api.LinkRequest(url="", public_key=""))
    lost = act.connection.execute(people.update().where(under_it(people)).values(sealed=None, external_id=None))
    for engine_id in ids_of(act.connection, links.c.engine_id, under_it(links), links.c.url != ""):
        state.look(act.connection, engine_id, lock=True)
        vendor_links.change(act, engine_id, api.LinkChange(new_secret=True))
    return lost.rowcount
