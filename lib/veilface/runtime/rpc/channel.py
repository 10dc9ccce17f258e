"""Calling another service."""

import logging
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any, Self, cast

import grpc

from veilface.errors import STATUS, Problem
from veilface.runtime.logs import REQUEST_ID_HEADER, request_id
from veilface.runtime.rpc import CODE_TRAILER, MAX_MESSAGE_BYTES, REASON_TRAILER, RETRY_TRAILER
from veilface.runtime.tls import Identity, follow

log = logging.getLogger(__name__)


_DEFAULT_SECONDS = 60
_OPTIONS = {
    "grpc.enable_http_proxy": 0,
    "grpc.max_receive_message_length": MAX_MESSAGE_BYTES,
    # The default back-off grows to two minutes, long after a restarted service is back.
    "grpc.initial_reconnect_backoff_ms": 100,
    "grpc.max_reconnect_backoff_ms": 500,
    "grpc.min_reconnect_backoff_ms": 5000,  # In spite of its name, how long one attempt may take.
    # A name may stand for several replicas, which come and go.
    "grpc.lb_policy_name": "round_robin",
    "grpc.dns_min_time_between_resolutions_ms": 1000,
    "grpc.service_config_disable_resolution": 1,
    # So that a frozen replica is left out, and not waited for by every call.
    "grpc.keepalive_time_ms": 3000,
    "grpc.keepalive_timeout_ms": 5000,
    "grpc.http2.ping_timeout_ms": 5000,
    "grpc.http2.max_pings_without_data": 0,
}


def connect(service: str, address: str, identity: Identity) -> grpc.Channel:
    return cast("grpc.Channel", _Channel(service, address, identity))


class _Channel:
    """Adds the request's id to each call, and takes up a renewed certificate, which gRPC's own channel cannot."""

    def __init__(self, service: str, address: str, identity: Identity) -> None:
        def open_channel() -> None:
            # The peer must hold that service's certificate, whatever its address.
            options = [("grpc.ssl_target_name_override", service), *_OPTIONS.items()]
            # The one before is not closed, which would cut its calls off. It ends when the last of them drops it.
            self._channel = grpc.secure_channel(address, grpc.ssl_channel_credentials(*identity.read()), options)

        open_channel()
        self._stop_following = follow(identity.files, open_channel)
        for style in ("unary_unary", "unary_stream", "stream_unary", "stream_stream"):
            setattr(self, style, partial(self._verb, style))

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self._stop_following()
        self._channel.close()

    def _verb(self, style: str, *described: Any, **serialisers: Any) -> Callable[..., Any]:
        # To register a verb on a channel that has been closed crashes the process. To call one only raises.
        serialisers.pop("_registered_method", None)

        def call(request: Any, timeout: float = _DEFAULT_SECONDS) -> Any:
            verb = getattr(self._channel, style)(*described, **serialisers)
            return verb(request, timeout=timeout, metadata=[(REQUEST_ID_HEADER, request_id.get())])

        return call


def unreachable(service: str) -> Problem:
    return Problem("unavailable", f"The {service} service is not answering. Try again shortly.")


@contextmanager
def calling(service: str, *, on_behalf: bool = False) -> Iterator[None]:
    """Turn a failed call into a Problem.

    A refusal keeps its code only for a call made `on_behalf` of the public caller. Otherwise it is no
    fault of theirs, and they get `unavailable`.
    """
    try:
        yield
    except grpc.RpcError as error:
        trailers = dict(cast("tuple[tuple[str, str], ...]", error.trailing_metadata() or ()))
        code = trailers.get(CODE_TRAILER)
        if code not in STATUS:
            log.warning("a call to %s failed: %s", service, error.code().name)
            raise unreachable(service) from None
        if on_behalf:
            retry_after = int(trailers.get(RETRY_TRAILER) or 0) or None
            raise Problem(code, error.details() or code, trailers.get(REASON_TRAILER) or None, retry_after) from None
        log.error("%s refused a call: %s", service, error.details())
        raise Problem("unavailable", f"The {service} service refused: {error.details()}") from None
