"""A deployment as its callers see it, and one that runs as real processes."""

import os
import re
import select
import signal
import socket
import subprocess
import sys
import time
import uuid
from contextlib import contextmanager, suppress

import httpx
import pytest

from tests.support.commands import run_forked
from tests.support.models import MODEL_DIR, require_liveness_model
from veilface.client import Client
from veilface_tools.embedded.deployment import DataFolder

VEILFACE = (sys.executable, "-m", "veilface_tools")

# For what no database bears on.
on_one_database = pytest.mark.parametrize("stack", ["sqlite"], indirect=True)


def environment(**settings):
    """None of the developer's own settings or models, and the allocator as it comes."""
    left_out = ("VEILFACE_", "ORT_", "GLIBC_TUNABLES")
    inherited = {name: value for name, value in os.environ.items() if not name.startswith(left_out)}
    return inherited | {"XDG_DATA_HOME": "/nonexistent"} | {k: str(v) for k, v in settings.items() if v is not None}


def eventually(check, seconds=60):
    """Asks ever less often, since asking takes the cores from what is awaited."""
    deadline, pause = time.monotonic() + seconds, 0.01
    while not (result := check()):
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(pause := min(1.3 * pause, 0.15))
    return result


class Stack:
    def __init__(self, data, url, camera_address, command=VEILFACE):
        require_liveness_model()
        self.data, self.url, self.camera_address, self.command = data, url, camera_address, command
        self.key = data.admin_key.read_text().strip()
        self.client = Client(self.url, self.key)
        self.http = self.as_key(self.key)

    def as_key(self, key):
        headers = {"Authorization": f"Bearer {key}"} if key else {}
        # It is plain HTTP, and to load the authorities' certificates takes longer than most requests.
        return httpx.Client(base_url=self.url, headers=headers, timeout=60, trust_env=False, verify=False)

    def with_scopes(self, scopes, engines):
        return self.as_key(self.client.create_key(scopes, engines).key)

    def new_engine(self, **options):
        return self.client.create_engine(f"engine-{uuid.uuid4().hex[:8]}", **options).id

    def is_ready(self):
        with suppress(httpx.TransportError):
            return self.http.get("/readyz").is_success

    def run(self, *arguments, **settings):
        settings = {"VEILFACE_URL": self.url, "VEILFACE_API_KEY": self.key} | settings
        return run_command(self.data.path.parent, *arguments, command=self.command, **settings)

    def start(self, *arguments, **settings):
        """A command that goes on running."""
        line = [*self.command, *map(str, arguments)]
        settings = {"VEILFACE_URL": self.url, "VEILFACE_API_KEY": self.key} | settings
        return subprocess.Popen(
            line, env=environment(**settings), stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True
        )


class Processes(Stack):
    """Under `veilface up`, as an operator runs it."""

    def __init__(self, process, data, output, command):
        super().__init__(data, data.running().url, re.search(r"CAMERA_ADDRESS=(\S+)", output)[1], command)
        self.process = process

    def pid(self, service):
        return self.data.running().pids[service]

    def kill(self, service):
        """Returns once the supervisor has brought it back."""
        pid = self.pid(service)
        os.kill(pid, signal.SIGKILL)
        eventually(lambda: self.pid(service) != pid and self.is_ready())

    @contextmanager
    def without(self, service):
        """Dead, with the supervisor held from restarting it."""
        pid = self.pid(service)
        self.process.send_signal(signal.SIGSTOP)
        try:
            os.kill(pid, signal.SIGKILL)
            eventually(lambda: not self.is_ready())
            yield
        finally:
            self.process.send_signal(signal.SIGCONT)
        eventually(lambda: self.pid(service) != pid and self.is_ready())


def run_command(folder, *arguments, command=VEILFACE, **settings):
    arguments, variables = list(map(str, arguments)), environment(**settings)
    if command is VEILFACE:
        return run_forked(arguments, folder, variables)
    return subprocess.run([*command, *arguments], env=variables, capture_output=True, text=True, cwd=folder)


@contextmanager
def no_outside_calls():
    """Variables that name a proxy which must never hear from anyone."""
    with socket.create_server(("127.0.0.1", 0)) as proxy:
        address = f"http://127.0.0.1:{proxy.getsockname()[1]}"
        yield {"http_proxy": address, "https_proxy": address, "no_proxy": "127.0.0.1,localhost"}
        assert not select.select([proxy], [], [], 0)[0], f"something asked for {proxy.accept()[0].recv(100)}"


@contextmanager
def running(path, command=VEILFACE, **settings):
    settings.setdefault("VEILFACE_MODEL_DIR", MODEL_DIR / "sface")
    with no_outside_calls() as proxies, _started(path, command, proxies | settings) as stack:
        yield stack


@contextmanager
def _started(path, command, settings):
    data = DataFolder(path)
    output = path.with_name(path.name + ".out")
    with output.open("w") as file:
        process = subprocess.Popen(
            [*command, "up", "--data", path, "--port", "0"],
            env=environment(**settings),
            stdout=file,
            stderr=file,
            cwd=path.parent,
        )
    try:
        eventually(lambda: re.search(r"CAMERA_ADDRESS=\S+\n", output.read_text()) or process.poll() is not None, 120)
        assert process.poll() is None, output.read_text()
        yield Processes(process, data, output.read_text(), command)
    finally:
        process.terminate()
        process.wait(60)


def failed_start(path, *arguments, **settings):
    command = [*VEILFACE, "up", "--data", path, "--port", "0", *map(str, arguments)]
    done = subprocess.run(command, env=environment(**settings), capture_output=True, text=True, timeout=120)
    assert done.returncode == 2
    assert "Traceback" not in done.stderr
    return done.stderr
