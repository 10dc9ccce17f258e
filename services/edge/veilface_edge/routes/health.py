"""Whether edge can answer, and how fast it has."""

from fastapi import APIRouter, Request, Response
from fastapi.concurrency import run_in_threadpool
from fastapi.responses import JSONResponse
from grpc_health.v1.health_pb2 import HealthCheckRequest

from veilface import api
from veilface.runtime.rpc.channel import calling
from veilface_edge import stages
from veilface_edge.forwarding import relay
from veilface_edge.parts import QUICK_SECONDS, Parts
from veilface_edge.routes.exchange import Fresh
from veilface_edge.vectors import NO_MODEL

router = APIRouter(tags=["health"])


@router.get("/readyz", response_model=api.Readiness, summary="Whether every service can answer")
async def readyz(request: Request) -> Response:
    parts: Parts = request.app.state.parts
    reply = await request.app.state.auth_http.get("/readyz")
    # After a restart, auth answers over HTTP a moment before the gRPC channel has reconnected.
    with calling("auth"):
        await run_in_threadpool(parts.auth_health.Check, HealthCheckRequest(), timeout=QUICK_SECONDS)
    backend = await run_in_threadpool(parts.sealer.backend)
    response = relay(reply)
    if reply.is_success:
        models = sorted(parts.vectoriser.models)
        warnings = api.Readiness.model_validate_json(reply.content).warnings + ([] if models else [NO_MODEL])
        response = JSONResponse(api.Readiness(models=models, crypto_backend=backend, warnings=warnings).model_dump())
    if instance := request.app.state.instance:
        response.headers["Veilface-Instance"] = instance
    return response


@router.get("/v1/timings")
async def timings(exchange: Fresh) -> api.Timings:
    """Round trips of the latest decisions, by stage."""
    await exchange.authorise("admin")
    return stages.recent()
