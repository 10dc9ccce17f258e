from typing import Annotated

from fastapi import Query

from veilface import api
from veilface.api.audit import Entry, Witnessed
from veilface.runtime.web.app import create_router
from veilface_auth.audit import chain
from veilface_auth.queries import history
from veilface_auth.transport.dependencies import Admin, Auth, Manager

router = create_router(prefix="/v1/audit", tags=["audit"])


@router.get("")
def list_entries(principal: Manager, auth: Auth, wanted: Annotated[chain.Filter, Query()]) -> api.Page[Entry]:
    """A manager gets those of their own engines and keys, under pseudonyms and with no hashes."""
    with auth.database.read() as connection:
        return history.page(connection, principal, wanted)


@router.get("/head")
def read_head(_: Admin, auth: Auth) -> Witnessed:
    """The last entry that keyvault saw, from outside the database. The log must contain it."""
    return auth.witness.seen()
