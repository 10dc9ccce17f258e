from typing import Annotated

from fastapi import Query

from veilface import api
from veilface.api.audit import Entry
from veilface.runtime.web.app import create_router
from veilface_auth.audit import chain
from veilface_auth.queries import history, names, people, visibility
from veilface_auth.queries.people import PeopleWindow
from veilface_auth.storage.paging import Timeline
from veilface_auth.transport.dependencies import Auth, Corrector, Desk, HistoryReader, PeopleLister, PersonReader
from veilface_auth.workflows import amend

router = create_router(prefix="/v1/people", tags=["people"])


class History(Timeline):
    action: api.Text | None = None


@router.get("")
def list_people(principal: PeopleLister, auth: Auth, window: Annotated[PeopleWindow, Query()]) -> api.Page[api.Person]:
    with auth.database.read() as connection:
        return people.page(connection, auth.records, principal, window)


@router.post("/search")
def search_people(request: api.NameSearch, principal: PeopleLister, auth: Auth) -> api.Found:
    """By part of a name or of an external id. It is a POST so that no name is in a URL."""
    with auth.database.read() as connection:
        return names.search(connection, auth.records, principal, request)


@router.patch("/{person_id}")
def change_person(person_id: str, request: api.PersonChange, principal: Corrector, auth: Auth) -> api.Person:
    with auth.acting(principal) as act:
        return amend.correct(act, person_id, request)


@router.put("/{person_id}/access/{engine_id}", tags=["doors"])
def set_access(person_id: str, engine_id: str, request: api.AccessChange, principal: Desk, auth: Auth) -> api.Access:
    """Outside it the person is `denied`. Nothing is erased, and their consent stays as it is."""
    with auth.acting(principal) as act:
        return amend.set_access(act, person_id, engine_id, request)


@router.get("/{person_id}")
def read_person(person_id: str, principal: PersonReader, auth: Auth) -> api.Person:
    """A person's own token may say `me`, here and in every route below."""
    with auth.database.read() as connection:
        return people.read(connection, auth.records, principal, person_id)


@router.get("/{person_id}/history")
def read_history(
    person_id: str, principal: HistoryReader, auth: Auth, window: Annotated[History, Query()]
) -> api.Page[Entry]:
    """Where the person was recognised, what they agreed to, and who read their photos."""
    with auth.database.read() as connection:
        person = visibility.find_person(connection, principal, person_id)
        return history.page(connection, principal, chain.Filter(**window.model_dump(), person_id=person.id))
