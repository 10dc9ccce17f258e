"""Moving an engine to another model, while it serves.

Edge embeds the kept photos a batch at a time, into a hidden successor that erasures also reach. Once no photo is
missing from it, one transaction gives its gallery and key to the engine.
"""

import secrets
from collections.abc import Mapping, Sequence

from sqlalchemy import Connection, and_, exists, func, select

from veilface import api
from veilface.errors import Problem
from veilface.he.packing import Shape
from veilface.models.manifest import are_comparable
from veilface.runtime.ids import now
from veilface_auth.audit import log as audit
from veilface_auth.clusters import store
from veilface_auth.encryption import register
from veilface_auth.encryption.records import Records
from veilface_auth.engines import selfcheck
from veilface_auth.engines.management import EMPTY_GALLERY, matching_columns
from veilface_auth.engines.models import KnownModel
from veilface_auth.engines.service import SUCCESSOR_MARK, describe, find_engine, find_gallery, require_hosted
from veilface_auth.gallery import jobs, templates
from veilface_auth.keys.principal import Principal
from veilface_auth.parts import Parts
from veilface_auth.storage import tables
from veilface_auth.storage.database import insert_new
from veilface_auth.storage.paging import AnyRow
from veilface_auth.storage.tables import blocks, consents, engines, photos, sealed_photos, unusable_photos

_BATCH = 32
_MATCHING = ("model", "dimension", "threshold", "false_match_rate", "calibration", "model_fingerprints")


def prepare(
    parts: Parts, principal: Principal, engine_id: str, request: api.MoveRequest
) -> tuple[AnyRow | None, Sequence[AnyRow]]:
    """The successor, and the next photos for it. None if the engine has that model already."""
    with parts.database.read() as connection:
        engine = find_engine(connection, engine_id)
    require_hosted(engine)
    if engine.successor_id is None:
        if _has(engine, parts.models, request.model):
            asked = request.model_dump(include={"threshold", "false_match_rate"}, exclude_none=True)
            if any(getattr(engine, name) != value for name, value in asked.items()):
                raise Problem(
                    "conflict", f"Engine {engine.id} has that model. Change its `false_match_rate` in place of a move."
                )
            return None, []
        _start(parts, principal, engine, request)
    with parts.database.read() as connection:
        engine = find_engine(connection, engine_id)
        successor = _successor(connection, engine, request)
        return successor, _missing(connection, engine, successor, _BATCH)


def advance(
    connection: Connection,
    records: Records,
    principal: Principal,
    engine_id: str,
    request: api.MoveRequest,
    ciphertexts: bytes,
    photo_ids: Sequence[str],
    unusable: Sequence[str],
) -> api.Move:
    engine = find_engine(connection, engine_id, lock=True)
    if engine.successor_id is None and engine.model == request.model:
        return api.Move(model=engine.model, done=True, templates=engine.templates)
    successor = _successor(connection, engine, request, lock=True)
    # Whoever withdrew since their photo was read must not come back.
    wanted = {row.id for row in _missing(connection, engine, successor, None, [*photo_ids, *unusable])}
    if photo_ids:
        block = templates.parse(successor, ciphertexts)
        if len(photo_ids) > Shape(successor.dimension, len(block)).places:
            raise Problem("invalid_request", "The block does not fit the list of photos.")
        places = [photo if photo in wanted else None for photo in photo_ids]
        templates.add(connection, records, successor.id, block, places)
    for photo_id in wanted.intersection(unusable):
        insert_new(connection, unusable_photos, photo_id=photo_id, engine_id=successor.id)
    successor = find_gallery(connection, successor.id)
    failed = connection.execute(select(func.count()).where(unusable_photos.c.engine_id == successor.id)).scalar_one()
    done = not (photo_ids or unusable or _missing(connection, engine, successor, 1))
    if done:
        _take_over(connection, principal, engine, successor, request)
    return api.Move(model=successor.model, done=done, templates=successor.templates, unusable_photos=failed)


def cancel(connection: Connection, principal: Principal, engine_id: str) -> api.Engine:
    engine = find_engine(connection, engine_id, lock=True)
    if engine.successor_id:
        successor = find_gallery(connection, engine.successor_id, lock=True)
        _discard_gallery(connection, successor)
        _remove(connection, engine, successor)
        audit.record(connection, "engine.move_cancelled", principal.key_id, engine=engine.id)
    return describe(connection, find_engine(connection, engine_id))


def _has(engine: AnyRow, models: Mapping[str, KnownModel], name: str) -> bool:
    """Other weights under the engine's own id are another model."""
    installed = models[name].fingerprints if name in models else None
    return bool(engine.model == name) and are_comparable(engine.model_fingerprints, installed)


def _start(parts: Parts, principal: Principal, seen: AnyRow, request: api.MoveRequest) -> None:
    if request.model not in parts.models:
        raise Problem("invalid_request", f"That model is not installed. Use {' or '.join(parts.models)}.")
    columns = matching_columns(parts.models, request, None)
    if columns["false_match_rate"] and seen.false_match_rate and not request.false_match_rate:
        columns["false_match_rate"] = min(columns["false_match_rate"], seen.false_match_rate)
    with parts.database.read() as connection:
        kept = exists().where(photos.c.person_id == consents.c.person_id, sealed_photos.c.photo_id == photos.c.id)
        _refuse_loss(request, connection.scalar(select(func.count()).where(consents.c.engine_id == seen.id, ~kept)))
    key_id = parts.keyvault.create_key(seen.id, columns["dimension"])
    successor_id = f"{seen.id}{SUCCESSOR_MARK}{secrets.token_hex(4)}"
    with parts.database.write() as connection:
        engine = find_engine(connection, seen.id, lock=True)
        if engine.previous_key_id:
            raise Problem("conflict", f"Engine {engine.id} is being rotated. Move it when that ends.")
        if engine.successor_id is None:
            row = {"id": successor_id, "key_id": key_id, "clusters": 0, "created_at": now()}
            connection.execute(engines.insert(), columns | row | EMPTY_GALLERY)
            connection.execute(engines.update().where(engines.c.id == engine.id).values(successor_id=successor_id))
            register.enlist_engine_key(connection, key_id, engine.id)
            audit.record(connection, "engine.move_started", principal.key_id, engine=engine.id, model=request.model)


def _successor(connection: Connection, engine: AnyRow, request: api.MoveRequest, *, lock: bool = False) -> AnyRow:
    successor = engine.successor_id and find_gallery(connection, engine.successor_id, lock=lock)
    if not successor or successor.model != request.model:
        raise Problem("conflict", f"Engine {engine.id} is not moving to that model. Finish or cancel its other move.")
    row: AnyRow = successor
    return row


def _missing(
    connection: Connection, engine: AnyRow, successor: AnyRow, limit: int | None, among: Sequence[str] | None = None
) -> Sequence[AnyRow]:
    """Kept photos that have a template in the engine, and none yet in its successor."""
    old, new = tables.templates.alias(), tables.templates.alias()
    query = (
        select(photos.c.id, photos.c.person_id)
        .join(sealed_photos)
        .where(
            # As an expression, the engine keeps SQLite on the index of photos.
            exists().where(old.c.photo_id == photos.c.id, old.c.engine_id + "" == engine.id),
            ~exists().where(new.c.photo_id == photos.c.id, new.c.engine_id + "" == successor.id),
            ~exists().where(unusable_photos.c.photo_id == photos.c.id, unusable_photos.c.engine_id == successor.id),
        )
    )
    if among is not None:
        return connection.execute(query.where(photos.c.id.in_(among))).all()
    # Photos are taken in order, so look after the last one first, and start again only at the end.
    latest = select(new.c.photo_id).where(new.c.engine_id == successor.id, new.c.photo_id.is_not(None))
    query = query.order_by(photos.c.id).limit(limit)
    last = connection.scalar(latest.order_by(new.c.serial.desc()).limit(1))
    return (last and connection.execute(query.where(photos.c.id > last)).all()) or connection.execute(query).all()


def _take_over(
    connection: Connection, principal: Principal, engine: AnyRow, successor: AnyRow, request: api.MoveRequest
) -> None:
    theirs = and_(photos.c.person_id == consents.c.person_id, tables.templates.c.photo_id == photos.c.id)
    moved = exists().where(theirs, tables.templates.c.engine_id + "" == successor.id)
    lost = connection.scalar(select(func.count()).where(consents.c.engine_id == engine.id, ~moved))
    _refuse_loss(request, lost)
    _discard_gallery(connection, engine)
    for table in (blocks, tables.templates):
        connection.execute(table.update().where(table.c.engine_id == successor.id).values(engine_id=engine.id))
    inherited = {name: getattr(successor, name) for name in (*_MATCHING, "key_id", "templates", "next_serial")}
    templates.record_change(connection, engine.id, **inherited)
    selfcheck.forget(connection, engine.id)
    _remove(connection, engine, successor)
    jobs.schedule(connection, engine.id, urgent=True)
    store.schedule_if_stale(connection, engine.id)
    audit.record(connection, "engine.moved", principal.key_id, engine=engine.id, model=successor.model, dropped=lost)


def _refuse_loss(request: api.MoveRequest, people: int | None) -> None:
    if people and not request.drop_unmovable:
        raise Problem(
            "conflict",
            f"{people:,} of the engine's people, lapsed ones included, have no usable kept photo, and would not match. "
            "Add photos for them, or give `drop_unmovable`.",
        )


def _discard_gallery(connection: Connection, gallery: AnyRow) -> None:
    templates.discard_all(connection, gallery.id)
    store.forget(connection, gallery.id)
    jobs.cancel(connection, gallery.id, "repack")
    register.retire(connection, [gallery.key_id])


def _remove(connection: Connection, engine: AnyRow, successor: AnyRow) -> None:
    jobs.cancel(connection, successor.id, "repack")
    connection.execute(unusable_photos.delete().where(unusable_photos.c.engine_id == successor.id))
    connection.execute(engines.delete().where(engines.c.id == successor.id))
    connection.execute(engines.update().where(engines.c.id == engine.id).values(successor_id=None))
