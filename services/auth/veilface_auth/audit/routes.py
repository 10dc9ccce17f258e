from typing import Annotated

from fastapi import APIRouter, Query

from veilface import api
from veilface.api.audit import Entry, Witnessed
from veilface_auth.audit import log
from veilface_auth.dependencies import Admin, Auth, Store

router = APIRouter(prefix="/v1/audit", tags=["audit"])


@router.get("")
def list_entries(_: Admin, database: Store, wanted: Annotated[log.Filter, Query()]) -> api.Page[Entry]:
    with database.read() as connection:
        return log.page(connection, wanted)


@router.get("/head")
def read_head(_: Admin, auth: Auth) -> Witnessed:
    """The last entry that keyvault saw, from outside the database. The log must contain it."""
    return auth.witness.seen()
