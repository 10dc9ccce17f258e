"""What a route declares that it needs. A scope is a type, so that a route cannot forget to check it."""

from collections.abc import Awaitable, Callable
from typing import Annotated

from fastapi import Depends, Request

from veilface.api import Scope
from veilface.errors import Problem
from veilface.runtime.web.app import BODY_FAULT_HEADER, BearerKey
from veilface_auth.keys.principal import Principal, authenticate
from veilface_auth.parts import Parts
from veilface_auth.storage.database import Database


async def _parts(request: Request) -> Parts:
    parts: Parts = request.app.state.parts
    return parts


Auth = Annotated[Parts, Depends(_parts)]


async def _database(parts: Auth) -> Database:
    return parts.database


Store = Annotated[Database, Depends(_database)]


def _caller(key: BearerKey, parts: Auth, request: Request) -> Principal:
    with parts.database.read() as connection:
        principal = authenticate(connection, key)
    parts.limits.count_request(principal)
    if fault := request.headers.get(BODY_FAULT_HEADER):
        raise Problem("invalid_request", fault)
    # To pass over a field that came in the URL would give the default, which may be more than was asked for.
    if request.method != "GET" and request.url.query:
        raise Problem("invalid_request", "This route takes nothing in the URL's query. Put its fields in a JSON body.")
    return principal


Anyone = Annotated[Principal, Depends(_caller)]


def _holding(*scopes: Scope, or_person: bool = False) -> Callable[[Principal], Awaitable[Principal]]:
    """Any one of the scopes will do."""

    async def caller(principal: Anyone) -> Principal:
        if not (or_person and principal.is_person):
            principal.require(next(filter(principal.has, scopes), scopes[0] if scopes else None))
        return principal

    return caller


AnyKey = Annotated[Principal, Depends(_holding())]
Admin = Annotated[Principal, Depends(_holding("admin"))]
Vendor = Annotated[Principal, Depends(_holding("link"))]
Lister = Annotated[Principal, Depends(_holding("enroll", "link"))]
ReaderOrPerson = Annotated[Principal, Depends(_holding("enroll", "link", or_person=True))]
EnrollerOrPerson = Annotated[Principal, Depends(_holding("enroll", or_person=True))]
AdminOrPerson = Annotated[Principal, Depends(_holding("admin", or_person=True))]
