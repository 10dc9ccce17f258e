from typing import Annotated

from fastapi import APIRouter, Query

from veilface import api
from veilface.api.audit import Entry
from veilface_auth.audit import chain
from veilface_auth.queries import people, visibility
from veilface_auth.queries.people import PeopleWindow
from veilface_auth.storage.paging import Timeline
from veilface_auth.transport.dependencies import Auth, Exporter, PeopleLister, PersonReader

router = APIRouter(prefix="/v1/people", tags=["people"])


class History(Timeline):
    action: api.Text | None = None


@router.get("")
def list_people(principal: PeopleLister, auth: Auth, window: Annotated[PeopleWindow, Query()]) -> api.Page[api.Person]:
    with auth.database.read() as connection:
        return people.page(connection, auth.records, principal, window)


@router.get("/{person_id}")
def read_person(person_id: str, principal: PersonReader, auth: Auth) -> api.Person:
    """A person's own token may say `me`, here and in every route below."""
    with auth.database.read() as connection:
        return people.read(connection, auth.records, principal, person_id)


@router.get("/{person_id}/history")
def read_history(
    person_id: str, principal: Exporter, auth: Auth, window: Annotated[History, Query()]
) -> api.Page[Entry]:
    """Where the person was recognised, what they agreed to, and who read their photos."""
    with auth.database.read() as connection:
        person = visibility.find_person(connection, principal, person_id)
        return chain.page(connection, chain.Filter(**window.model_dump(), person_id=person.id))
