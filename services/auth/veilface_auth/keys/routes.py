from typing import Annotated

from fastapi import APIRouter, Query

from veilface import api
from veilface.runtime.web.app import BearerKey, IdempotencyKey
from veilface_auth.dependencies import Admin, AnyKey, Auth, Store
from veilface_auth.keys import service, tokens
from veilface_auth.storage.replies import Attempt

router = APIRouter(prefix="/v1", tags=["keys"])


@router.post("/keys", status_code=201)
def create_key(
    request: api.KeyRequest, principal: Admin, database: Store, key: BearerKey, idempotency_key: IdempotencyKey = None
) -> api.NewKey:
    """The key is shown once, and stored only as a hash."""
    attempt = Attempt(api.NewKey, key, idempotency_key, b"key" + request.model_dump_json().encode())
    return attempt.commit(database, lambda connection: service.create(connection, principal, request))


@router.get("/keys")
def list_keys(_: Admin, database: Store, window: Annotated[service.KeyWindow, Query()]) -> api.Page[api.Key]:
    with database.read() as connection:
        return service.page(connection, window)


@router.get("/whoami")
def read_own_key(principal: AnyKey) -> api.Holder:
    return api.Holder(id=principal.key_id, scopes=sorted(principal.scopes), engines=sorted(principal.engines))


@router.delete("/keys/{key_id}")
def revoke_key(key_id: str, principal: Admin, database: Store) -> api.Key:
    """The key, token or invitation fails from its next request."""
    with database.write() as connection:
        return service.revoke(connection, principal, key_id)


@router.post("/people/{person_id}/tokens", status_code=201)
def create_token(
    person_id: str,
    principal: Admin,
    database: Store,
    key: BearerKey,
    request: api.TokenRequest | None = None,
    idempotency_key: IdempotencyKey = None,
) -> api.NewKey:
    """A token with which a person sees, exports, opts in, withdraws and erases, under `/v1/people/me`."""
    asked = request or api.TokenRequest()
    attempt = Attempt(api.NewKey, key, idempotency_key, f"token {person_id}{asked.model_dump_json()}".encode())
    return attempt.commit(database, lambda connection: tokens.for_person(connection, principal, person_id, asked))


@router.post("/invitations", status_code=201)
def create_invitation(
    request: api.InvitationRequest, principal: Admin, auth: Auth, key: BearerKey, idempotency_key: IdempotencyKey = None
) -> api.NewKey:
    """A key that is good for one `POST /v1/people`, whose reply has the new person's token."""
    attempt = Attempt(api.NewKey, key, idempotency_key, b"invitation" + request.model_dump_json().encode())
    return attempt.commit(auth.database, lambda connection: tokens.invite(connection, auth.records, principal, request))
