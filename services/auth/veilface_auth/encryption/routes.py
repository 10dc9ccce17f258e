from fastapi import APIRouter

from veilface import api
from veilface_auth.dependencies import Admin, Auth, Store
from veilface_auth.encryption import losses, service
from veilface_auth.storage.paging import Paged

router = APIRouter(prefix="/v1/encryption-keys", tags=["encryption keys"])


@router.get("")
def list_encryption_keys(_: Admin, database: Store, window: Paged) -> api.Page[api.EncryptionKey]:
    with database.read() as connection:
        return service.page(connection, window)


@router.post("/rotate", status_code=202)
def rotate_key(request: api.Rotation, principal: Admin, auth: Auth) -> api.Page[api.EncryptionKey]:
    """Make a new key, and move the data to it in the background. It is done when no key is `retiring`."""
    return service.rotate(auth, principal, request)


@router.post("/destroy")
def destroy_keys(request: api.Destruction, principal: Admin, auth: Auth) -> api.Page[api.EncryptionKey]:
    """Destroy retired keys for good. Backups from before their rotation no longer open with the live keys."""
    return service.destroy(auth, principal, request)


@router.post("/{key_id}/abandon")
def abandon_key(key_id: api.EngineId, principal: Admin, auth: Auth) -> api.Abandoned:
    """Give up a key that is lost for good, and drop what was under it."""
    return losses.abandon(auth, principal, key_id)
