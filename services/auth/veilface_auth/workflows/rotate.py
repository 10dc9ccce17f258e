"""Rotating keys, and destroying the old ones. Asking again for a rotation that is under way changes nothing."""

from sqlalchemy import Connection, exists, func, select

from veilface import api
from veilface.errors import Problem
from veilface_auth import keyring
from veilface_auth.engines import directory
from veilface_auth.gallery import jobs, state
from veilface_auth.gallery.clusters import store
from veilface_auth.model.engine import Hosted
from veilface_auth.model.principal import Principal
from veilface_auth.model.rows import EncryptionKey
from veilface_auth.queries import key_states
from veilface_auth.storage import leases
from veilface_auth.storage.reading import has_any, ids_of
from veilface_auth.storage.tables import clusterings, engines
from veilface_auth.storage.tables import encryption_keys as keys
from veilface_auth.workflows import diagnose
from veilface_auth.workflows.parts import Parts

_IN_USE = exists().where(engines.c.previous_key_id == keys.c.id)
_VACATED = select(keys.c.id).where(keys.c.kind == "engine", keys.c.state == "retiring", ~_IN_USE)


def rotate(parts: Parts, principal: Principal, request: api.Rotation) -> api.Page[api.EncryptionKey]:
    """Gives the keys of that kind that are not destroyed."""
    these = keys.c.kind == request.kind, keys.c.engine_id.is_not_distinct_from(request.engine), keyring.LIVE
    with leases.awaited(parts.database, keyring.CHANGING):
        with parts.database.read() as connection:
            engine = directory.find(connection, request.engine).hosted() if request.engine else None
            under_way = has_any(connection, *these, keys.c.state == "retiring")
        if engine and not engine.previous_key_id:
            _rotate_engine(parts, principal, engine)
        elif not (engine or under_way):
            _renew(parts, principal, request.kind)
    return key_states.listed(parts.database, *these)


def finish(parts: Parts) -> None:
    """Retires each engine's key that its gallery's job has moved the last block off."""
    with parts.database.read() as connection:
        key_ids = sorted(connection.scalars(_VACATED))
    if key_ids:
        with parts.acting() as act:
            keyring.retire(act, key_ids)


def destroy(parts: Parts, principal: Principal, request: api.Destruction) -> api.Page[api.EncryptionKey]:
    finish(parts)
    with parts.database.read() as connection:
        known = {key.id: key for key in keyring.listed(connection)}
    doomed = [k for k in known.values() if k.state == "retired" and (request.even_file_keys or not k.may_seal_files)]
    for key_id in request.ids or ():
        if key_id not in known:
            raise Problem("not_found", "There is no such key. GET /v1/encryption-keys lists them.")
        if known[key_id] not in doomed and known[key_id].state != "destroyed":
            raise Problem("conflict", f"Key {key_id} is not retired, or needs `even_file_keys`. Nothing was destroyed.")
    doomed = [key for key in doomed if request.ids is None or key.id in request.ids]
    # The wrapping key goes last: until it does, a copy of a destroyed key's file would still open.
    for key in sorted(doomed, key=lambda key: key.kind == "wrapping"):
        with leases.awaited(parts.database, keyring.CHANGING):
            _destroy(parts, principal, key)
    return key_states.listed(parts.database, keys.c.id.in_([key.id for key in doomed]))


def _destroy(parts: Parts, principal: Principal, key: EncryptionKey) -> None:
    if missing := diagnose.lost_keys(parts)[0]:
        raise Problem(
            "conflict",
            f"Key {min(missing)}, which data is under, does not open, so an older backup may be all that is left of "
            "that data. No key is destroyed until it is restored or abandoned.",
        )
    if key.kind == "wrapping":  # That takes a while, so no lock is held. Keyvault itself refuses the one in use.
        parts.keyvault.destroy_key(key.kind, key.id)
    with parts.acting(principal) as act:
        # Under its lock: a new engine's key passes for retired until that engine is written.
        if keyring.set_state(act.connection, "destroyed", keys.c.id == key.id, keys.c.state == "retired"):
            if key.kind != "wrapping":
                parts.keyvault.destroy_key(key.kind, key.id)
            parts.records.loans.drop(key.id)
            act.audit("encryption_key.destroyed", engine=key.engine_id, reference=key.id, kind=key.kind)


def _rotate_engine(parts: Parts, principal: Principal, seen: Hosted) -> None:
    if seen.successor_id:
        raise Problem("conflict", f"Engine {seen.id} is moving to another model, which also gives it a new key.")
    key_id = parts.keyvault.create_key(seen.id, seen.dimension)
    with parts.acting(principal) as act:
        connection, engine = act.connection, state.read(act.connection, seen.id, lock=True)
        if engine.key_id != seen.key_id or engine.previous_key_id or engine.successor_id:
            raise Problem("conflict", f"Someone else has just begun to change engine {seen.id}. Try again.")
        keyring.enlist_engine_key(connection, key_id, engine.id)
        keyring.set_state(connection, "retiring", keys.c.id == engine.key_id)
        state.record_change(connection, engine.id, key_id=key_id, previous_key_id=engine.key_id)
        store.forget(connection, engine.id)  # It is sealed under the old key. Searches are exact meanwhile.
        jobs.schedule(connection, engine.id, urgent=True)
        act.audit("encryption_key.rotated", engine=engine.id, kind="engine")


def _renew(parts: Parts, principal: Principal, kind: str) -> None:
    with parts.database.read() as connection:
        active = keyring.ids(connection, kind, "active")
    if missing := set(active).intersection(diagnose.lost_keys(parts)[0]):
        raise Problem(
            "conflict", f"Key {min(missing)} does not open, so nothing can be moved off it. Restore it first."
        )
    key_id, held = parts.keyvault.renew_key(kind), parts.keyvault.keys()
    with parts.acting(principal) as act:
        if kind == "wrapping":
            _forget_wrapped_clusterings(act.connection)
        if kind == "records":
            keyring.set_state(act.connection, "retiring", keys.c.kind == kind, keys.c.state == "active")
            keyring.enlist(act.connection, key_id, kind)
        keyring.reconcile(act.connection, held)
        act.audit("encryption_key.rotated", kind=kind)


def _forget_wrapped_clusterings(connection: Connection) -> None:
    """The first format was sealed under the wrapping key itself."""
    first_format = func.substr(clusterings.c.sealed_model, 1, 1) == b"\x01"
    for engine_id in ids_of(connection, clusterings.c.engine_id, first_format):
        state.read(connection, engine_id, lock=True)
        store.forget(connection, engine_id)
        state.record_change(connection, engine_id)
        store.schedule_if_stale(connection, engine_id)
