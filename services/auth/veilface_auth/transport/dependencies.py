"""What a route declares that it needs. A deed is a type, so that a route cannot forget to check it."""

from dataclasses import dataclass
from functools import partial
from typing import Annotated, TypeVar

from fastapi import Depends, Query, Request
from pydantic import BaseModel

from veilface.errors import Problem
from veilface.runtime.web.app import BODY_FAULT_HEADER, BearerKey, IdempotencyKey
from veilface_auth.model.principal import Principal
from veilface_auth.storage.paging import Timeline, Window
from veilface_auth.storage.replies import Idempotent
from veilface_auth.transport import access
from veilface_auth.workflows.parts import Parts

R = TypeVar("R", bound=BaseModel)


async def _parts(request: Request) -> Parts:
    parts: Parts = request.app.state.parts
    return parts


Auth = Annotated[Parts, Depends(_parts)]
Paged = Annotated[Window, Query()]
Timed = Annotated[Timeline, Query()]


def _doing(deed: str, key: BearerKey, parts: Auth, request: Request) -> Principal:
    """In the engine that the path names, or the query, if either does."""
    principal = access.authenticate(parts, key)
    if fault := request.headers.get(BODY_FAULT_HEADER):
        raise Problem("invalid_request", fault)
    # To pass over a field that came in the URL would give the default, which may be more than was asked for.
    if request.method != "GET" and request.url.query:
        raise Problem("invalid_request", "This route takes nothing in the URL's query. Put its fields in a JSON body.")
    named = request.path_params.get("engine_id")
    access.authorise(principal, deed, [named] if named else request.query_params.getlist("engine"))
    if any("\0" in part for part in request.path_params.values()):  # PostgreSQL cannot even be asked for it.
        raise Problem("not_found", "Nothing has that id.")
    return principal


Admin = Annotated[Principal, Depends(partial(_doing, "admin"))]
Manager = Annotated[Principal, Depends(partial(_doing, "manage"))]
Desk = Annotated[Principal, Depends(partial(_doing, "desk"))]
Vendor = Annotated[Principal, Depends(partial(_doing, "link"))]
Challenger = Annotated[Principal, Depends(partial(_doing, "challenge"))]
Eraser = Annotated[Principal, Depends(partial(_doing, "erase"))]
PhotoRemover = Annotated[Principal, Depends(partial(_doing, "remove_photo"))]
Corrector = Annotated[Principal, Depends(partial(_doing, "correct"))]
HistoryReader = Annotated[Principal, Depends(partial(_doing, "read_history"))]
PeopleLister = Annotated[Principal, Depends(partial(_doing, "list_people"))]
PersonReader = Annotated[Principal, Depends(partial(_doing, "read_person"))]
EngineReader = Annotated[Principal, Depends(partial(_doing, "read_engines"))]
OfferReader = Annotated[Principal, Depends(partial(_doing, "read_offers"))]
Anyone = Annotated[Principal, Depends(partial(_doing, "read_signing_keys"))]


@dataclass
class _Repeatable:
    key: BearerKey
    idempotency_key: IdempotencyKey = None

    def attempt(self, reply_type: type[R], route: str, request: BaseModel) -> Idempotent[R]:
        return Idempotent(reply_type, self.key, self.idempotency_key, (route + request.model_dump_json()).encode())


Repeatable = Annotated[_Repeatable, Depends()]
