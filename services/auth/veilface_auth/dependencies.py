"""What a route declares that it needs. A scope is a type, so that a route cannot forget to check it."""

from collections.abc import Callable
from typing import Annotated

from fastapi import Depends, Request

from veilface.api import Scope
from veilface.web.app import BearerKey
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


def _holding(scope: Scope | None) -> Callable[[str, Database], Principal]:
    def caller(key: BearerKey, database: Store) -> Principal:
        with database.read() as connection:
            principal = authenticate(connection, key)
        principal.require(scope)
        return principal

    return caller


AnyKey = Annotated[Principal, Depends(_holding(None))]
Enroller = Annotated[Principal, Depends(_holding("enroll"))]
Admin = Annotated[Principal, Depends(_holding("admin"))]
