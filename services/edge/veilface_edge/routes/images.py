"""The routes that seal and open a caller's own images. They take the `photos` scope."""

from fastapi import APIRouter, Response

from veilface import api
from veilface.errors import Problem
from veilface.sealing import contexts
from veilface.sealing.envelope import MAX_ENVELOPE_BYTES, Image
from veilface.sealing.schemes import SchemeName
from veilface_edge.call import Call
from veilface_edge.intake.body import validate
from veilface_edge.intake.submission import MAX_BODY_BYTES
from veilface_edge.openapi import BINARY, binary_body, binary_reply, face_body
from veilface_edge.routes.exchange import Fresh

router = APIRouter(prefix="/v1", default_response_class=Response)


class SealOptions(api.Request):
    scheme: SchemeName | None = None


@router.post(
    "/images/seal",
    tags=["images"],
    responses=binary_reply(BINARY),
    openapi_extra=face_body(SealOptions, embeddings=False),
)
async def seal_image(exchange: Fresh) -> Response:
    """Encrypt an image file, byte for byte. Nothing is stored."""
    await exchange.authorise("photos")
    body = await exchange.body(MAX_BODY_BYTES)

    def seal(call: Call) -> bytes:
        sent = exchange.submission(body)
        if not isinstance(sent.face, bytes):
            raise Problem("invalid_request", "Send an `image`, not an embedding.")
        scheme = validate(SealOptions, sent.fields).scheme or ""
        call.parts.vectoriser.check_image(sent.face)
        call.note_file_use("file.sealed")
        return call.parts.sealer.seal(Image.from_file(sent.face), contexts.FILE, scheme, for_files=True)

    return await exchange.answer_with_file(seal)


@router.post("/images/open", tags=["images"], responses=binary_reply(BINARY), openapi_extra=binary_body())
async def open_image(exchange: Fresh) -> Response:
    """The file that `/v1/images/seal` was given. The body is its reply."""
    await exchange.authorise("photos")
    envelope = await exchange.body(MAX_ENVELOPE_BYTES)

    def unseal(call: Call) -> bytes:
        call.note_file_use("file.opened")
        return call.parts.sealer.open(envelope, contexts.FILE).data

    return await exchange.answer_with_file(unseal)
