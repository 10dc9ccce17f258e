from fastapi import APIRouter

from veilface import api
from veilface.web.app import BearerKey, IdempotencyKey
from veilface_auth.dependencies import Admin, Store
from veilface_auth.keys import service
from veilface_auth.storage.paging import Paged
from veilface_auth.storage.replies import Attempt

router = APIRouter(prefix="/v1/keys", tags=["keys"])


@router.post("", status_code=201)
def create_key(
    request: api.KeyRequest, _: Admin, database: Store, key: BearerKey, idempotency_key: IdempotencyKey = None
) -> api.NewKey:
    """The key is shown once, and stored only as a hash."""
    attempt = Attempt(api.NewKey, key, idempotency_key, b"key" + request.model_dump_json().encode())
    return attempt.commit(database, lambda connection: service.create(connection, request))


@router.get("")
def list_keys(_: Admin, database: Store, window: Paged) -> api.Page[api.Key]:
    with database.read() as connection:
        return service.page(connection, window)


@router.delete("/{key_id}")
def revoke_key(key_id: str, _: Admin, database: Store) -> api.Key:
    """The key fails from its next request."""
    with database.write() as connection:
        return service.revoke(connection, key_id)
