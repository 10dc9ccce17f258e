from typing import Annotated

from fastapi import Depends, Request

from veilface.web.app import BearerKey, IdempotencyKey
from veilface_edge.pipeline import Call


async def _writing(request: Request, key: BearerKey, idempotency_key: IdempotencyKey = None) -> Call:
    return Call(request.app.state.pipeline, key, idempotency_key)


async def _reading(request: Request, key: BearerKey) -> Call:
    """Never replayed: the person may have been erased since."""
    return Call(request.app.state.pipeline, key, None)


Writing = Annotated[Call, Depends(_writing)]
Reading = Annotated[Call, Depends(_reading)]
