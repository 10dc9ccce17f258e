"""A receipt's state, which follows from the rows and keys that are left, and its signature."""

import base64
from contextlib import suppress

import jwt
from sqlalchemy import ColumnElement, Connection, select, true

from veilface import api
from veilface.errors import Problem
from veilface.runtime.ids import is_id
from veilface_auth.keys.principal import Principal
from veilface_auth.keys.pseudonyms import every_mask
from veilface_auth.keyvault import Keyvault
from veilface_auth.links import outbox
from veilface_auth.storage.database import Database
from veilface_auth.storage.paging import AnyRow, Timeline
from veilface_auth.storage.tables import encryption_keys, erasures


def visible(principal: Principal) -> ColumnElement[bool]:
    if principal.is_admin:
        return true()
    return (
        erasures.c.person_id == principal.person_id
        if principal.is_person
        else erasures.c.requested_by == principal.key_id
    )


def read(connection: Connection, principal: Principal, erasure_id: str) -> api.Receipt:
    query = select(erasures).where(visible(principal), erasures.c.id == erasure_id)
    row = connection.execute(query).first() if is_id(erasure_id) else None
    if row is None:
        raise Problem("not_found", "There is no such erasure, or it is not this key's or this person's to see.")
    return _describe(connection, row)


def page(connection: Connection, principal: Principal, window: Timeline) -> api.Page[api.Receipt]:
    """A receipt is signed when it is read by itself, so one that has moved on since has no signature here."""
    rows, cursor = window.fetch(
        connection, select(erasures).where(visible(principal)), erasures.c.id, window.newest_first
    )
    return api.Page[api.Receipt](items=[_describe(connection, row) for row in rows], next_cursor=cursor)


def of_person(connection: Connection, person_id: str) -> list[api.Receipt]:
    rows = connection.execute(select(erasures).where(erasures.c.person_id == person_id).order_by(erasures.c.id)).all()
    return [_describe(connection, row) for row in rows]


def signed(database: Database, keyvault: Keyvault, principal: Principal, erasure_id: str) -> api.Receipt:
    with database.read() as connection:
        receipt = read(connection, principal, erasure_id)
    with suppress(Problem):  # The erasure holds, and a later read gets the signature.
        if not receipt.signature or _signer(receipt.signature) != keyvault.signing_keys()[0]["kid"]:
            receipt.signature = keyvault.sign_receipt(_claims(receipt))
            with database.write() as connection:
                connection.execute(
                    erasures.update().where(erasures.c.id == receipt.id).values(signature=receipt.signature)
                )
    return receipt


def _describe(connection: Connection, row: AnyRow) -> api.Receipt:
    what, _, which = row.target.partition(" ")
    # An earlier erasure may still hold templates that this one covers too, so wait for those as well.
    covered = select(erasures).where(erasures.c.person_id == row.person_id)
    if what != "person":
        covered = covered.where(erasures.c.requested_at <= row.requested_at)
    rows = connection.execute(covered).all()
    moments = [other.purged_at for other in rows]
    purged_at = None if None in moments else max(moments)
    if what == "engine":  # Another engine's keys are none of this one's business.
        rows = [other for other in rows if other.target == row.target]
    key_ids = {key_id for other in rows for key_id in other.key_ids or ()}
    ends = [
        purged_at,
        *connection.scalars(select(encryption_keys.c.destroyed_at).where(encryption_keys.c.id.in_(key_ids))),
    ]
    shredded_at = None if None in ends or not key_ids else max(filter(None, ends))
    receipt = api.Receipt(
        id=row.id,
        state="shredded" if shredded_at else "purged" if purged_at else "unsearchable",
        requested_at=row.requested_at,
        purged_at=purged_at,
        shredded_at=shredded_at,
        person_id=row.subject,
        erased="consent" if what == "engine" else what,
        engine=which if what == "engine" else None,
        photo_id=_as_the_caller_knew(connection, row, which) if what == "photo" else None,
        unconfirmed_engines=outbox.unconfirmed(
            connection,
            [other.id for other in rows] if what == "person" else [row.id],
            row.person_id,
            which if what == "engine" else None,
        ),
    )
    payload = base64.urlsafe_b64encode(_claims(receipt).encode()).rstrip(b"=").decode()
    receipt.signature = row.signature if row.signature and f".{payload}." in row.signature else None
    return receipt


def _as_the_caller_knew(connection: Connection, erasure: AnyRow, photo_id: str) -> str | None:
    """Under the same mask as the person's id."""
    masks = (mask for mask in every_mask(connection) if mask.hide(erasure.person_id) == erasure.subject)
    return next((mask.hide(photo_id) for mask in masks), None)


def _signer(signature: str) -> str:
    return str(jwt.get_unverified_header(signature)["kid"])


def _claims(receipt: api.Receipt) -> str:
    return receipt.model_dump_json(exclude={"signature"})
