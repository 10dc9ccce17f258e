"""PostgreSQL and SoftHSM2, where they are installed."""

import os
import shutil
import socket
import subprocess
import tempfile
import uuid
from contextlib import contextmanager
from pathlib import Path

import pkcs11
import psycopg
import pytest

from veilface_keyvault.wrapping.softhsm import find_module


def missing(what):
    stop = pytest.fail if os.environ.get("VEILFACE_TEST_REQUIRE_SERVERS") else pytest.skip
    stop(f"{what} is not installed")


def free_port():
    with socket.socket() as holder:
        holder.bind(("127.0.0.1", 0))
        return holder.getsockname()[1]


@contextmanager
def softhsm_released():
    """SoftHSM2 reads its configuration once for each time that it is loaded."""
    try:
        yield
    finally:
        if module := find_module():
            pkcs11.unload(str(module))
        os.environ.pop("SOFTHSM2_CONF", None)


class Postgres:
    def __init__(self, port):
        self.port = port

    def new_database(self):
        name = f"test_{uuid.uuid4().hex}"
        with psycopg.connect(f"postgresql://postgres@127.0.0.1:{self.port}/postgres", autocommit=True) as connection:
            connection.execute(f"CREATE DATABASE {name}")
        return f"postgresql://postgres@127.0.0.1:{self.port}/{name}"


@contextmanager
def postgres():
    initdb = shutil.which("initdb") or max(Path("/usr/lib/postgresql").glob("*/bin/initdb"), default=None)
    if initdb is None:
        missing("PostgreSQL")
    user = "postgres" if os.geteuid() == 0 else None  # It refuses to run as root.
    with tempfile.TemporaryDirectory(dir="/tmp") as folder:
        if user:
            shutil.chown(folder, user)

        def run(program, *arguments):
            command = [Path(initdb).with_name(program), "-D", f"{folder}/data", *arguments]
            subprocess.run(command, check=True, user=user, cwd=folder, stdout=subprocess.DEVNULL)

        port = free_port()
        run("initdb", "--auth=trust", "--username=postgres", "--encoding=UTF8", "--locale=C", "--no-sync")
        run("pg_ctl", "start", "-w", "-l", f"{folder}/log", "-o", f"-h 127.0.0.1 -p {port} -k {folder}")
        try:
            yield Postgres(port)
        finally:
            run("pg_ctl", "stop", "-m", "immediate")
