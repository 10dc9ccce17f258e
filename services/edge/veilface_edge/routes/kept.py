"""The routes that open a kept photo. Each opening is audited."""

from fastapi import Response

from veilface import api
from veilface.runtime.web.app import create_router
from veilface_edge.export import page
from veilface_edge.openapi import BINARY, binary_reply, json_body
from veilface_edge.routes.exchange import Fresh
from veilface_edge.workflows import kept

router = create_router(prefix="/v1")

_PHOTO = "/people/{person_id}/photos/{photo_id}"


@router.get(_PHOTO, tags=["people"], response_class=Response, responses=binary_reply("image/jpeg"))
async def read_photo(person_id: str, photo_id: str, exchange: Fresh) -> Response:
    """The photo as it was kept: upright, and without metadata."""
    return await exchange.answer_with_file(lambda call: kept.read(call, person_id, photo_id, "read"), "image/jpeg")


@router.get(_PHOTO + "/review", response_model=api.PhotoReview, tags=["people"])
async def review_photo(person_id: str, photo_id: str, exchange: Fresh) -> Response:
    """Whether this kept photo would be enrolled today. The photo does not leave the server."""
    return await exchange.answer(lambda call: kept.review(call, person_id, photo_id))


@router.get(
    "/engines/{engine_id}" + _PHOTO, tags=["linked engines"], response_class=Response, responses=binary_reply(BINARY)
)
async def collect_photo(engine_id: str, person_id: str, photo_id: str, exchange: Fresh) -> Response:
    """For a linked engine's vendor: the photo, sealed to the vendor's own public key."""
    return await exchange.answer_with_file(lambda call: kept.read(call, person_id, photo_id, "collect", engine_id))


@router.get("/people/{person_id}/export", response_model=api.Export, tags=["people"])
async def export_person(person_id: str, exchange: Fresh) -> Response:
    """Everything that is held about a person, with their photos."""
    return await exchange.answer_with_file(lambda call: kept.export(call, person_id).as_json(), "application/json")


@router.get(
    "/people/{person_id}/export/page", tags=["people"], response_class=Response, responses=binary_reply("text/html")
)
async def export_page(person_id: str, exchange: Fresh, timezone: api.Text | None = None) -> Response:
    """The same for a reader: one file with no script, which fetches nothing. Times are their doors', or else UTC."""
    reply = await exchange.answer_with_file(
        lambda call: page.write(kept.export(call, person_id, timezone or "")), "text/html"
    )
    reply.headers["Content-Disposition"] = 'attachment; filename="veilface-export.html"'
    reply.headers["Content-Security-Policy"] = f"{page.POLICY}; sandbox"
    return reply


@router.get("/people/{person_id}/admission", response_model=api.Admission, tags=["front desk"])
async def explain_admission(
    person_id: str, exchange: Fresh, door: api.EngineId | None = None, engine: api.EngineId | None = None
) -> Response:
    """Why this person is not let in now, at a `door` or an `engine`, and what to do about it."""
    return await exchange.answer(lambda call: kept.explain(call, person_id, engine or "", door or ""))


@router.put(
    "/people/{person_id}/consents/{engine_id}",
    response_model=api.NewConsent,
    tags=["consent"],
    openapi_extra=json_body(api.OptIn, required=False),
)
async def opt_in(person_id: str, engine_id: str, exchange: Fresh) -> Response:
    """Opt in with no new photo, or renew a consent. It takes the person's own token, or an admin's key."""
    await exchange.authorise("opt_in")
    terms = await exchange.json(api.OptIn)
    return await exchange.answer(lambda call: kept.opt_in(call, person_id, engine_id, terms))


@router.post(
    "/engines/{engine_id}/move", response_model=api.Move, tags=["engines"], openapi_extra=json_body(api.MoveRequest)
)
async def move_engine(engine_id: str, exchange: Fresh) -> Response:
    """One step of moving the engine to another model, from the kept photos. Send it again until it is `done`."""
    await exchange.authorise("manage", [engine_id])
    asked = await exchange.json(api.MoveRequest)
    return await exchange.answer(lambda call: kept.move(call, engine_id, asked))
