from typing import Annotated

from fastapi import Query

from veilface import api
from veilface.runtime.web.app import create_router
from veilface_auth.engines import directory
from veilface_auth.queries import roll
from veilface_auth.queries.roll import RollWindow
from veilface_auth.transport.dependencies import Auth, Manager
from veilface_auth.workflows import sync

router = create_router(prefix="/v1/engines/{engine_id}", tags=["people"])


@router.get("/roll")
def read_roll(
    engine_id: str, principal: Manager, auth: Auth, window: Annotated[RollWindow, Query()]
) -> api.Page[api.RollEntry]:
    """The engine's people, or its open invitations, to compare with a staff list."""
    with auth.database.read() as connection:
        return roll.page(connection, auth.records, principal, directory.find(connection, engine_id).id, window)


@router.post("/sync")
def sync_rows(engine_id: str, request: api.SyncRequest, principal: Manager, auth: Auth) -> api.SyncResult:
    """Invite, update or withdraw those whom these rows name, in one transaction. To send it again changes nothing."""
    return sync.sync(auth, principal, engine_id, request)
