"""Rotating keys, and destroying the old ones. Asking again for a rotation that is under way changes nothing."""

from sqlalchemy import Connection, and_, func, select

from veilface import api
from veilface.errors import Problem
from veilface_auth.audit import log as audit
from veilface_auth.clusters import store
from veilface_auth.encryption import register
from veilface_auth.engines.service import find_engine, require_hosted
from veilface_auth.gallery import jobs
from veilface_auth.gallery.templates import record_change
from veilface_auth.keys.principal import Principal
from veilface_auth.parts import Parts
from veilface_auth.storage import turns
from veilface_auth.storage.paging import AnyRow, Window
from veilface_auth.storage.tables import blocks, clusterings, sealed_photos
from veilface_auth.storage.tables import encryption_keys as keys


def page(connection: Connection, window: Window) -> api.Page[api.EncryptionKey]:
    rows, cursor = window.fetch(connection, select(keys).where(keys.c.kind.not_in(register.PERMANENT)), keys.c.id)
    return api.Page[api.EncryptionKey](items=[_describe(connection, row) for row in rows], next_cursor=cursor)


def rotate(parts: Parts, principal: Principal, request: api.Rotation) -> api.Page[api.EncryptionKey]:
    """Gives the keys of that kind that are not destroyed."""
    these = and_(keys.c.kind == request.kind, keys.c.engine_id.is_not_distinct_from(request.engine), register.LIVE)
    with turns.awaited(parts.database, register.CHANGING):
        with parts.database.read() as connection:
            engine = find_engine(connection, request.engine) if request.engine else None
            under_way = connection.execute(select(keys).where(these, keys.c.state == "retiring")).first()
        if engine and not under_way:
            require_hosted(engine)
            _rotate_engine(parts, principal, engine)
        elif not under_way:
            _renew(parts, principal, request.kind)
    with parts.database.read() as connection:
        rows = connection.execute(select(keys).where(these).order_by(keys.c.created_at)).all()
        return api.Page[api.EncryptionKey](items=[_describe(connection, row) for row in rows], next_cursor=None)


def destroy(parts: Parts, principal: Principal, request: api.Destruction) -> api.Page[api.EncryptionKey]:
    with parts.database.read() as connection:
        known = {row.id: row for row in connection.execute(select(keys).order_by(keys.c.created_at))}
    doomed = [
        row for row in known.values() if row.state == "retired" and (request.even_file_keys or not row.may_seal_files)
    ]
    if request.ids is not None:
        for key_id in request.ids:
            if key_id not in known:
                raise Problem("not_found", "There is no such key. GET /v1/encryption-keys lists them.")
            if known[key_id] not in doomed and known[key_id].state != "destroyed":
                raise Problem(
                    "conflict", f"Key {key_id} is not retired, or needs `even_file_keys`. Nothing was destroyed."
                )
        doomed = [row for row in doomed if row.id in request.ids]
    # The wrapping key goes last: until it does, a copy of a destroyed key's file would still open.
    for row in sorted(doomed, key=lambda row: row.kind == "wrapping"):
        with turns.awaited(parts.database, register.CHANGING):
            _destroy(parts, principal, row)
    with parts.database.read() as connection:
        rows = connection.execute(select(keys).where(keys.c.id.in_([row.id for row in doomed]))).all()
        return api.Page[api.EncryptionKey](items=[_describe(connection, row) for row in rows], next_cursor=None)


def _destroy(parts: Parts, principal: Principal, key: AnyRow) -> None:
    with parts.database.read() as connection:
        needed = register.needed(connection)
    if lost := needed.difference(parts.keyvault.status().key_ids):
        raise Problem(
            "conflict",
            f"Key {min(lost)}, which data is under, does not open, so an older backup may be all that is left of that "
            "data. No key is destroyed until it is restored or abandoned.",
        )
    if key.kind == "wrapping":  # That takes a while, so no lock is held. Keyvault itself refuses the one in use.
        parts.keyvault.destroy_key(key.kind, key.id)
    with parts.database.write() as connection:
        # Under its lock: a new engine's key passes for retired until that engine is written.
        this = keys.c.id == key.id
        if connection.scalar(select(keys.c.state).where(this).with_for_update()) == "retired":
            if key.kind != "wrapping":
                parts.keyvault.destroy_key(key.kind, key.id)
            parts.records.loans.drop(key.id)
            register.set_state(connection, this, "destroyed")
            about = {"engine": key.engine_id, "reference": key.id}
            audit.record(connection, "encryption_key.destroyed", principal.key_id, **about, kind=key.kind)


def _rotate_engine(parts: Parts, principal: Principal, seen: AnyRow) -> None:
    if seen.successor_id:
        raise Problem("conflict", f"Engine {seen.id} is moving to another model, which also gives it a new key.")
    key_id = parts.keyvault.create_key(seen.id, seen.dimension)
    with parts.database.write() as connection:
        engine = find_engine(connection, seen.id, lock=True)
        if engine.key_id != seen.key_id or engine.previous_key_id or engine.successor_id:
            raise Problem("conflict", f"Someone else has just begun to change engine {seen.id}. Try again.")
        register.enlist_engine_key(connection, key_id, engine.id)
        register.set_state(connection, keys.c.id == engine.key_id, "retiring")
        record_change(connection, engine.id, key_id=key_id, previous_key_id=engine.key_id)
        store.forget(connection, engine.id)  # It is sealed under the old key. Searches are exact meanwhile.
        jobs.schedule(connection, engine.id, urgent=True)
        audit.record(connection, "encryption_key.rotated", principal.key_id, engine=engine.id, kind="engine")


def _renew(parts: Parts, principal: Principal, kind: str) -> None:
    with parts.database.read() as connection:
        needed = register.needed(connection).intersection(register.ids(connection, kind, "active"))
    if lost := needed.difference(parts.keyvault.status().key_ids):
        raise Problem("conflict", f"Key {min(lost)} does not open, so nothing can be moved off it. Restore it first.")
    key_id, held = parts.keyvault.renew_key(kind), parts.keyvault.keys()
    with parts.database.write() as connection:
        if kind == "wrapping":
            _forget_wrapped_clusterings(connection)
        if kind == "records":
            register.set_state(connection, and_(keys.c.kind == kind, keys.c.state == "active"), "retiring")
            register.enlist(connection, key_id, kind)
        register.reconcile(connection, held)
        audit.record(connection, "encryption_key.rotated", principal.key_id, kind=kind)


def _forget_wrapped_clusterings(connection: Connection) -> None:
    """The first format was sealed under the wrapping key itself."""
    first_format = select(clusterings.c.engine_id).where(func.substr(clusterings.c.sealed_model, 1, 1) == b"\x01")
    for engine_id in sorted(connection.scalars(first_format)):
        find_engine(connection, engine_id, lock=True)
        store.forget(connection, engine_id)
        record_change(connection, engine_id)
        store.schedule_if_stale(connection, engine_id)


def _describe(connection: Connection, row: AnyRow) -> api.EncryptionKey:
    counts = {
        "engine": select(func.coalesce(func.sum(blocks.c.live_count), 0)).where(blocks.c.key_id == row.id),
        "photos": select(func.count()).where(sealed_photos.c.key_id == row.id),
    }
    remaining = connection.scalar(counts[row.kind]) if row.state == "retiring" and row.kind in counts else None
    return api.EncryptionKey.model_validate(row._asdict() | {"engine": row.engine_id, "remaining": remaining})
