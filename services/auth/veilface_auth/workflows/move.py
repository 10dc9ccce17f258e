"""Moving an engine to another model, while it serves.

Edge embeds the kept photos a batch at a time, into a hidden successor that erasures also reach. Once no photo is
missing from it, one transaction gives its gallery and key to the engine.
"""

import secrets
from collections.abc import Sequence

from sqlalchemy import Connection, exists, select

from veilface import api
from veilface.errors import Problem
from veilface.he.packing import Shape
from veilface.models.manifest import are_comparable
from veilface.models.thresholds import DEFAULT_FALSE_MATCH_RATE
from veilface_auth import keyring
from veilface_auth.acts import Act
from veilface_auth.engines import choice, directory, selfcheck
from veilface_auth.engines.directory import SUCCESSOR_MARK
from veilface_auth.gallery import jobs, state, templates
from veilface_auth.gallery.clusters import store
from veilface_auth.model.engine import Hosted
from veilface_auth.model.principal import Principal
from veilface_auth.queries import engines
from veilface_auth.storage import tables
from veilface_auth.storage.database import insert_new
from veilface_auth.storage.reading import count_of
from veilface_auth.storage.tables import blocks, consents, photos, sealed_photos, unusable_photos
from veilface_auth.workflows.parts import Parts

_BATCH = 32


def prepare(
    parts: Parts, principal: Principal, engine_id: str, request: api.MoveRequest
) -> tuple[Hosted | None, dict[str, str]]:
    """The successor, and the next photos for it, each with its person. None if the engine has that model already."""
    with parts.database.read() as connection:
        engine = directory.find(connection, engine_id).hosted()
    if engine.successor_id is None:
        installed = parts.models[request.model].fingerprints if request.model in parts.models else None
        # Other weights under the engine's own id are another model.
        if engine.model == request.model and are_comparable(engine.model_fingerprints, installed):
            same_rate = request.false_match_rate in (None, engine.false_match_rate)
            if not (same_rate and request.threshold in (None, engine.rule)):
                detail = f"Engine {engine.id} has that model. Change its `false_match_rate` in place of a move."
                raise Problem("conflict", detail)
            return None, {}
        _start(parts, principal, engine, request)
    with parts.database.read() as connection:
        engine = state.read(connection, engine_id)
        successor = _successor(connection, engine, request)
        return successor, _missing(connection, engine, successor, _BATCH)


def advance(
    act: Act, engine_id: str, request: api.MoveRequest, block: bytes, photo_ids: Sequence[str], unusable: Sequence[str]
) -> api.Move:
    connection, engine = act.connection, directory.find(act.connection, engine_id, lock=True).hosted()
    if engine.successor_id is None and engine.model == request.model:
        return api.Move(model=engine.model, done=True, templates=engine.templates)
    successor = _successor(connection, engine, request, lock=True)
    # Whoever withdrew since their photo was read must not come back.
    wanted = _missing(connection, engine, successor, None, [*photo_ids, *unusable])
    if photo_ids:
        parsed = templates.parse(successor, block)
        if len(photo_ids) > Shape(successor.dimension, len(parsed)).places:
            raise Problem("invalid_request", "The block does not fit the list of photos.")
        templates.add(connection, act.records, successor.id, parsed, [p if p in wanted else None for p in photo_ids])
    for photo_id in wanted.keys() & unusable:
        insert_new(connection, unusable_photos, photo_id=photo_id, engine_id=successor.id)
    successor = state.read(connection, successor.id)
    failed = count_of(connection, unusable_photos.c.engine_id == successor.id)
    if done := not (photo_ids or unusable or _missing(connection, engine, successor, 1)):
        _take_over(act, engine, successor, request)
    return api.Move(model=successor.model, done=done, templates=successor.templates, unusable_photos=failed)


def cancel(act: Act, engine_id: str) -> api.Engine:
    engine = directory.find(act.connection, engine_id, lock=True)
    if isinstance(engine, Hosted) and engine.successor_id:
        successor = state.read(act.connection, engine.successor_id, lock=True)
        _discard_gallery(act, successor)
        _remove(act.connection, engine, successor)
        act.audit("engine.move_cancelled", engine=engine.id)
    return engines.describe(act.connection, engine_id)


def _start(parts: Parts, principal: Principal, seen: Hosted, request: api.MoveRequest) -> None:
    if request.model not in parts.models:
        raise Problem("invalid_request", f"That model is not installed. Use {' or '.join(parts.models)}.")
    if seen.false_match_rate and not (request.false_match_rate or request.threshold):
        request = request.model_copy(update={"false_match_rate": min(DEFAULT_FALSE_MATCH_RATE, seen.false_match_rate)})
    matching = choice.matching(parts.models, request, None)
    with parts.database.read() as connection:
        kept = exists().where(photos.c.person_id == consents.c.person_id, sealed_photos.c.photo_id == photos.c.id)
        _refuse_loss(request, count_of(connection, consents.c.engine_id == seen.id, ~kept))
    key_id = parts.keyvault.create_key(seen.id, matching.dimension)
    successor_id = f"{seen.id}{SUCCESSOR_MARK}{secrets.token_hex(4)}"
    with parts.acting(principal) as act:
        engine = state.read(act.connection, seen.id, lock=True)
        if engine.previous_key_id:
            raise Problem("conflict", f"Engine {engine.id} is being rotated. Move it when that ends.")
        if engine.successor_id is None:
            directory.add(act.connection, successor_id, **matching.columns(), key_id=key_id, clusters=0)
            directory.change(act.connection, engine.id, successor_id=successor_id)
            keyring.enlist_engine_key(act.connection, key_id, engine.id)
            act.audit("engine.move_started", engine=engine.id, model=request.model)


def _successor(connection: Connection, engine: Hosted, request: api.MoveRequest, *, lock: bool = False) -> Hosted:
    successor = state.read(connection, engine.successor_id, lock=lock) if engine.successor_id else None
    if successor is None or successor.model != request.model:
        raise Problem("conflict", f"Engine {engine.id} is not moving to that model. Finish or cancel its other move.")
    return successor


def _missing(
    connection: Connection, engine: Hosted, successor: Hosted, limit: int | None, among: Sequence[str] | None = None
) -> dict[str, str]:
    """Kept photos that have a template in the engine, and none yet in its successor."""
    old, new = tables.templates.alias(), tables.templates.alias()
    query = select(photos.c.id, photos.c.person_id).join(sealed_photos).order_by(photos.c.id).limit(limit)
    query = query.where(
        # As an expression, the engine keeps SQLite on the index of photos.
        exists().where(old.c.photo_id == photos.c.id, old.c.engine_id + "" == engine.id),
        ~exists().where(new.c.photo_id == photos.c.id, new.c.engine_id + "" == successor.id),
        ~exists().where(unusable_photos.c.photo_id == photos.c.id, unusable_photos.c.engine_id == successor.id),
    )
    if among is not None:
        return dict(connection.execute(query.where(photos.c.id.in_(among))).all())
    # Photos are taken in order, so look after the last one first, and start again only at the end.
    latest = select(new.c.photo_id).where(new.c.engine_id == successor.id, new.c.photo_id.is_not(None))
    last = connection.scalar(latest.order_by(new.c.serial.desc()).limit(1))
    return dict((last and connection.execute(query.where(photos.c.id > last)).all()) or connection.execute(query).all())


def _take_over(act: Act, engine: Hosted, successor: Hosted, request: api.MoveRequest) -> None:
    connection = act.connection
    theirs = photos.c.person_id == consents.c.person_id, tables.templates.c.photo_id == photos.c.id
    moved = exists().where(*theirs, tables.templates.c.engine_id + "" == successor.id)
    _refuse_loss(request, lost := count_of(connection, consents.c.engine_id == engine.id, ~moved))
    _discard_gallery(act, engine)
    for table in (blocks, tables.templates):
        connection.execute(table.update().where(table.c.engine_id == successor.id).values(engine_id=engine.id))
    inherited = successor.columns() | successor.model_dump(include={"key_id", "templates", "next_serial"})
    state.record_change(connection, engine.id, **inherited)
    selfcheck.forget(connection, engine.id)
    _remove(connection, engine, successor)
    jobs.schedule(connection, engine.id, urgent=True)
    store.schedule_if_stale(connection, engine.id)
    act.audit("engine.moved", engine=engine.id, model=successor.model, dropped=lost)


def _refuse_loss(request: api.MoveRequest, people: int) -> None:
    if people and not request.drop_unmovable:
        raise Problem(
            "conflict",
            f"{people:,} of the engine's people, lapsed ones included, have no usable kept photo, and would not match. "
            "Add photos for them, or give `drop_unmovable`.",
        )


def _discard_gallery(act: Act, gallery: Hosted) -> None:
    templates.discard_all(act.connection, gallery.id)
    store.forget(act.connection, gallery.id)
    jobs.cancel(act.connection, gallery.id, "repack")
    keyring.retire(act, [gallery.key_id])


def _remove(connection: Connection, engine: Hosted, successor: Hosted) -> None:
    jobs.cancel(connection, successor.id, "repack")
    connection.execute(unusable_photos.delete().where(unusable_photos.c.engine_id == successor.id))
    connection.execute(tables.engines.delete().filter_by(id=successor.id))
    directory.change(connection, engine.id, successor_id=None)
