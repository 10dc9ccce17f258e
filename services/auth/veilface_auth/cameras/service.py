import json

from sqlalchemy import Connection, String, select

from veilface import api
from veilface.camera.handshake import CameraKey, bind
from veilface.errors import Problem
from veilface.runtime.ids import is_id, new_id
from veilface_auth.decisions.service import require_allowed
from veilface_auth.encryption.records import Records
from veilface_auth.engines.service import find_engine
from veilface_auth.keys import service as keys
from veilface_auth.keys.principal import CAMERA, Principal
from veilface_auth.storage.paging import AnyRow, Window
from veilface_auth.storage.tables import api_keys
from veilface_rpc.v1.auth_pb2 import AdmitCameraResponse

_CAMERAS = select(api_keys).where(api_keys.c.scopes.cast(String) == json.dumps([CAMERA]))


def provision(
    connection: Connection, records: Records, principal: Principal, request: api.CameraRequest
) -> api.NewCamera:
    require_allowed(find_engine(connection, request.engine), verifying=False)
    key = CameraKey.generate(new_id())
    keys.store(
        connection, principal, key.text, id=key.id, scopes=[CAMERA], engines=[request.engine], label=request.label
    )
    sealed = records.writing_key(connection).seal(key.handshake_secret, f"key {key.id}")
    connection.execute(api_keys.update().where(api_keys.c.id == key.id).values(sealed=sealed))
    return api.NewCamera(**dict(_describe(_find(connection, key.id))), key=key.text)


def page(connection: Connection, window: Window) -> api.Page[api.Camera]:
    rows, cursor = window.fetch(connection, _CAMERAS, api_keys.c.id)
    return api.Page[api.Camera](items=[_describe(row) for row in rows], next_cursor=cursor)


def revoke(connection: Connection, principal: Principal, camera_id: str) -> api.Camera:
    keys.end(connection, principal, _find(connection, camera_id).id)
    return _describe(_find(connection, camera_id))


def admit(connection: Connection, records: Records, camera_id: str, transcript_hash: bytes) -> AdmitCameraResponse:
    row = _find(connection, camera_id)
    if row.revoked_at:
        raise Problem("not_found", "This camera was revoked.")
    binding = bind(records.open(row.sealed, f"key {row.id}"), transcript_hash)
    return AdmitCameraResponse(binding=binding, engine_id=row.engines[0])


def _find(connection: Connection, camera_id: str) -> AnyRow:
    row = connection.execute(_CAMERAS.where(api_keys.c.id == camera_id)).first() if is_id(camera_id) else None
    if row is None:
        raise Problem("not_found", "There is no such camera. GET /v1/cameras lists their ids.")
    return row


def _describe(row: AnyRow) -> api.Camera:
    return api.Camera.model_validate(row._asdict() | {"engine": row.engines[0]})
