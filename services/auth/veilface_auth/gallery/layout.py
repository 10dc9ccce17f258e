"""Which template is in which place. Blocks are sorted by looks, so the database holds that only sealed.

An erasure therefore marks a template's serial, which needs no key, and its place is found when the gallery is read.
"""

from collections.abc import Iterable, Mapping
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray
from sqlalchemy import ColumnElement, Connection, select

from veilface.he.packing import from_bitmap, to_bitmap
from veilface.runtime.ids import now
from veilface_auth.gallery.blocks import Block, Damaged, Serials, list_blocks, read_serials
from veilface_auth.model.engine import Hosted
from veilface_auth.records import Records
from veilface_auth.storage.tables import consents, photos, templates

# By serial. The last is never set, and stands for NO_TEMPLATE.
Marks = NDArray[np.bool_]


def erased(connection: Connection, engine_id: str) -> dict[int, str]:
    """The erasure of each serial that is still in a block."""
    # As an expression, the engine keeps SQLite on the index of erasures.
    waiting = templates.c.erasure_id.is_not(None), templates.c.engine_id + "" == engine_id
    rows = connection.execute(select(templates.c.serial, templates.c.erasure_id).where(*waiting))
    return {row.serial: row.erasure_id for row in rows}


def dormant(connection: Connection, engine_id: str) -> list[int]:
    """The serials of lapsed consents, which are kept for a renewal and are in no search."""
    return _serials(connection, engine_id, consents.c.lapsed_at.is_not(None))


def overdue(connection: Connection, engine_id: str) -> list[int]:
    """The serials of consents that have expired, and that upkeep has not come to."""
    return _serials(connection, engine_id, consents.c.expires_at <= now(), consents.c.lapsed_at.is_(None))


def _serials(connection: Connection, engine_id: str, *which: ColumnElement[bool]) -> list[int]:
    people = select(consents.c.person_id).where(*which, consents.c.engine_id == engine_id)
    theirs = templates.c.photo_id.in_(select(photos.c.id).where(photos.c.person_id.in_(people)))
    return list(connection.scalars(select(templates.c.serial).where(theirs, templates.c.engine_id + "" == engine_id)))


def marks(next_serial: int, serials: Iterable[int]) -> Marks | None:
    if not (listed := list(serials)):
        return None
    marked = np.zeros(next_serial + 1, bool)
    marked[listed] = True
    return marked


def without(block: Block, serials: Serials, marked: Marks | None) -> Block:
    if marked is None or not (gone := marked[serials]).any():
        return block
    live = from_bitmap(block.live)[: len(gone)] & ~gone
    return replace(block, live=to_bitmap(live), live_count=int(live.sum()))


def blocks_to_purge(
    connection: Connection, records: Records, engine: Hosted, known: Mapping[str, Serials]
) -> list[Block]:
    """All its blocks, with erased places dead. One that is damaged must not hold up the others' purge."""
    blocks = list_blocks(connection, engine.id)
    if (marked := marks(engine.next_serial, erased(connection, engine.id))) is None:
        return blocks
    for row, block in enumerate(blocks):
        try:
            serials = known[block.id] if block.id in known else read_serials(connection, records, block)
        except Damaged:
            continue
        blocks[row] = without(block, serials, marked)
    return blocks
