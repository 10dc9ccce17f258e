from fastapi import APIRouter

from veilface import api
from veilface.runtime.web.app import BearerKey, IdempotencyKey
from veilface_auth.cameras import service
from veilface_auth.dependencies import Admin, Auth, Store
from veilface_auth.storage.paging import Paged
from veilface_auth.storage.replies import Attempt

router = APIRouter(prefix="/v1/cameras", tags=["cameras"])


@router.post("", status_code=201)
def add_camera(
    request: api.CameraRequest, principal: Admin, auth: Auth, key: BearerKey, idempotency_key: IdempotencyKey = None
) -> api.NewCamera:
    """A key with which one camera streams to one engine. It works on no REST route."""
    attempt = Attempt(api.NewCamera, key, idempotency_key, b"camera" + request.model_dump_json().encode())
    return attempt.commit(
        auth.database, lambda connection: service.provision(connection, auth.records, principal, request)
    )


@router.get("")
def list_cameras(_: Admin, database: Store, window: Paged) -> api.Page[api.Camera]:
    with database.read() as connection:
        return service.page(connection, window)


@router.delete("/{camera_id}")
def revoke_camera(camera_id: str, principal: Admin, database: Store) -> api.Camera:
    """It gets no further decision, and its connection is closed within a second or so."""
    with database.write() as connection:
        return service.revoke(connection, principal, camera_id)
