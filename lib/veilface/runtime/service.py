"""The life of a service's process: checked settings, logging, and no outliving its supervisor."""

import gc
import logging
import os
import resource
import signal
import sys
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from typing import TypeVar

from prometheus_client import CollectorRegistry

from veilface.errors import Explained
from veilface.runtime import logs, metrics
from veilface.runtime.settings import Address, ServiceSettings, read_settings
from veilface.runtime.tls import Identity, expiry, reload_renewed

S = TypeVar("S", bound=ServiceSettings)
log = logging.getLogger(__name__)

GRACE_SECONDS = 10
_OPEN_FILES = 8192


class Life:
    """What one service and whoever runs it tell each other."""

    def __init__(self) -> None:
        self.stopping = threading.Event()
        # Set by the service while it can answer.
        self.ready = threading.Event()
        # Metrics that are read from the service's own state, served beside those that the process counts.
        self.registry = CollectorRegistry()


def run(name: str, settings_type: type[S], serve: Callable[[S, Life], None]) -> None:
    """Call `serve`, which returns once it is told that it is stopping."""
    logging.root.handlers.clear()  # One that a library added would print exceptions' messages.
    logs.configure(name, logging.StreamHandler(sys.stderr))
    gc.freeze()  # An import's many objects set off full collections, which need not walk every module's.
    os.umask(0o077)
    # A core dump would put photos or unwrapped keys on the disk.
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    # Most systems start a process with 1,024, which is fewer than the connections that it takes.
    files, most = resource.getrlimit(resource.RLIMIT_NOFILE)
    if 0 <= files < _OPEN_FILES:
        resource.setrlimit(resource.RLIMIT_NOFILE, (_OPEN_FILES if most < 0 else min(_OPEN_FILES, most), most))
    life, draining = Life(), threading.Event()
    for number in (signal.SIGTERM, signal.SIGINT):
        signal.signal(number, lambda *_: draining.set())
    try:
        settings = read_settings(settings_type)
        if absent := [file.name for file in Identity(settings.tls_dir).files if not file.exists()]:
            raise Explained(f"VEILFACE_TLS_DIR lacks {', '.join(absent)}. `veilface provision` makes them.")
        if settings.supervised:
            threading.Thread(target=_stop_with_supervisor, daemon=True).start()
        threading.Thread(target=_keep_watch, args=(settings, draining, life), daemon=True).start()
        with ExitStack() as stack:
            if settings.metrics_port:
                address = Address(settings.host, settings.metrics_port)
                stack.enter_context(
                    metrics.serving(address, life.registry, lambda: life.ready.is_set() and not draining.is_set())
                )
            serve(settings, life)
    except Explained as error:
        log.critical("%s", error)
        sys.exit(1)
    except Exception:
        log.critical("stopped by a fault", exc_info=True)
        sys.exit(1)


def ticks_until(stopping: threading.Event) -> Iterator[None]:
    """Wait on the main thread for a signal handler to set the event.

    Not with `Event.wait`: a signal that lands on another thread would not wake it, and a handler that
    interrupts it can deadlock on the event's own lock.
    """
    while not stopping.is_set():
        time.sleep(0.1)
        yield


def _keep_watch(settings: ServiceSettings, draining: threading.Event, life: Life) -> None:
    identity = Identity(settings.tls_dir)
    metrics.certificate_expiry.set_function(lambda: expiry(identity.certificate).timestamp())
    for tick, _ in enumerate(ticks_until(draining)):
        if tick % 20 == 0:
            reload_renewed()
    time.sleep(settings.drain_seconds if life.ready.is_set() else 0)
    life.stopping.set()


def _stop_with_supervisor() -> None:
    os.read(sys.stdin.fileno(), 1)
    os.kill(os.getpid(), signal.SIGTERM)
    time.sleep(2 * GRACE_SECONDS)
    os._exit(1)
