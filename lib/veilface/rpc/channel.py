"""Calling another service."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from typing import cast

import grpc

from veilface.errors import STATUS, Problem
from veilface.rpc import CODE_TRAILER, MAX_MESSAGE_BYTES, REASON_TRAILER, RETRY_TRAILER
from veilface.tls import Identity

log = logging.getLogger(__name__)


def connect(service: str, address: str, identity: Identity) -> grpc.Channel:
    credentials = grpc.ssl_channel_credentials(
        identity.authority.read_bytes(), identity.key.read_bytes(), identity.certificate.read_bytes()
    )
    options = [
        # The peer must hold that service's certificate, whatever its address.
        ("grpc.ssl_target_name_override", service),
        ("grpc.enable_http_proxy", 0),
        ("grpc.max_receive_message_length", MAX_MESSAGE_BYTES),
        # The default back-off grows to two minutes, long after a restarted service is back.
        ("grpc.initial_reconnect_backoff_ms", 100),
        ("grpc.max_reconnect_backoff_ms", 500),
    ]
    return grpc.secure_channel(address, credentials, options)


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
