"""One step of a gallery's job: plan, repack with no lock held, then commit against what is true by then."""

from collections.abc import Sequence
from contextlib import suppress

import numpy as np
from sqlalchemy import Connection

from veilface.errors import Problem
from veilface_auth.gallery import jobs, layout, state, templates
from veilface_auth.gallery.blocks import Content, delete_blocks, insert_block, read_ciphertexts, read_serials
from veilface_auth.gallery.clusters import store
from veilface_auth.gallery.planner import Plan, plan
from veilface_auth.gallery.repack import repack
from veilface_auth.gallery.snapshots import Snapshot, Snapshots
from veilface_auth.keyvault import Keyvault
from veilface_auth.model.engine import Hosted
from veilface_auth.records import Records
from veilface_auth.storage.database import Database


def step(database: Database, keyvault: Keyvault, records: Records, snapshots: Snapshots, job: jobs.Job) -> None:
    with database.read() as connection:
        unsorted = store.unsorted(connection, job.engine_id)
    # Only sorting needs the gallery in memory. A purge must go ahead even if another block cannot be loaded.
    snapshot = None
    with suppress(Problem):
        snapshot = snapshots.latest(job.engine_id) if unsorted else snapshots.held(job.engine_id)
    clustering = snapshot.clustering if snapshot else None
    census = {held.block.id: held.census for held in snapshot.blocks} if snapshot and unsorted else None
    with database.read() as connection:
        engine = state.read(connection, job.engine_id)
        chosen, contents = None, []
        if engine.templates:
            blocks = layout.blocks_to_purge(connection, records, engine, snapshot.serials if snapshot else {})
            chosen = plan(blocks, engine.dimension, census, engine.previous_key_id)
        if chosen and chosen.targets:
            contents = [
                Content(read_ciphertexts(connection, block), read_serials(connection, records, block))
                for block in chosen.sources
            ]
    if unsorted and not snapshot and not chosen and engine.templates:
        raise Problem("unavailable", "The gallery cannot be loaded, so it cannot be sorted by cluster.")
    fresh = (
        repack(keyvault, engine.key_id, engine.dimension, chosen, contents, clustering) if chosen and contents else []
    )
    nothing_to_sort = census is not None and (not chosen or (chosen.targets and not chosen.sorts))
    with database.write() as connection:
        engine = state.read(connection, engine.id, lock=True)
        if not jobs.finish(connection, job):
            return
        if not engine.templates:  # This needs no key, so it also ends a gallery whose key is lost.
            templates.discard_all(connection, engine.id)
            store.forget(connection, engine.id)
        elif chosen:
            _replace(connection, records, engine.id, chosen, fresh)
        if unsorted and nothing_to_sort:
            store.mark_sorted(connection, unsorted)
        _carry_on(connection, records, engine, snapshot)


def _carry_on(connection: Connection, records: Records, engine: Hosted, snapshot: Snapshot | None) -> None:
    blocks = layout.blocks_to_purge(connection, records, engine, snapshot.serials if snapshot else {})
    if engine.previous_key_id and all(block.key_id == engine.key_id for block in blocks):
        state.record_change(connection, engine.id, previous_key_id=None)
        store.schedule_if_stale(connection, engine.id)
    if store.unsorted(connection, engine.id):
        jobs.schedule(connection, engine.id, urgent=True)
    elif following := plan(blocks, engine.dimension, None, engine.previous_key_id):
        jobs.schedule(connection, engine.id, urgent=following.urgent)


def _replace(connection: Connection, records: Records, engine_id: str, chosen: Plan, fresh: Sequence[Content]) -> None:
    """Whoever was erased during the repack is in a fresh block, and still marked, so a later step purges them."""
    before = np.concatenate([read_serials(connection, records, block) for block in chosen.sources])
    # First, so that the new blocks take their room on the disk.
    delete_blocks(connection, [block.id for block in chosen.sources])
    for content in fresh:
        insert_block(connection, records, engine_id, content)
    left_out = np.setdiff1d(before, np.concatenate([before[:0], *(content.serials for content in fresh)]))
    templates.forget_purged(connection, engine_id, left_out.tolist())
    state.record_change(connection, engine_id)
