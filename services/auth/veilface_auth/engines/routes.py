from fastapi import APIRouter

from veilface import api
from veilface.runtime.web.app import BearerKey, IdempotencyKey
from veilface_auth.dependencies import Admin, AnyKey, Auth, Store
from veilface_auth.engines import management, moves, service
from veilface_auth.storage.paging import Paged
from veilface_auth.storage.replies import Attempt

router = APIRouter(prefix="/v1/engines", tags=["engines"])


@router.post("", status_code=201)
def create_engine(
    request: api.EngineRequest, principal: Admin, auth: Auth, key: BearerKey, idempotency_key: IdempotencyKey = None
) -> api.Engine:
    """Make a gallery with a key pair of its own, or, with `link`, an engine whose vendor matches by itself."""
    attempt = Attempt(api.Engine, key, idempotency_key, b"engine" + request.model_dump_json().encode())
    return management.create(auth, principal, request, attempt)


@router.get("")
def list_engines(principal: AnyKey, database: Store, window: Paged) -> api.Page[api.Engine]:
    """The engines that this key may use."""
    with database.read() as connection:
        return service.page(connection, principal, window)


@router.get("/{engine_id}")
def read_engine(engine_id: str, principal: AnyKey, database: Store) -> api.Engine:
    principal.require(None, [engine_id])
    with database.read() as connection:
        return service.describe(connection, service.find_engine(connection, engine_id))


@router.patch("/{engine_id}")
def change_engine(engine_id: str, request: api.EngineChange, principal: Admin, auth: Auth) -> api.Engine:
    with auth.database.write() as connection:
        return management.change(connection, auth.models, principal, engine_id, request)


@router.post("/{engine_id}/recluster", status_code=202)
def recluster_engine(engine_id: str, _: Admin, database: Store) -> api.Engine:
    """Cluster the gallery again in the background. It is done when `pending_jobs` is 0."""
    with database.write() as connection:
        return management.recluster(connection, engine_id)


@router.delete("/{engine_id}/move")
def cancel_move(engine_id: str, principal: Admin, database: Store) -> api.Engine:
    """Give up a move to another model. The engine stays as it was."""
    with database.write() as connection:
        return moves.cancel(connection, principal, engine_id)
