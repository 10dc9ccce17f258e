"""Serving gRPC, with each verb allowed by the caller's certificate."""

import logging
import time
from collections.abc import Callable, Collection, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from typing import Any, cast

import grpc
from grpc_health.v1 import health, health_pb2_grpc

from veilface.errors import Explained, Problem, internal
from veilface.he.ciphertexts import Corrupt
from veilface.runtime import logs, metrics
from veilface.runtime.rpc import CODE_TRAILER, MAX_MESSAGE_BYTES, REASON_TRAILER, RETRY_TRAILER
from veilface.runtime.service import GRACE_SECONDS
from veilface.runtime.settings import Address
from veilface.runtime.tls import Identity, follow

log = logging.getLogger(__name__)

_PROBES = ("Status", "Describe")
_THREADS = 64
_MAX_CALLS = 2 * _THREADS  # Beyond these a call is refused at once, and its caller answers 503.
_STATUS = {
    401: grpc.StatusCode.UNAUTHENTICATED,
    403: grpc.StatusCode.PERMISSION_DENIED,
    404: grpc.StatusCode.NOT_FOUND,
    409: grpc.StatusCode.ABORTED,
    429: grpc.StatusCode.RESOURCE_EXHAUSTED,
    500: grpc.StatusCode.INTERNAL,
    503: grpc.StatusCode.UNAVAILABLE,
}


@contextmanager
def serving(
    address: Address,
    identity: Identity,
    add_service: Callable[[grpc.Server], None],
    callers: Mapping[str, Collection[str]],
) -> Iterator[None]:
    """`callers` names the services that may use each verb. A verb that it omits is closed to all."""
    options = [
        ("grpc.max_receive_message_length", MAX_MESSAGE_BYTES),
        ("grpc.so_reuseport", 0),
        ("grpc.http2.max_ping_strikes", 0),
        # Callers look the name up again when they reconnect, and so find new replicas.
        ("grpc.max_connection_age_ms", 120_000),
    ]
    server = grpc.server(
        ThreadPoolExecutor(_THREADS), interceptors=[_Gate(callers)], options=options, maximum_concurrent_rpcs=_MAX_CALLS
    )
    add_service(server)
    health_pb2_grpc.add_HealthServicer_to_server(health.HealthServicer(), server)

    def configuration() -> grpc.ServerCertificateConfiguration:
        authority, key, certificate = identity.read()
        return grpc.ssl_server_certificate_configuration([(key, certificate)], authority)

    renewed: list[grpc.ServerCertificateConfiguration] = []
    credentials = grpc.dynamic_ssl_server_credentials(
        configuration(), cast("Any", lambda: renewed.pop(0) if renewed else None), require_client_authentication=True
    )
    try:
        server.add_secure_port(str(address), credentials)
    except RuntimeError:
        raise Explained(f"Cannot listen on {address}. Is another program using it?") from None
    server.start()
    stop_following = follow(identity.files, lambda: renewed.append(configuration()))
    try:
        yield
    finally:
        stop_following()
        server.stop(GRACE_SECONDS).wait()


class _Gate(grpc.ServerInterceptor):
    """Checks the caller, logs the call, and lets no exception's message out but a Problem's."""

    def __init__(self, callers: Mapping[str, Collection[str]]) -> None:
        self._callers = callers

    def intercept_service(
        self, continuation: Callable[[Any], Any], handler_call_details: grpc.HandlerCallDetails
    ) -> Any:
        handler = continuation(handler_call_details)
        service, _, verb = handler_call_details.method.rpartition("/")
        if handler is None or service == "/grpc.health.v1.Health":
            return handler
        sides = (
            "stream" if streams else "unary" for streams in (handler.request_streaming, handler.response_streaming)
        )
        style = "_".join(sides)
        method = getattr(handler, style)

        def reply(request: Any, context: grpc.ServicerContext) -> Any:
            with self._guard(verb, context):
                return method(request, context)

        def replies(request: Any, context: grpc.ServicerContext) -> Iterator[Any]:
            with self._guard(verb, context):
                yield from method(request, context)

        return getattr(grpc, f"{style}_rpc_method_handler")(
            replies if handler.response_streaming else reply, handler.request_deserializer, handler.response_serializer
        )

    @contextmanager
    def _guard(self, verb: str, context: grpc.ServicerContext) -> Iterator[None]:
        caller = b",".join(context.peer_identities() or ()).decode()
        logs.take_request_id(str(dict(cast("Any", context.invocation_metadata())).get(logs.REQUEST_ID_HEADER)))
        started = time.perf_counter()
        problem = None
        try:
            if caller not in self._callers.get(verb, ()):
                raise Problem("forbidden", f"{caller} may not call {verb}.")
            yield
        except Problem as refusal:
            problem = refusal
        except Corrupt as error:
            problem = Problem("invalid_request", str(error))
        except grpc.RpcError:
            problem = Problem("unavailable", "The caller hung up.")
        except Exception:
            log.exception("%s failed", verb)
            problem = internal()
        took, code = time.perf_counter() - started, problem.code if problem else "ok"
        metrics.calls.labels(verb, code).observe(took)
        if problem or verb not in _PROBES:
            log.info("%s by %s: %s in %.0f ms", verb, caller, code, took * 1000)
        if problem:
            trailers = {CODE_TRAILER: problem.code, REASON_TRAILER: problem.reason, RETRY_TRAILER: problem.retry_after}
            context.set_trailing_metadata(tuple((name, str(value or "")) for name, value in trailers.items()))
            context.abort(_STATUS.get(problem.status, grpc.StatusCode.INVALID_ARGUMENT), problem.detail)
