"""A camera's key is taken only from a camera's own connection, whose handshake its secret is mixed with."""

from collections.abc import Callable
from typing import TypeVar

from sqlalchemy import ColumnElement, Connection, select

from veilface import api
from veilface.camera.handshake import CameraKey, bind
from veilface.errors import Problem
from veilface.runtime.ids import is_id, new_id
from veilface_auth.acts import Act
from veilface_auth.credentials import issued
from veilface_auth.model.principal import CAMERA, Principal
from veilface_auth.model.rows import Credential
from veilface_auth.records import Records
from veilface_auth.storage.paging import Window
from veilface_auth.storage.reading import read_first
from veilface_auth.storage.tables import api_keys

_CAMERAS = select(api_keys, api_keys.c.engines[0].as_string().label("engine")).where(issued.marked(CAMERA))

R = TypeVar("R")


def add(act: Act, engine_id: str, request: api.CameraRequest) -> api.NewCamera:
    key = CameraKey.generate(new_id())
    fields = {"id": key.id, "scopes": [CAMERA], "engines": [engine_id], "label": request.label, "door": request.door}
    return api.NewCamera(**dict(issued.add(act, key.text, key.handshake_secret, None, **fields)), engine=engine_id)


def page(connection: Connection, principal: Principal, window: Window) -> api.Page[api.Camera]:
    return window.fetch(connection, api.Camera, _CAMERAS.where(issued.visible(principal)), api_keys.c.id)


def revoke(act: Act, camera_id: str) -> api.Camera:
    issued.end(act, _find(act.connection, Credential, camera_id, issued.visible(act.principal)).id)
    return _find(act.connection, api.Camera, camera_id)


def admit(connection: Connection, records: Records, camera_id: str, transcript_hash: bytes) -> tuple[str, bytes]:
    """Its engine, and what binds this connection to its secret."""
    camera = _find(connection, Credential, camera_id)
    if camera.revoked_at or camera.sealed is None:
        raise Problem("not_found", "This camera was revoked.")
    return camera.engines[0], bind(records.open(camera.sealed, f"key {camera.id}"), transcript_hash)


def _find(connection: Connection, kind: Callable[..., R], camera_id: str, *conditions: ColumnElement[bool]) -> R:
    query = _CAMERAS.where(api_keys.c.id == camera_id, *conditions)
    if is_id(camera_id) and (camera := read_first(connection, kind, query)):
        return camera
    raise Problem("not_found", "There is no such camera. GET /v1/cameras lists their ids.")
