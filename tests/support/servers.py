"""PostgreSQL, PgBouncer, Redis, nginx and SoftHSM2, where they are installed."""

import os
import shutil
import signal
import socket
import subprocess
import tempfile
import threading
import uuid
from contextlib import ExitStack, closing, contextmanager, suppress
from functools import partial
from pathlib import Path

import pkcs11
import psutil
import psycopg
import pytest

from tests.support.stack import eventually
from veilface_keyvault.wrapping.softhsm import find_module
from veilface_tools.embedded.deployment import _reserve

_MOST_HELD = 64
_held = []


def missing(what):
    stop = pytest.fail if os.environ.get("VEILFACE_TEST_REQUIRE_SERVERS") else pytest.skip
    stop(f"{what} is not installed")


def free_port():
    """It stays bound for a good while, so that no one else is given it. A server can still listen on it."""
    if len(_held) == _MOST_HELD:
        _held.pop(0).close()
    _held.append(holder := ExitStack())
    return _reserve(holder, 0)


@contextmanager
def softhsm_released():
    """SoftHSM2 reads its configuration once for each time that it is loaded."""
    try:
        yield
    finally:
        if module := find_module():
            pkcs11.unload(str(module))
        os.environ.pop("SOFTHSM2_CONF", None)


class Server:
    """A process that is started again whenever it ends, as a container would be."""

    def __init__(self, port, command, **options):
        self.port, self._stopping = port, threading.Event()
        self._start = partial(
            subprocess.Popen, command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL, **options
        )
        self.process = self._start()
        self._keeper = threading.Thread(target=self._keep_alive, daemon=True)
        self._keeper.start()

    def signal(self, number):
        """To all its processes."""
        parent = psutil.Process(self.process.pid)
        for process in [parent, *parent.children()]:
            with suppress(psutil.NoSuchProcess):
                process.send_signal(number)

    def close(self):
        self._stopping.set()
        self._keeper.join()
        with suppress(psutil.NoSuchProcess):
            self.signal(signal.SIGCONT)
        self.process.send_signal(signal.SIGQUIT if isinstance(self, Postgres) else signal.SIGKILL)
        self.process.wait()

    def _keep_alive(self):
        while not self._stopping.wait(1):
            if self.process.poll() is not None:
                self.process = self._start()


@contextmanager
def redis():
    port, program = free_port(), shutil.which("redis-server") or missing("Redis")
    with closing(Server(port, [program, "--bind", "127.0.0.1", "--port", str(port), "--save", ""], cwd="/")) as server:
        server.url = f"redis://127.0.0.1:{port}"
        yield server


class Postgres(Server):
    def answers(self):
        with (
            suppress(psycopg.OperationalError),
            psycopg.connect(f"postgresql://postgres@127.0.0.1:{self.port}/postgres"),
        ):
            return True

    def new_database(self, template="template1"):
        name = f"test_{uuid.uuid4().hex}"
        with psycopg.connect(f"postgresql://postgres@127.0.0.1:{self.port}/postgres", autocommit=True) as connection:
            connection.execute(f"CREATE DATABASE {name} TEMPLATE {template}")
        return f"postgresql://postgres@127.0.0.1:{self.port}/{name}"


@contextmanager
def postgres(parent="/tmp"):
    initdb = shutil.which("initdb") or max(Path("/usr/lib/postgresql").glob("*/bin/initdb"), default=None)
    if initdb is None:
        missing("PostgreSQL")
    user = "postgres" if os.geteuid() == 0 else None  # It refuses to run as root.
    with tempfile.TemporaryDirectory(dir=parent) as folder:
        if user:
            shutil.chown(folder, user)
        port, data, options = free_port(), f"{folder}/data", {"user": user, "cwd": folder}
        making = [
            "--auth=trust",
            "--username=postgres",
            "--encoding=UTF8",
            "--locale=C",
            "--no-sync",
            "--wal-segsize=1",
        ]
        subprocess.run([initdb, "-D", data, *making], check=True, stdout=subprocess.DEVNULL, **options)
        command = [Path(initdb).with_name("postgres"), "-D", data, "-h", "127.0.0.1", "-p", str(port), "-k", ""]
        with closing(Postgres(port, [*command, "-c", "max_wal_size=256MB", "-c", "fsync=off"], **options)) as server:
            eventually(server.answers)
            yield server


def _daemon(name):
    return shutil.which(name) or shutil.which(name, path="/usr/sbin") or missing(name)


def _listens(port):
    with suppress(OSError), socket.create_connection(("127.0.0.1", port)):
        return True


@contextmanager
def pgbouncer(server):
    """In transaction mode. Gives what turns a database's own URL into one that goes through it."""
    program, port = _daemon("pgbouncer"), free_port()
    with tempfile.TemporaryDirectory(dir="/tmp") as folder:
        Path(folder).chmod(0o755)
        Path(folder, "pgbouncer.ini").write_text(
            f"[databases]\n* = host=127.0.0.1 port={server.port} user=postgres\n"
            f"[pgbouncer]\nlisten_addr = 127.0.0.1\nlisten_port = {port}\nunix_socket_dir =\nauth_type = any\n"
            "pool_mode = transaction\nserver_round_robin = 1\n"
        )
        user = "nobody" if os.geteuid() == 0 else None  # It refuses to run as root.
        with closing(Server(port, [program, "pgbouncer.ini"], cwd=folder, user=user)):
            eventually(lambda: _listens(port))
            yield lambda url: url.replace(f":{server.port}/", f":{port}/")


@contextmanager
def nginx(folder, site, port):
    """`site` goes in its `http` block. It has nowhere to put a body, so a request that needs a file fails."""
    kinds = ("client_body", "proxy", "fastcgi", "uwsgi", "scgi")
    temporary = "".join(f"{kind}_temp_path {folder}/temporary;\n" for kind in kinds)
    (folder / "nginx.conf").write_text(
        f"daemon off; master_process off; pid {folder}/pid; error_log {folder}/error.log; events {{}}\n"
        f"http {{\naccess_log {folder}/access.log;\n{temporary}{site}}}"
    )
    command = [_daemon("nginx"), "-e", folder / "error.log", "-c", folder / "nginx.conf"]
    subprocess.run([*command, "-tq"], check=True)
    with closing(Server(port, command)):
        eventually(lambda: _listens(port))
        (folder / "temporary").rmdir()
        yield
