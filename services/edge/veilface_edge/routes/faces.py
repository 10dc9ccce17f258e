"""The routes that carry a face."""

from functools import partial

from fastapi import Response

from veilface import api
from veilface.runtime.web.app import create_router
from veilface_edge.intake.batch import MAX_BATCH_BYTES, Batch
from veilface_edge.openapi import face_body, json_body
from veilface_edge.routes.exchange import Fresh, Replayable
from veilface_edge.workflows import enrolment, kept, probes

router = create_router(prefix="/v1")
_enrolling = partial(router.post, status_code=201, tags=["people"])
_deciding = partial(router.post, response_model=api.Decision, tags=["decisions"])


@_enrolling("/people", response_model=api.NewPerson, openapi_extra=face_body(api.Registration, answers=True))
async def register(exchange: Replayable) -> Response:
    """Register a person from one photo, and opt them in to `engines`. They are searchable at once."""
    await exchange.authorise("register")
    return await exchange.answer_face(api.Registration, enrolment.register, 201, answers=True)


@_enrolling("/people/{person_id}/photos", response_model=api.NewPhoto, openapi_extra=face_body(api.FurtherPhoto))
async def add_photo(person_id: str, exchange: Replayable) -> Response:
    """Add a template of the same person to each engine that they have opted in to."""
    await exchange.authorise("add_photo", person_id=person_id)
    return await exchange.answer_face(api.FurtherPhoto, enrolment.add_photo, 201)


@_enrolling("/sign-in", response_model=api.NewKey, openapi_extra=face_body(api.Request, embeddings=False))
async def sign_in(exchange: Fresh) -> Response:
    """With a used invitation as the key, and a photo of the person who used it: a new token for them."""
    await exchange.authorise("sign_in")
    return await exchange.answer_face(api.Request, kept.sign_in, 201)


@_deciding("/engines/{engine_id}/identify", openapi_extra=face_body(probes.Attempt, frames=True, answers=True))
async def identify(engine_id: str, exchange: Fresh) -> Response:
    """Who is this? Searches the engine's gallery with the most prominent face, of one frame or several."""
    await exchange.authorise("identify", [engine_id])
    return await exchange.answer_face(probes.Attempt, probes.attempt, most_frames=api.MAX_FRAMES, answers=True)


@_deciding("/engines/{engine_id}/verify", openapi_extra=face_body(probes.Claim, frames=True, answers=True))
async def verify(engine_id: str, exchange: Fresh) -> Response:
    """Is this the person with `person_id`, or with `external_id`?"""
    await exchange.authorise("verify", [engine_id])
    return await exchange.answer_face(probes.Claim, probes.attempt, most_frames=api.MAX_FRAMES, answers=True)


@_deciding("/doors/{door_id}/identify", openapi_extra=face_body(probes.Attempt, frames=True, answers=True))
async def identify_at_door(door_id: str, exchange: Fresh) -> Response:
    """Identify in the door's engine, apply the door's rules, and open it if `access` is `granted`."""
    await exchange.authorise("identify", door_id=door_id)
    return await exchange.answer_face(probes.Attempt, probes.attempt, most_frames=api.MAX_FRAMES, answers=True)


@_deciding("/doors/{door_id}/verify", openapi_extra=face_body(probes.Claim, frames=True, answers=True))
async def verify_at_door(door_id: str, exchange: Fresh) -> Response:
    """The same for a door with a card reader, which says who it should be."""
    await exchange.authorise("verify", door_id=door_id)
    return await exchange.answer_face(probes.Claim, probes.attempt, most_frames=api.MAX_FRAMES, answers=True)


@router.post(
    "/engines/{engine_id}/import", tags=["people"], response_model=api.ImportResult, openapi_extra=json_body(Batch)
)
async def import_people(engine_id: str, exchange: Replayable) -> Response:
    """Register many people from embeddings, in one transaction. A known or erased `external_id` is skipped."""
    exchange.call.caller.sent_embedding = True
    await exchange.authorise("import", [engine_id])
    body = await exchange.body(MAX_BATCH_BYTES)
    return await exchange.answer(lambda call: enrolment.import_people(call, body))
