"""Adding templates to a gallery and taking them out. The caller holds the engine's lock."""

from collections.abc import Mapping, Sequence

import numpy as np
from sqlalchemy import Connection, bindparam, exists, select

from veilface.errors import key_changed
from veilface.he.ciphertexts import Ciphertexts, Kind
from veilface.runtime.ids import now
from veilface_auth.gallery import jobs, layout, state
from veilface_auth.gallery.blocks import NO_TEMPLATE, Content, insert_block
from veilface_auth.gallery.clusters import store
from veilface_auth.model.engine import Hosted
from veilface_auth.records import Records
from veilface_auth.storage.tables import blocks, engines, erasures, photos, templates
from veilface_auth.storage.writing import insert_many


def parse(engine: Hosted, data: bytes, count: int | None = None) -> Ciphertexts:
    """New templates must be under the engine's present key, or a rotation might never end."""
    if Ciphertexts.key_of(data) != engine.key_id:
        raise key_changed()
    return Ciphertexts.parse(data, engine.key_id, Kind.TEMPLATES, count)


def add(
    connection: Connection, records: Records, engine_id: str, block: Ciphertexts, photo_ids: Sequence[str | None]
) -> None:
    """`photo_ids` says whose template fills each place. None is a place to leave dead, and to purge."""
    live = np.array([photo_id is not None for photo_id in photo_ids])
    if not live.any():
        return
    first = connection.execute(select(engines.c.next_serial).where(engines.c.id == engine_id)).scalar_one()
    serials = np.where(live, first + np.arange(len(live)), NO_TEMPLATE)
    insert_block(connection, records, engine_id, Content(block, serials))
    rows = {"serial": serials[live].tolist(), "photo_id": [photo_id for photo_id in photo_ids if photo_id is not None]}
    insert_many(connection, templates, {"engine_id": engine_id}, **rows)
    state.record_change(
        connection, engine_id, templates=engines.c.templates + int(live.sum()), next_serial=first + len(live)
    )
    jobs.schedule(connection, engine_id, urgent=not live.all())
    store.schedule_if_stale(connection, engine_id)


def retire(connection: Connection, engine_id: str, photo_ids: Sequence[str], erasure_id: str) -> int:
    return len(retire_each(connection, engine_id, dict.fromkeys(photo_ids, erasure_id)))


def retire_each(connection: Connection, engine_id: str, erasure_ids: Mapping[str, str]) -> list[str]:
    """Mark these photos' templates erased, which holds from the next search, and have their blocks purged.

    `erasure_ids` are by photo. Gives the erasure of each template.
    """
    # Photos first, and the engine as an expression: SQLite would otherwise walk the engine's whole gallery.
    theirs = templates.c.photo_id.in_(erasure_ids), templates.c.engine_id + "" == engine_id
    found = connection.execute(select(templates.c.serial, templates.c.photo_id).where(*theirs))
    if rows := [{"which": serial, "by": erasure_ids[photo_id]} for serial, photo_id in found]:
        this = templates.c.engine_id == engine_id, templates.c.serial == bindparam("which")
        connection.execute(templates.update().where(*this).values(photo_id=None, erasure_id=bindparam("by")), rows)
        state.record_change(connection, engine_id, templates=engines.c.templates - len(rows))
        jobs.schedule(connection, engine_id, urgent=True)
        store.schedule_if_stale(connection, engine_id)
    return [row["by"] for row in rows]


def of_person(connection: Connection, engine_id: str, person_id: str) -> dict[int, str]:
    """The photo of each of their serials."""
    theirs = select(templates).join(photos).where(photos.c.person_id == person_id)
    return {row.serial: row.photo_id for row in connection.execute(theirs) if row.engine_id == engine_id}


def forget_purged(connection: Connection, engine_id: str, serials: Sequence[int]) -> None:
    """These are in no block any more."""
    erased = layout.erased(connection, engine_id)
    purged = [serial for serial in serials if serial in erased]
    if purged:
        this = templates.c.engine_id == engine_id, templates.c.serial == bindparam("purged")
        connection.execute(templates.delete().where(*this), [{"purged": serial} for serial in purged])
        _note_cleared(connection, {erased[serial] for serial in purged})


def discard_all(connection: Connection, engine_id: str) -> None:
    erasure_ids = set(layout.erased(connection, engine_id).values())
    connection.execute(templates.delete().where(templates.c.engine_id == engine_id))
    connection.execute(blocks.delete().where(blocks.c.engine_id == engine_id))
    state.record_change(connection, engine_id)
    _note_cleared(connection, erasure_ids)


def _note_cleared(connection: Connection, erasure_ids: set[str]) -> None:
    these = erasures.c.id.in_(erasure_ids)
    # Two engines may purge one person at once. In turn, the second sees that the first is done.
    connection.execute(select(erasures.c.id).where(these).order_by(erasures.c.id).with_for_update(key_share=True))
    remaining = exists().where(templates.c.erasure_id == erasures.c.id)
    connection.execute(erasures.update().where(these, ~remaining).values(cleared_at=now()))
