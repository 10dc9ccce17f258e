from typing import Annotated

from fastapi import APIRouter, Query

from veilface import api
from veilface.api.audit import Entry
from veilface_auth.audit import log as audit
from veilface_auth.dependencies import AdminOrPerson, Auth, Lister, ReaderOrPerson, Store
from veilface_auth.people import service
from veilface_auth.storage.paging import Timeline

router = APIRouter(prefix="/v1/people", tags=["people"])


class History(Timeline):
    action: api.Text | None = None


@router.get("")
def list_people(
    principal: Lister, auth: Auth, window: Annotated[service.PeopleWindow, Query()]
) -> api.Page[api.Person]:
    with auth.database.read() as connection:
        return service.page(connection, auth.records, principal, window)


@router.get("/{person_id}")
def read_person(person_id: str, principal: ReaderOrPerson, auth: Auth) -> api.Person:
    """A person's own token may say `me`, here and in every route below."""
    with auth.database.read() as connection:
        return service.describe(
            connection, auth.records, principal, [service.find_person(connection, principal, person_id)]
        )[0]


@router.get("/{person_id}/history")
def read_history(
    person_id: str, principal: AdminOrPerson, database: Store, window: Annotated[History, Query()]
) -> api.Page[Entry]:
    """Where the person was recognised, what they agreed to, and who read their photos."""
    with database.read() as connection:
        person = service.find_person(connection, principal, person_id)
        return audit.page(connection, audit.Filter(**window.model_dump(), person_id=person.id))
