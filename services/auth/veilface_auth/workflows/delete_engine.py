"""Deleting an engine. One transaction ends all that names a person, and its blocks then go a few at a time.

Its row stays, marked, so that its id is never given out again and its pseudonyms can still be read.
"""

import re

from sqlalchemy import Connection, literal, select, union

from veilface import api
from veilface.errors import Problem
from veilface.runtime.ids import new_id, now
from veilface_auth import keyring
from veilface_auth.acts import Act
from veilface_auth.credentials import issued
from veilface_auth.engines import directory, selfcheck
from veilface_auth.events import farewell
from veilface_auth.gallery import jobs, state, templates
from veilface_auth.gallery.blocks import delete_blocks
from veilface_auth.gallery.clusters import store
from veilface_auth.model.door import Door
from veilface_auth.model.engine import Engine, Hosted
from veilface_auth.model.entries import Erasure
from veilface_auth.model.principal import SELF, Principal
from veilface_auth.model.rows import Credential
from veilface_auth.people import erased
from veilface_auth.storage import tables
from veilface_auth.storage.deadlines import patience
from veilface_auth.storage.reading import has_any, ids_of, read_all
from veilface_auth.storage.tables import api_keys, blocks, consents, departures, engines, erasures, lapses
from veilface_auth.workflows import doors, erase
from veilface_auth.workflows.parts import Parts

_BLOCKS_AT_ONCE = 4
# A manager follows the receipt, a vendor reads that each person has gone, and a person still has their own page.
_OUTLIVING = {"admin", "manage", "link", SELF}
_UNCLEARED = select(erasures).where(
    erasures.c.purged_at.is_(None), erasures.c.cleared_at.is_(None), erasures.c.target.startswith("gallery ")
)
_ITS_ROWS = (
    tables.duplicates,
    consents,
    tables.consent_ends,
    tables.holds,
    tables.access,
    tables.lockouts,
    tables.challenges,
)


def delete(parts: Parts, principal: Principal, engine_id: str) -> api.Receipt:
    with patience(), parts.acting(principal) as act:
        its_doors = _doors(act.connection, engine_id) if re.fullmatch(api.ENGINE_ID, engine_id) else []
        try:
            directory.find(act.connection, engine_id, lock=True)
        except Problem as problem:
            if problem.reason != state.DELETED:
                raise
            erasure_id = ids_of(act.connection, erasures.c.id, erasures.c.target == f"gallery {engine_id}")[0]
        else:
            # It is about no person, so it names itself.
            about = {"id": (erasure_id := new_id()), "person_id": erasure_id, "target": f"gallery {engine_id}"}
            carry_out(act, Erasure(**about, requested_by=principal.key_id), "request")
    for door in its_doors:
        doors.withdraw(parts, door)
    return erase.receipt(parts, principal, erasure_id)


def carry_out(act: Act, erasure: Erasure, cause: str) -> None:
    """The engine need not exist: a backup may be from before it did."""
    connection, engine_id = act.connection, str(erasure.engine_id)
    if not has_any(connection, engines.c.id == engine_id):
        directory.add_deleted(connection, engine_id)
    engine = state.look(connection, engine_id, lock=True)
    if has_any(connection, erasures.c.id == erasure.id):  # Another replica got here first.
        return
    erased.add(connection, erasure, key_ids := keyring.covering(connection, [engine_id], ()))
    if engine:
        _empty(act, engine, erasure)
    keyring.retire(act, key_ids)
    act.audit(
        "engine.deleted", engine=engine_id, reference=erasure.id, people=engine.people if engine else 0, cause=cause
    )
    act.add_to_ledger(erasure)
    if engine:
        farewell.bid(act, engine, erasure.id, after_restore=cause != "request")
    farewell.forget_untold(connection, engine_id)


def clear(parts: Parts) -> None:
    """What is left to do is in the data, so a crash loses nothing."""
    with parts.database.read() as connection:
        found = read_all(connection, Erasure, _UNCLEARED)
    for erasure in found:
        is_clear = False
        while not is_clear:
            with parts.database.write() as connection:
                is_clear = _clear_some(connection, erasure)


def _empty(act: Act, engine: Engine, erasure: Erasure) -> None:
    connection = act.connection
    for door in _doors(connection, engine.id):
        doors.remove(act, door)
    _end_credentials(act, engine.id)
    known = union(*(select(t.c.person_id).where(t.c.engine_id == engine.id) for t in (consents, tables.holds, lapses)))
    leaving = select(known.subquery().c.person_id, literal(engine.id), literal(erasure.id, tables.Id))
    connection.execute(departures.insert().from_select(["person_id", "engine_id", "erasure_id"], leaving))
    for table in _ITS_ROWS:
        connection.execute(table.delete().where(table.c.engine_id == engine.id))
    # Whoever was to be erased after their lapse still is.
    connection.execute(lapses.delete().where(lapses.c.engine_id == engine.id, ~lapses.c.is_last))
    selfcheck.forget(connection, engine.id)
    for gallery in filter(None, [engine.id, engine.successor_id if isinstance(engine, Hosted) else None]):
        state.find(connection, gallery, lock=True)
        # Those that are erased already stay until the blocks go, since their receipts wait for that.
        live = tables.templates.c.engine_id == gallery, tables.templates.c.photo_id.is_not(None)
        connection.execute(tables.templates.delete().where(*live))
        connection.execute(tables.unusable_photos.delete().filter_by(engine_id=gallery))
        store.forget(connection, gallery)
        jobs.cancel(connection, gallery, "repack")
        directory.mark_deleted(connection, gallery)


def _doors(connection: Connection, engine_id: str) -> list[Door]:
    return read_all(connection, Door, select(tables.doors).filter_by(engine_id=engine_id).order_by(tables.doors.c.id))


def _end_credentials(act: Act, engine_id: str) -> None:
    """Those that are left with no engine."""
    others = set(ids_of(act.connection, engines.c.id, engines.c.id != engine_id, state.PRESENT))
    naming = issued.for_any_of([engine_id]), api_keys.c.revoked_at.is_(None), ~issued.marked(SELF)
    for key in read_all(act.connection, Credential, select(api_keys).where(*naming).order_by(api_keys.c.id)):
        if others.isdisjoint(key.engines) and _OUTLIVING.isdisjoint(key.scopes):
            issued.end(act, key.id)


def _clear_some(connection: Connection, erasure: Erasure) -> bool:
    """True once nothing is left."""
    its = select(engines.c.id, engines.c.successor_id).where(engines.c.id == erasure.engine_id)
    engine_id, successor_id = connection.execute(its.with_for_update(key_share=True)).one()
    galleries = [engine_id, *filter(None, [successor_id])]
    if left := connection.scalars(
        select(blocks.c.id).where(blocks.c.engine_id.in_(galleries)).limit(_BLOCKS_AT_ONCE)
    ).all():
        delete_blocks(connection, left)
        return False
    for gallery in galleries:
        templates.discard_all(connection, gallery)
    directory.change(connection, engine_id, successor_id=None)
    connection.execute(engines.delete().where(engines.c.id.in_(galleries[1:])))
    erased.change(connection, erasure.id, cleared_at=now())
    return True
