"""Sealing and opening a caller's own images and videos. Each route takes the `photos` scope, and stores nothing.

For a video, bodies and binary replies are lists of items, each after its length in four bytes, little-endian.
"""

from functools import partial
from typing import Annotated

from fastapi import Path, Query, Response

from veilface import api
from veilface.api import batches
from veilface.errors import Problem
from veilface.runtime.ids import ID
from veilface.runtime.web.app import create_router
from veilface.sealing import contexts
from veilface.sealing.envelope import MAX_ENVELOPE_BYTES, MAX_LATTICE_BYTES, Image
from veilface.sealing.schemes import SchemeName
from veilface_edge.call import Call
from veilface_edge.intake.body import validate
from veilface_edge.intake.submission import MAX_BODY_BYTES
from veilface_edge.openapi import BINARY, BINARY_BODY, binary_reply, face_body
from veilface_edge.routes.exchange import Exchange, Fresh
from veilface_edge.workflows import disclosure

router = create_router(prefix="/v1", default_response_class=Response)
_post_for_file = partial(router.post, responses=binary_reply(BINARY), openapi_extra=BINARY_BODY)

VideoId = Annotated[str, Path(pattern=f"^{ID}$")]
Smallest = Annotated[int, Query(ge=12, le=1000)]

_MAX_FRAMES_BYTES = 32 << 20
_DISCLOSURE = "/videos/{video_id}/disclosures/{person_id}"


class SealOptions(api.Request):
    scheme: SchemeName | None = None


@_post_for_file("/images/seal", tags=["images"], openapi_extra=face_body(SealOptions, embeddings=False))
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


@_post_for_file("/images/open", tags=["images"])
async def open_image(exchange: Fresh) -> Response:
    """The file that `/v1/images/seal` was given. The body is its reply."""
    await exchange.authorise("photos")
    envelope = await exchange.body(MAX_ENVELOPE_BYTES)

    def unseal(call: Call) -> bytes:
        call.note_file_use("file.opened")
        return call.parts.sealer.open(envelope, contexts.FILE).data

    return await exchange.answer_with_file(unseal)


@router.post("/videos/faces", tags=["videos"], response_model=api.FoundFaces, openapi_extra=BINARY_BODY)
async def find_faces(exchange: Fresh, smallest: Smallest = 20) -> Response:
    """Every face in each image, however it is turned or lit, down to `smallest` pixels. No one is identified."""
    await exchange.authorise("photos")
    frames = batches.unpack(await exchange.body(_MAX_FRAMES_BYTES), batches.MAX_FRAMES)

    def find(call: Call) -> api.FoundFaces:
        with call.stopwatch.stage("detect"):
            boxes = [call.parts.vectoriser.boxes(frame, smallest) for frame in frames]
        return api.FoundFaces.model_validate({"boxes": boxes})

    return await exchange.answer(find)


@_post_for_file("/videos/{video_id}/seal", tags=["videos"])
async def seal_regions(video_id: VideoId, exchange: Fresh, scheme: SchemeName | None = None) -> Response:
    """The items are a label and then its bytes, for each region. The reply has an envelope for each."""
    regions = await _labelled(exchange, video_id, MAX_LATTICE_BYTES)

    def seal(call: Call) -> bytes:
        call.note_file_use("video.sealed", len(regions), video_id)
        items = [(Image.from_file(data), context) for data, context in regions]
        return batches.pack(call.parts.sealer.seal_many(items, scheme or "", for_files=True))

    return await exchange.answer_with_file(seal)


@_post_for_file("/videos/{video_id}/open", tags=["videos"])
async def open_regions(video_id: VideoId, exchange: Fresh) -> Response:
    """The items are a label and then its envelope, for each region. The reply has the bytes of each."""
    regions = await _labelled(exchange, video_id, MAX_ENVELOPE_BYTES)

    def unseal(call: Call) -> bytes:
        call.note_file_use("video.opened", len(regions), video_id)
        return batches.pack(image.data for image in call.parts.sealer.open_many(regions))

    return await exchange.answer_with_file(unseal)


@router.post(_DISCLOSURE, tags=["videos"], response_model=api.Disclosure)
async def begin_disclosure(video_id: VideoId, person_id: str, exchange: Fresh) -> Response:
    """Audit that this person's face is to be shown in this video. The key may then use the two routes below it."""
    await exchange.authorise("photos")
    await exchange.json(api.Request)
    return await exchange.answer(lambda call: disclosure.begin(call, video_id, person_id))


@_post_for_file(_DISCLOSURE + "/open", tags=["videos"])
async def open_to_disclose(video_id: VideoId, person_id: str, exchange: Fresh) -> Response:
    """As `/videos/{video_id}/open`, under the disclosure's one audit entry."""
    regions = await _labelled(exchange, video_id, MAX_ENVELOPE_BYTES)
    return await exchange.answer_with_file(lambda call: disclosure.open_regions(call, video_id, person_id, regions))


@router.post(_DISCLOSURE + "/faces", tags=["videos"], response_model=api.SortedFaces, openapi_extra=BINARY_BODY)
async def sort_faces(video_id: VideoId, person_id: str, exchange: Fresh, smallest: Smallest = 20) -> Response:
    """As `/videos/faces`, and which face is this person's, by their kept photos. It is no decision."""
    await exchange.authorise("photos")
    frames = batches.unpack(await exchange.body(_MAX_FRAMES_BYTES), batches.MAX_FRAMES)
    return await exchange.answer(lambda call: disclosure.sort_faces(call, video_id, person_id, frames, smallest))


async def _labelled(exchange: Exchange, video_id: str, limit: int) -> list[tuple[bytes, bytes]]:
    await exchange.authorise("photos")
    items = batches.unpack(await exchange.body(limit), 2 * batches.MAX_REGIONS)
    if len(items) % 2 or any(len(label) > batches.MAX_LABEL_BYTES for label in items[::2]):
        raise Problem("invalid_request", f"Send each region after a label of up to {batches.MAX_LABEL_BYTES} bytes.")
    return [(data, contexts.video_region(video_id, label)) for label, data in zip(items[::2], items[1::2], strict=True)]
