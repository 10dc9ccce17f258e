from typing import Annotated

from fastapi import Query

from veilface import api
from veilface.runtime.web.app import create_router
from veilface_auth.credentials import issued
from veilface_auth.transport.dependencies import Auth, Desk, EngineReader, Manager, Repeatable
from veilface_auth.workflows import issue

router = create_router(prefix="/v1", tags=["keys"])


@router.post("/keys", status_code=201)
def create_key(request: api.KeyRequest, principal: Manager, auth: Auth, call: Repeatable) -> api.NewKey:
    """The key is shown once, and stored only as a hash."""
    return auth.once(principal, call.attempt(api.NewKey, "key", request), lambda act: issue.key(act, request))


@router.get("/keys")
def list_keys(principal: Desk, auth: Auth, window: Annotated[issued.KeyWindow, Query()]) -> api.Page[api.Key]:
    with auth.database.read() as connection:
        return issued.page(connection, auth.records, principal, window)


@router.get("/keys/{key_id}")
def read_key(key_id: str, principal: Desk, auth: Auth) -> api.Key:
    """Any that the audit log names as an actor: a key, a token, an invitation or a camera."""
    with auth.database.read() as connection:
        return issued.read(connection, auth.records, principal, key_id)


@router.get("/whoami")
def read_own_key(principal: EngineReader) -> api.Holder:
    scopes, engines = sorted(principal.scopes), sorted(principal.engines)
    return api.Holder(id=principal.key_id, scopes=scopes, engines=engines, door=principal.door)


@router.delete("/keys/{key_id}")
def revoke_key(key_id: str, principal: Desk, auth: Auth) -> api.Key:
    """The key, token or invitation fails from its next request."""
    with auth.acting(principal) as act:
        return issued.revoke(act, key_id)


@router.post("/people/{person_id}/tokens", status_code=201)
def create_token(
    person_id: str, principal: Desk, auth: Auth, call: Repeatable, request: api.TokenRequest | None = None
) -> api.NewKey:
    """A token with which a person sees, exports, opts in, withdraws and erases, under `/v1/people/me`."""
    attempt = call.attempt(api.NewKey, f"token {person_id}", asked := request or api.TokenRequest())
    return auth.once(principal, attempt, lambda act: issue.token(act, person_id, asked))


@router.post("/invitations", status_code=201)
def create_invitation(request: api.InvitationRequest, principal: Desk, auth: Auth, call: Repeatable) -> api.NewKey:
    """A key that is good for one `POST /v1/people`, whose reply has the new person's token."""
    attempt = call.attempt(api.NewKey, "invitation", request)
    return auth.once(principal, attempt, lambda act: issue.invitation(act, request))
