from typing import Annotated

from fastapi import Query

from veilface import api
from veilface.runtime.web.app import create_router
from veilface_auth.doors import directory
from veilface_auth.transport import access
from veilface_auth.transport.dependencies import Auth, Desk, Manager, Repeatable
from veilface_auth.workflows import doors

router = create_router(prefix="/v1/doors", tags=["doors"])


@router.post("", status_code=201)
def create_door(request: api.DoorRequest, principal: Manager, auth: Auth, call: Repeatable) -> api.Door:
    """A place where an engine's people are let in by rules, and the actions that open it."""
    access.authorise(principal, "manage", [request.engine])
    return doors.create(auth, principal, call.attempt(api.Door, "door", request), request)


@router.get("")
def list_doors(principal: Desk, auth: Auth, window: Annotated[directory.DoorWindow, Query()]) -> api.Page[api.Door]:
    with auth.database.read() as connection:
        found = directory.page(connection, principal, window)
    items = [doors.describe(auth.records, principal, door) for door in found.items]
    return api.Page(items=items, next_cursor=found.next_cursor)


@router.get("/{door_id}")
def read_door(door_id: str, principal: Desk, auth: Auth) -> api.Door:
    with auth.database.read() as connection:
        return doors.describe(auth.records, principal, directory.find(connection, principal, door_id))


@router.patch("/{door_id}")
def change_door(door_id: str, request: api.DoorChange, principal: Manager, auth: Auth) -> api.Door:
    return doors.change(auth, principal, door_id, request)


@router.delete("/{door_id}", status_code=204)
def delete_door(door_id: str, principal: Manager, auth: Auth) -> None:
    """Its keys and cameras are revoked."""
    doors.delete(auth, principal, door_id)


@router.post("/{door_id}/open")
def open_door(door_id: str, principal: Manager, auth: Auth) -> api.Opening:
    """Carry out the door's actions with no face, to try them or to let a visitor in. It is audited."""
    return doors.open_by_hand(auth, principal, door_id)
