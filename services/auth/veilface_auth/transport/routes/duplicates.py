from typing import Annotated

from fastapi import Query

from veilface import api
from veilface.runtime.web.app import create_router
from veilface_auth.engines import directory
from veilface_auth.people import duplicates
from veilface_auth.transport.dependencies import Auth, Manager

router = create_router(prefix="/v1/engines/{engine_id}/duplicates", tags=["duplicates"])


@router.get("")
def list_duplicates(
    engine_id: str, principal: Manager, auth: Auth, window: Annotated[duplicates.DuplicateWindow, Query()]
) -> api.Page[api.Duplicate]:
    """Pairs of people whom the engine takes for each other, as enrolments and scans have found them."""
    with auth.database.read() as connection:
        return duplicates.page(connection, principal, directory.find(connection, engine_id).hosted().id, window)


@router.delete("/{pair_id}", status_code=204)
def dismiss_duplicate(engine_id: str, pair_id: str, principal: Manager, auth: Auth) -> None:
    """Say that they are two people, such as twins. No later scan lists them again."""
    with auth.acting(principal) as act:
        duplicates.dismiss(act, directory.find(act.connection, engine_id).id, pair_id)
