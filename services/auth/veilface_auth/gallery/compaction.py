"""One step of a gallery's job: plan, repack with no lock held, then commit against what is true by then."""

from collections.abc import Sequence
from contextlib import suppress

import numpy as np
from sqlalchemy import Connection, bindparam, select

from veilface.errors import Problem
from veilface_auth.clusters import store
from veilface_auth.encryption import register
from veilface_auth.engines.service import find_gallery
from veilface_auth.gallery import jobs
from veilface_auth.gallery.blocks import (
    Content,
    delete_blocks,
    delete_contents,
    insert_block,
    list_blocks,
    read_content,
)
from veilface_auth.gallery.planner import Plan, plan
from veilface_auth.gallery.repack import repack
from veilface_auth.gallery.snapshots import Snapshots
from veilface_auth.gallery.templates import note_cleared, record_change
from veilface_auth.keyvault import Keyvault
from veilface_auth.storage.database import Database
from veilface_auth.storage.paging import AnyRow
from veilface_auth.storage.tables import templates


def step(database: Database, keyvault: Keyvault, snapshots: Snapshots, claim: jobs.Claim) -> None:
    with database.read() as connection:
        unsorted = store.unsorted(connection, claim.engine_id)
    # Only sorting needs the gallery in memory. A purge must go ahead even if another block cannot be loaded.
    snapshot = None
    with suppress(Problem):
        snapshot = snapshots.latest(claim.engine_id) if unsorted else snapshots.held(claim.engine_id)
    clustering = snapshot.clustering if snapshot else None
    census = {held.block.id: held.census for held in snapshot.blocks} if snapshot and unsorted else None
    with database.read() as connection:
        engine = find_gallery(connection, claim.engine_id)
        chosen = plan(list_blocks(connection, engine.id), engine.dimension, census, engine.previous_key_id)
        contents = [read_content(connection, block) for block in chosen.sources] if chosen and chosen.targets else []
    if unsorted and not snapshot and not chosen:
        raise Problem("unavailable", "The gallery cannot be loaded, so it cannot be sorted by cluster.")
    fresh = (
        repack(keyvault, engine.key_id, engine.dimension, chosen, contents, clustering) if chosen and contents else []
    )
    nothing_to_sort = census is not None and (not chosen or (chosen.targets and not chosen.sorts))
    with database.write() as connection:
        engine = find_gallery(connection, engine.id, lock=True)
        if not jobs.finish(connection, claim):
            return
        if chosen:
            _replace(connection, engine.id, chosen, fresh)
        if unsorted and nothing_to_sort:
            store.mark_sorted(connection, unsorted)
        _carry_on(connection, engine)


def _carry_on(connection: Connection, engine: AnyRow) -> None:
    blocks = list_blocks(connection, engine.id)
    if engine.previous_key_id and all(block.key_id == engine.key_id for block in blocks):
        record_change(connection, engine.id, previous_key_id=None)
        register.retire(connection, [engine.previous_key_id])
        store.schedule_if_stale(connection, engine.id)
    if store.unsorted(connection, engine.id):
        jobs.schedule(connection, engine.id, urgent=True)
    elif following := plan(blocks, engine.dimension, None, engine.previous_key_id):
        jobs.schedule(connection, engine.id, urgent=following.urgent)


def _replace(connection: Connection, engine_id: str, chosen: Plan, fresh: Sequence[Content]) -> None:
    source_ids = [block.id for block in chosen.sources]
    in_sources = templates.c.block_id.in_(source_ids)
    # Read again who is live, or someone erased during the repack would come back.
    rows = connection.execute(select(templates.c.serial, templates.c.erasure_id).where(in_sources)).all()
    alive = [serial for serial, erasure_id in rows if erasure_id is None]
    alive_serials = np.array(alive, np.int64)
    move = templates.update().where(templates.c.engine_id == engine_id, templates.c.serial == bindparam("moved"))
    delete_contents(connection, source_ids)  # First, so that the new blocks take their room on the disk.
    for content in fresh:
        block_id = insert_block(connection, engine_id, content, np.isin(content.serials, alive_serials))
        places = [{"moved": serial, "to": place} for place, serial in enumerate(content.serials.tolist())]
        connection.execute(move.values(block_id=block_id, place=bindparam("to")), places)
    connection.execute(templates.delete().where(in_sources))
    delete_blocks(connection, source_ids)
    record_change(connection, engine_id)
    note_cleared(connection, {erasure_id for _, erasure_id in rows if erasure_id is not None})
