"""A receipt's state, which follows from the rows and keys that are left."""

import base64
from collections.abc import Iterable, Sequence
from datetime import datetime

from sqlalchemy import ColumnElement, Connection, select, union

from veilface import api
from veilface.errors import Problem
from veilface.runtime.ids import is_id
from veilface_auth import keyring
from veilface_auth.credentials import issued
from veilface_auth.engines import directory
from veilface_auth.events import outbox
from veilface_auth.model.entries import Erasure
from veilface_auth.model.principal import Principal
from veilface_auth.model.rows import StoredErasure
from veilface_auth.storage import former_ids
from veilface_auth.storage.paging import Timeline
from veilface_auth.storage.reading import AnySelect, read_all, read_first
from veilface_auth.storage.tables import api_keys, departures, encryption_keys, erasures

# In place of engines that are not the reader's to know of. It is no engine's id.
_ANOTHER = "(another)"


def visible(principal: Principal) -> AnySelect:
    if principal.is_admin:
        return select(erasures)
    if principal.sees_all:
        return select(erasures).where(_of(str(principal.person_id)))
    if principal.has("manage"):
        by_its_keys = erasures.c.requested_by.in_(select(api_keys.c.id).where(issued.visible(principal)))
        return select(erasures).where(by_its_keys | erasures.c.target.in_([f"gallery {e}" for e in principal.engines]))
    return select(erasures).where(erasures.c.requested_by == principal.key_id)


def read(connection: Connection, principal: Principal, erasure_id: str) -> api.Receipt:
    query = visible(principal).where(erasures.c.id == erasure_id)
    if is_id(erasure_id) and (erasure := read_first(connection, StoredErasure, query)):
        return _describe(connection, principal, erasure)
    raise Problem("not_found", "There is no such erasure, or it is not this key's or this person's to see.")


def latest(connection: Connection, principal: Principal, given: str, targets: Iterable[str]) -> str | None:
    """The id of the caller's last erasure of one of these, of a person who may be gone."""
    theirs = erasures.c.person_id.in_(principal.meanings(given))
    found = read_all(connection, Erasure, visible(principal).where(theirs))
    return max((erasure.id for erasure in found if erasure.target in targets), default=None)


def page(connection: Connection, principal: Principal, window: Timeline) -> api.Page[api.Receipt]:
    """A receipt is signed when it is read by itself, so one that has moved on since has no signature here."""
    found = window.fetch(connection, StoredErasure, visible(principal), erasures.c.id)
    return api.Page(
        items=[_describe(connection, principal, erasure) for erasure in found.items], next_cursor=found.next_cursor
    )


def of_person(connection: Connection, principal: Principal, person_id: str) -> list[api.Receipt]:
    theirs = visible(principal).where(_of(person_id)).order_by(erasures.c.id)
    return [_describe(connection, principal, erasure) for erasure in read_all(connection, StoredErasure, theirs)]


def claims(receipt: api.Receipt) -> str:
    return receipt.model_dump_json(exclude={"signature"})


def _of(person_id: str) -> ColumnElement[bool]:
    """With those under their former ids, and those of whole engines that they were in."""
    ids = [
        select(erasures.c.id).where(erasures.c.person_id == person_id),
        select(erasures.c.id).where(erasures.c.person_id.in_(former_ids.query(person_id))),
        select(departures.c.erasure_id).where(departures.c.person_id == person_id),
    ]
    return erasures.c.id.in_(union(*(each.correlate(None) for each in ids)))


def _erasures_of(connection: Connection, erasure: Erasure) -> list[StoredErasure]:
    theirs = _of(erasure.person_id) if erasure.erased == "person" else erasures.c.person_id == erasure.person_id
    return read_all(connection, StoredErasure, select(erasures).where(theirs).order_by(erasures.c.id))


def _describe(connection: Connection, principal: Principal, erasure: StoredErasure) -> api.Receipt:
    # An earlier erasure may still hold templates that this one covers too, so wait for those as well.
    is_whole, covered = erasure.erased == "person", _erasures_of(connection, erasure)
    covered = [other for other in covered if is_whole or other.requested_at <= erasure.requested_at]
    purged_at = _last([other.purged_at for other in covered])
    if erasure.engine_id:  # Another engine's keys are none of this one's business.
        covered = [other for other in covered if other.target == erasure.target]
    key_ids = {key_id for other in covered for key_id in other.key_ids or ()}
    keys = keyring.listed(connection, encryption_keys.c.id.in_(key_ids))
    shredded_at = (
        _last([purged_at, *(key.destroyed_at for key in keys)]) if key_ids or erasure.erased == "engine" else None
    )
    announced = [other.id for other in covered] if is_whole else [erasure.id]
    unconfirmed = outbox.unconfirmed(connection, announced, erasure.person_id, erasure.engine_id)
    receipt = api.Receipt(
        id=erasure.id,
        state="shredded" if shredded_at else "purged" if purged_at else "unsearchable",
        requested_at=erasure.requested_at,
        purged_at=purged_at,
        shredded_at=shredded_at,
        person_id=erasure.subject,
        erased=erasure.erased,
        engine=erasure.engine_id,
        photo_id=erasure.photo_id and _as_the_caller_knew(connection, erasure, erasure.photo_id),
        unconfirmed_engines=sorted({name if principal.reaches(name) else _ANOTHER for name in unconfirmed}),
    )
    payload = base64.urlsafe_b64encode(claims(receipt).encode()).rstrip(b"=").decode()
    receipt.signature = erasure.signature if f".{payload}." in (erasure.signature or "") else None
    return receipt


def _last(moments: Sequence[datetime | None]) -> datetime | None:
    """None while any is still to come."""
    return None if None in moments else max(filter(None, moments))


def _as_the_caller_knew(connection: Connection, erasure: Erasure, photo_id: str) -> str | None:
    """Among the same pseudonyms as the person's id."""
    every = directory.every_pseudonyms(connection)
    return next((each.hide(photo_id) for each in every if each.hide(erasure.person_id) == erasure.subject), None)
