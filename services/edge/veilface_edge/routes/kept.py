"""The routes that open a kept photo. Each opening is audited."""

from typing import TypeVar

from fastapi import APIRouter, Request, Response
from fastapi.concurrency import run_in_threadpool
from pydantic import BaseModel

from veilface import api
from veilface_edge import kept
from veilface_edge.intake.body import parse_json, read_body
from veilface_edge.intake.submission import validate
from veilface_edge.openapi import BINARY, binary_reply, json_body
from veilface_edge.routes.calls import Reading, reply

M = TypeVar("M", bound=BaseModel)

router = APIRouter(prefix="/v1")

_MAX_BODY_BYTES = 64 << 10
_PHOTO = "/people/{person_id}/photos/{photo_id}"


@router.get(_PHOTO, tags=["people"], response_class=Response, responses=binary_reply("image/jpeg"))
async def read_photo(person_id: str, photo_id: str, request: Request, call: Reading) -> Response:
    """The photo as it was kept: upright, and without metadata."""
    photo = await request.app.state.admission.run(lambda: kept.read(call, person_id, photo_id))
    return Response(photo, media_type="image/jpeg")


@router.get(_PHOTO + "/review", response_model=api.PhotoReview, tags=["people"])
async def review_photo(person_id: str, photo_id: str, request: Request, call: Reading) -> Response:
    """Whether this kept photo would be enrolled today. The photo does not leave the server."""
    return await reply(request, call, 200, lambda: kept.review(call, person_id, photo_id))


@router.get(
    "/engines/{engine_id}" + _PHOTO, tags=["linked engines"], response_class=Response, responses=binary_reply(BINARY)
)
async def collect_photo(engine_id: str, person_id: str, photo_id: str, request: Request, call: Reading) -> Response:
    """For a linked engine's vendor: the photo, sealed to the vendor's own public key."""
    sealed = await request.app.state.admission.run(lambda: kept.read(call, person_id, photo_id, "collect", engine_id))
    return Response(sealed, media_type=BINARY)


@router.get("/people/{person_id}/export", response_model=api.Export, tags=["people"])
async def export_person(person_id: str, request: Request, call: Reading) -> Response:
    """Everything that is held about a person, with their photos."""
    return await reply(request, call, 200, lambda: kept.export(call, person_id))


@router.put(
    "/people/{person_id}/consents/{engine_id}",
    response_model=api.NewConsent,
    tags=["consent"],
    openapi_extra=json_body(api.Terms, required=False),
)
async def opt_in(person_id: str, engine_id: str, request: Request, call: Reading) -> Response:
    """Opt in with no new photo, or renew a consent. It takes the person's own token, or an admin's key."""
    await run_in_threadpool(call.authorise, "opt_in")
    terms = await _document(request, api.Terms)
    return await reply(request, call, 200, lambda: kept.opt_in(call, person_id, engine_id, terms))


@router.post(
    "/engines/{engine_id}/move", response_model=api.Move, tags=["engines"], openapi_extra=json_body(api.MoveRequest)
)
async def move_engine(engine_id: str, request: Request, call: Reading) -> Response:
    """One step of moving the engine to another model, from the kept photos. Send it again until it is `done`."""
    await run_in_threadpool(call.authorise, "admin")
    asked = await _document(request, api.MoveRequest)
    return await reply(request, call, 200, lambda: kept.move(call, engine_id, asked))


async def _document(request: Request, schema: type[M]) -> M:
    return validate(schema, parse_json(await read_body(request, _MAX_BODY_BYTES) or b"{}", "The body"))
