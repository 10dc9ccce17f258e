"""The routes that carry a face."""

from collections.abc import Callable
from functools import partial

from fastapi import APIRouter, Request, Response
from fastapi.concurrency import run_in_threadpool
from pydantic import BaseModel, Field

from veilface import api
from veilface_edge import kept
from veilface_edge.intake.batch import MAX_BATCH_BYTES, Batch
from veilface_edge.intake.body import read_body
from veilface_edge.intake.submission import MAX_BODY_BYTES, Submission, parse_submission, validate
from veilface_edge.openapi import face_body, json_body
from veilface_edge.pipeline import Call
from veilface_edge.routes.calls import Reading, Writing, reply

router = APIRouter(prefix="/v1")


class Attempt(api.Request):
    limit_tries: bool = Field(False, description="For a kiosk: a face that keeps failing has to wait for its next try.")


class Claim(Attempt):
    person_id: str = Field(min_length=1, max_length=64)


@router.post(
    "/people", status_code=201, response_model=api.NewPerson, tags=["people"], openapi_extra=face_body(api.Registration)
)
async def register(request: Request, call: Writing) -> Response:
    """Register a person from one photo, and opt them in to `engines`. They are searchable at once."""
    await run_in_threadpool(call.authorise, "register")
    return await _answer(request, call, 201, lambda s: call.register(s, validate(api.Registration, s.fields)))


@router.post(
    "/people/{person_id}/photos",
    status_code=201,
    response_model=api.NewPhoto,
    tags=["people"],
    openapi_extra=face_body(api.FurtherPhoto),
)
async def add_photo(person_id: str, request: Request, call: Writing) -> Response:
    """Add a template of the same person to each engine that they have opted in to."""
    await run_in_threadpool(call.authorise, "add_photo", person_id=person_id)
    compare = partial(kept.compare, call)
    return await _answer(request, call, 201, lambda s: call.add_photo(s, validate(api.FurtherPhoto, s.fields), compare))


@router.post(
    "/engines/{engine_id}/identify",
    response_model=api.Decision,
    tags=["decisions"],
    openapi_extra=face_body(Attempt, frames=True),
)
async def identify(engine_id: str, request: Request, call: Reading) -> Response:
    """Who is this? Searches the engine's gallery with the most prominent face, of one frame or several."""
    await run_in_threadpool(call.authorise, "identify", [engine_id])
    return await _answer(
        request, call, 200, lambda s: call.decide(s, **dict(validate(Attempt, s.fields))), api.MAX_FRAMES
    )


@router.post(
    "/engines/{engine_id}/verify",
    response_model=api.Decision,
    tags=["decisions"],
    openapi_extra=face_body(Claim, frames=True),
)
async def verify(engine_id: str, request: Request, call: Reading) -> Response:
    """Is this the person with `person_id`?"""
    await run_in_threadpool(call.authorise, "verify", [engine_id])
    return await _answer(
        request, call, 200, lambda s: call.decide(s, **dict(validate(Claim, s.fields))), api.MAX_FRAMES
    )


@router.post(
    "/engines/{engine_id}/import", response_model=api.ImportResult, tags=["people"], openapi_extra=json_body(Batch)
)
async def import_people(engine_id: str, request: Request, call: Writing) -> Response:
    """Register many people from embeddings, in one transaction. A known or erased `external_id` is skipped."""
    await run_in_threadpool(call.authorise, "enroll", [engine_id])
    body = await read_body(request, MAX_BATCH_BYTES)
    return await reply(request, call, 200, lambda: call.import_batch(body))


async def _answer(
    request: Request, call: Call, status: int, work: Callable[[Submission], BaseModel], most_frames: int = 1
) -> Response:
    with call.stopwatch.stage("upload"):
        body = await read_body(request, MAX_BODY_BYTES)
    content_type, query = request.headers.get("Content-Type", ""), request.query_params.multi_items()
    return await reply(request, call, status, lambda: work(parse_submission(body, content_type, query, most_frames)))
