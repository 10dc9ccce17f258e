"""Running an app until its service stops."""

import ssl
import threading
from collections.abc import Callable

import uvicorn
from fastapi import FastAPI

from veilface.errors import Explained
from veilface.runtime.service import GRACE_SECONDS, Life, ticks_until
from veilface.runtime.settings import Address
from veilface.runtime.tls import Identity
from veilface.runtime.web.connections import IDLE_SECONDS, Connection


def serve(
    app: FastAPI,
    address: Address,
    life: Life,
    identity: Identity | None = None,
    *,
    https: ssl.SSLContext | None = None,
    is_ready: Callable[[], bool] = lambda: True,
) -> None:
    """With an identity, only callers with a certificate from the same authority can connect."""
    context = identity.server_context() if identity else https
    config = uvicorn.Config(
        app,
        host=address.host,
        port=address.port,
        log_config=None,
        access_log=False,
        server_header=False,
        ws="none",
        loop="asyncio",
        http=Connection,
        timeout_keep_alive=IDLE_SECONDS,
        timeout_graceful_shutdown=GRACE_SECONDS,
        ssl_context_factory=(lambda *_: context) if context else None,
    )
    server = uvicorn.Server(config)
    # Off the main thread, uvicorn leaves the signals to us.
    thread = threading.Thread(target=server.run, name="http")
    thread.start()
    for _ in ticks_until(life.stopping):
        if not thread.is_alive():
            break
        if server.started and is_ready():
            life.ready.set()
    server.should_exit = True
    thread.join()
    if not life.stopping.is_set():
        raise Explained(f"Cannot serve on {address}. Is another program using it?")
