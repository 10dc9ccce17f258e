"""Starts the services, restarts one that dies or hangs, and stops them in order."""

import os
import socket
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress

import httpx

from veilface.api import Readiness
from veilface.errors import KEYS_DO_NOT_OPEN, Explained, Quoting
from veilface.files import write_private
from veilface_tools.embedded.child import Child
from veilface_tools.embedded.deployment import HOST, SERVICES, Deployment, Running

_START_SECONDS = 900  # Auth loads every gallery first.
_POLL_SECONDS = 0.1
# A service that keeps dying young is restarted ever more slowly.
_HEALTHY_AFTER_SECONDS = 10
_MAX_DELAY_SECONDS = 5
# Misses are counted, not timed, so that a machine waking from sleep kills nothing.
_PROBE_SECONDS, _MISSES_TO_KILL = 2, 5


@contextmanager
def supervised(deployment: Deployment, report: Callable[[str], None]) -> Iterator[Readiness]:
    """Enters once every service is ready. A service that cannot start is an error, not something to restart."""
    supervisor = _Supervisor(deployment, report)
    try:
        yield supervisor.start()
    finally:
        supervisor.stop()


class _Supervisor:
    def __init__(self, deployment: Deployment, report: Callable[[str], None]) -> None:
        self._deployment = deployment
        self._report = report
        self._children: dict[str, Child] = {}
        self._keepers: list[threading.Thread] = []
        self._stopping = threading.Event()
        self._publishing = threading.Lock()

    def start(self) -> Readiness:
        for name in SERVICES:
            self._children[name] = Child(name, self._deployment)
        readiness = self._wait_until_ready()
        self._publish()
        for name in SERVICES:
            self._keepers.append(threading.Thread(target=self._keep_alive, args=[name], daemon=True))
            self._keepers[-1].start()
            threading.Thread(target=self._kill_if_hung, args=[name], daemon=True).start()
        return readiness

    def stop(self) -> None:
        self._stopping.set()
        for keeper in self._keepers:
            keeper.join()
        for child in reversed(self._children.values()):
            child.stop()
        self._deployment.data.run_file.unlink(missing_ok=True)

    def _wait_until_ready(self) -> Readiness:
        deadline = time.monotonic() + _START_SECONDS
        with httpx.Client(trust_env=False, timeout=5, verify=False) as client:  # noqa: S501 (no secret is sent)
            while time.monotonic() < deadline:
                for child in self._children.values():
                    if child.process.poll() is not None:
                        child.stop()
                        raise Quoting(f"{child.name} could not start: {child.last_words()}")
                with suppress(httpx.HTTPError):
                    reply = client.get(f"{self._deployment.url}/readyz")
                    if reply.headers.get("Veilface-Instance") == self._deployment.instance:
                        if reply.is_success:
                            return Readiness.model_validate_json(reply.content)
                        # Waiting would not mend it, and the other engines and erasure must still be served.
                        if reply.json().get("reason") == KEYS_DO_NOT_OPEN:
                            return Readiness(status="unavailable", warnings=[reply.json()["detail"]])
                time.sleep(_POLL_SECONDS)
        logs = self._deployment.data.log("auth").parent
        raise Explained(f"The services were not ready in {_START_SECONDS} s. Their logs are in {logs}.")

    def _keep_alive(self, name: str) -> None:
        delay = 0.0
        while not self._stopping.wait(_POLL_SECONDS):
            child = self._children[name]
            if (status := child.process.poll()) is None:
                continue
            child.stop()
            young = time.monotonic() - child.started < _HEALTHY_AFTER_SECONDS
            delay = min(2 * delay + 0.1, _MAX_DELAY_SECONDS) if young else 0
            cause = f"was killed by signal {-status}" if status < 0 else f"exited with status {status}"
            # Neither a closed terminal nor a full disk may end the supervision.
            with suppress(OSError):
                self._report(f"{name} {cause}, and is being restarted. See {self._deployment.data.log(name)}.")
            if not self._stopping.wait(delay):
                with suppress(OSError):
                    self._children[name] = Child(name, self._deployment)
                    self._publish()

    def _kill_if_hung(self, name: str) -> None:
        """One that is still starting refuses the connection, which is no miss."""
        misses = 0
        while not self._stopping.wait(0 if misses else _PROBE_SECONDS):
            child = self._children[name]
            try:
                with socket.create_connection((HOST, self._deployment.metrics_port(name)), _PROBE_SECONDS) as probe:
                    probe.sendall(b"GET /healthz HTTP/1.0\r\n\r\n")
                    probe.recv(1024)
                misses = 0
            except OSError as error:
                misses = misses + 1 if isinstance(error, TimeoutError) else 0
            if misses >= _MISSES_TO_KILL:
                with suppress(OSError):
                    self._report(f"{name} has stopped answering, and is being killed.")
                child.process.kill()
                misses = 0

    def _publish(self) -> None:
        with self._publishing:
            pids = {"supervisor": os.getpid()} | {name: child.process.pid for name, child in self._children.items()}
            metrics = {name: f"http://{HOST}:{self._deployment.metrics_port(name)}/metrics" for name in SERVICES}
            running = Running(url=self._deployment.url, pids=pids, metrics=metrics)
            write_private(self._deployment.data.run_file, running.model_dump_json().encode())
