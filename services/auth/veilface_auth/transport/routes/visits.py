from typing import Annotated

from fastapi import Query

from veilface import api
from veilface.runtime.web.app import create_router
from veilface_auth.queries import visits
from veilface_auth.transport.dependencies import Auth, Desk

router = create_router(prefix="/v1/visits", tags=["front desk"])


@router.get("")
def list_visits(principal: Desk, auth: Auth, wanted: Annotated[visits.Between, Query()]) -> api.Page[api.Visit]:
    """Who came through a door, or was matched by an engine, between two times. The oldest come first."""
    with auth.database.read() as connection:
        return visits.page(connection, auth.records, principal, wanted)


@router.get("/month")
def count_visits(principal: Desk, auth: Auth, wanted: Annotated[visits.Month, Query()]) -> api.MonthVisits:
    """A month's visits, by person and by day."""
    with auth.database.read() as connection:
        return visits.month(connection, auth.records, principal, wanted)
