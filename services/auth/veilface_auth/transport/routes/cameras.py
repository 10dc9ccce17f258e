from veilface import api
from veilface.runtime.web.app import create_router
from veilface_auth.credentials import cameras
from veilface_auth.transport.dependencies import Auth, Manager, Paged, Repeatable
from veilface_auth.workflows import issue

router = create_router(prefix="/v1/cameras", tags=["cameras"])


@router.post("", status_code=201)
def add_camera(request: api.CameraRequest, principal: Manager, auth: Auth, call: Repeatable) -> api.NewCamera:
    """A key with which one camera streams to one engine. It works on no REST route."""
    return auth.once(principal, call.attempt(api.NewCamera, "camera", request), lambda act: issue.camera(act, request))


@router.get("")
def list_cameras(principal: Manager, auth: Auth, window: Paged) -> api.Page[api.Camera]:
    with auth.database.read() as connection:
        return cameras.page(connection, principal, window)


@router.delete("/{camera_id}")
def revoke_camera(camera_id: str, principal: Manager, auth: Auth) -> api.Camera:
    """It gets no further decision, and its connection is closed within a second or so."""
    with auth.acting(principal) as act:
        return cameras.revoke(act, camera_id)
