from typing import Annotated

from fastapi import APIRouter, Query

from veilface import api
from veilface_auth.dependencies import Enroller, Store
from veilface_auth.people import service
from veilface_auth.storage.paging import Window

router = APIRouter(prefix="/v1/people", tags=["people"])


class PeopleWindow(Window):
    external_id: api.Text | None = None


@router.get("")
def list_people(principal: Enroller, database: Store, window: Annotated[PeopleWindow, Query()]) -> api.Page[api.Person]:
    with database.read() as connection:
        return service.page(connection, principal, window.external_id, window)


@router.get("/{person_id}")
def read_person(person_id: str, principal: Enroller, database: Store) -> api.Person:
    with database.read() as connection:
        return service.describe(connection, principal, [service.find_person(connection, principal, person_id)])[0]
