"""The routes that seal and open a caller's own images. They take the `photos` scope."""

from fastapi import APIRouter, Request, Response
from fastapi.concurrency import run_in_threadpool

from veilface import api
from veilface.errors import Problem
from veilface.sealing.envelope import MAX_ENVELOPE_BYTES
from veilface.sealing.schemes import SchemeName
from veilface_edge.intake.body import read_body
from veilface_edge.intake.submission import MAX_BODY_BYTES, parse_submission, validate
from veilface_edge.openapi import BINARY, binary_body, binary_reply, face_body
from veilface_edge.routes.calls import Reading

router = APIRouter(prefix="/v1", default_response_class=Response)


class SealOptions(api.Request):
    scheme: SchemeName | None = None


@router.post(
    "/images/seal",
    tags=["images"],
    responses=binary_reply(BINARY),
    openapi_extra=face_body(SealOptions, embeddings=False),
)
async def seal_image(request: Request, call: Reading) -> Response:
    """Encrypt an image file, byte for byte. Nothing is stored."""
    await run_in_threadpool(call.authorise, "photos")
    body = await read_body(request, MAX_BODY_BYTES)

    def seal() -> bytes:
        sent = parse_submission(body, request.headers.get("Content-Type", ""), request.query_params.multi_items())
        if not isinstance(sent.face, bytes):
            raise Problem("invalid_request", "Send an `image`, not an embedding.")
        return call.seal_file(sent.face, validate(SealOptions, sent.fields).scheme or "")

    return Response(await request.app.state.admission.run(seal), media_type=BINARY)


@router.post("/images/open", tags=["images"], responses=binary_reply(BINARY), openapi_extra=binary_body())
async def open_image(request: Request, call: Reading) -> Response:
    """The file that `/v1/images/seal` was given. The body is its reply."""
    await run_in_threadpool(call.authorise, "photos")
    envelope = await read_body(request, MAX_ENVELOPE_BYTES)
    return Response(await request.app.state.admission.run(lambda: call.open_file(envelope)), media_type=BINARY)
