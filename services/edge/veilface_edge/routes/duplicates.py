"""Finding and merging duplicates. Both open kept photos, and each opening is audited."""

from fastapi import Response

from veilface import api
from veilface.runtime.web.app import create_router
from veilface_edge.openapi import json_body
from veilface_edge.routes.exchange import Fresh
from veilface_edge.workflows import duplicates

router = create_router(prefix="/v1", tags=["duplicates"])


@router.post(
    "/engines/{engine_id}/scan", response_model=api.Scan, openapi_extra=json_body(api.ScanRequest, required=False)
)
async def scan_for_duplicates(engine_id: str, exchange: Fresh) -> Response:
    """One step of searching the engine for each of its kept photos. Send each `next_cursor` back until it is null."""
    await exchange.authorise("manage", [engine_id])
    asked = await exchange.json(api.ScanRequest)
    return await exchange.answer(lambda call: duplicates.scan(call, engine_id, asked))


@router.post("/people/{person_id}/merge", response_model=api.Merge, openapi_extra=json_body(api.MergeRequest))
async def merge_people(person_id: str, exchange: Fresh) -> Response:
    """Give this record all that another record of the same person has, and end that one. It cannot be undone."""
    await exchange.authorise("manage")
    asked = await exchange.json(api.MergeRequest)
    return await exchange.answer(lambda call: duplicates.merge(call, person_id, asked))
