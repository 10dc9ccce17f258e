from collections.abc import Callable
from typing import Annotated

from fastapi import Depends, Request, Response
from pydantic import BaseModel

from veilface.runtime.web.app import BearerKey, IdempotencyKey
from veilface_edge import stages
from veilface_edge.pipeline import Call


async def _writing(request: Request, key: BearerKey, idempotency_key: IdempotencyKey = None) -> Call:
    return Call(request.app.state.pipeline, key, idempotency_key)


async def _reading(request: Request, key: BearerKey) -> Call:
    """Never replayed: the person may have been erased since."""
    return Call(request.app.state.pipeline, key, None)


Writing = Annotated[Call, Depends(_writing)]
Reading = Annotated[Call, Depends(_reading)]


async def reply(request: Request, call: Call, status: int, work: Callable[[], BaseModel]) -> Response:
    document = await request.app.state.admission.run(lambda: call.through_rotation(work))
    stages.observe(request.scope["route"].name, call.stopwatch)
    return Response(document.model_dump_json(), status, {"Server-Timing": call.stopwatch.header()}, "application/json")
