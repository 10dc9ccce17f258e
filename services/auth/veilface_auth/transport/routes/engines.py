from veilface import api
from veilface.runtime.web.app import create_router
from veilface_auth.consents import holds
from veilface_auth.queries import engines
from veilface_auth.transport.dependencies import (
    Admin,
    Auth,
    Desk,
    EngineReader,
    Manager,
    OfferReader,
    Paged,
    Repeatable,
)
from veilface_auth.workflows import configure, decide, move
from veilface_auth.workflows import delete_engine as deletion

router = create_router(prefix="/v1")


@router.post("/engines", status_code=201, tags=["engines"])
def create_engine(request: api.EngineRequest, principal: Admin, auth: Auth, call: Repeatable) -> api.Engine:
    """Make a gallery with a key pair of its own, or, with `link`, an engine whose vendor matches by itself."""
    return configure.create(auth, principal, call.attempt(api.Engine, "engine", request), request)


@router.get("/engines", tags=["engines"])
def list_engines(principal: EngineReader, auth: Auth, window: Paged) -> api.Page[api.Engine]:
    """The engines that this key may use."""
    with auth.database.read() as connection:
        return engines.page(connection, principal, window)


@router.get("/engines/{engine_id}", tags=["engines"])
def read_engine(engine_id: str, principal: EngineReader, auth: Auth) -> api.Engine:
    with auth.database.read() as connection:
        return engines.describe(connection, engine_id, with_webhook=principal.has("manage"))


@router.patch("/engines/{engine_id}", tags=["engines"])
def change_engine(engine_id: str, request: api.EngineChange, principal: Manager, auth: Auth) -> api.Engine:
    return configure.change(auth, principal, engine_id, request)


@router.delete("/engines/{engine_id}", tags=["engines"])
def delete_engine(engine_id: str, principal: Manager, auth: Auth) -> api.Receipt:
    """Erase its gallery and consents, with its doors and cameras. Its id can never be used again."""
    return deletion.delete(auth, principal, engine_id)


@router.post("/engines/{engine_id}/recluster", status_code=202, tags=["engines"])
def recluster_engine(engine_id: str, principal: Manager, auth: Auth) -> api.Engine:
    """Cluster the gallery again in the background. It is done when `pending_jobs` is 0."""
    with auth.acting(principal) as act:
        return configure.recluster(act, engine_id)


@router.delete("/engines/{engine_id}/move", tags=["engines"])
def cancel_move(engine_id: str, principal: Manager, auth: Auth) -> api.Engine:
    """Give up a move to another model. The engine stays as it was."""
    with auth.acting(principal) as act:
        return move.cancel(act, engine_id)


@router.delete("/engines/{engine_id}/lockouts/{person_id}", status_code=204, tags=["decisions"])
def end_lockout(engine_id: str, person_id: str, principal: Desk, auth: Auth) -> None:
    """Forget a person's failed verifications."""
    with auth.acting(principal) as act:
        decide.unlock(act, engine_id, person_id)


@router.get("/holds", tags=["consent"])
def list_holds(principal: Manager, auth: Auth, window: Paged) -> api.Page[api.Hold]:
    """Opt-ins of a face that is in the engine already. PUT the consent, with `hold`, to let one in; or DELETE it."""
    with auth.database.read() as connection:
        return holds.page(connection, principal, window)


@router.get("/offers", tags=["consent"])
def list_offers(principal: OfferReader, auth: Auth) -> api.Page[api.Offer]:
    """For a person's token or an invitation: the engines that they may opt in to, each with its notice."""
    with auth.database.read() as connection:
        return engines.offers(connection, principal)
