from veilface import api
from veilface.runtime.web.app import create_router
from veilface_auth.queries import key_states
from veilface_auth.transport.dependencies import Admin, Auth, Paged
from veilface_auth.workflows import abandon, rotate

router = create_router(prefix="/v1/encryption-keys", tags=["encryption keys"])


@router.get("")
def list_encryption_keys(_: Admin, auth: Auth, window: Paged) -> api.Page[api.EncryptionKey]:
    with auth.database.read() as connection:
        return key_states.page(connection, window)


@router.post("/rotate", status_code=202)
def rotate_key(request: api.Rotation, principal: Admin, auth: Auth) -> api.Page[api.EncryptionKey]:
    """Make a new key, and move the data to it in the background. It is done when no key is `retiring`."""
    return rotate.rotate(auth, principal, request)


@router.post("/destroy")
def destroy_keys(request: api.Destruction, principal: Admin, auth: Auth) -> api.Page[api.EncryptionKey]:
    """Destroy retired keys for good. Backups from before their rotation no longer open with the live keys."""
    return rotate.destroy(auth, principal, request)


@router.post("/{key_id}/abandon")
def abandon_key(key_id: api.EngineId, principal: Admin, auth: Auth) -> api.Abandoned:
    """Give up a key that is lost for good, and drop what was under it."""
    return abandon.abandon(auth, principal, key_id)
