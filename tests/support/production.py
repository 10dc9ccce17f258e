"""The production profile: PostgreSQL, Redis, SoftHSM2, and a second replica of auth with its own edge."""

import json
import subprocess
import sys
from contextlib import ExitStack, contextmanager, suppress

import httpx
import psutil
from prometheus_client.parser import text_string_to_metric_families

from tests.support import databases, servers
from tests.support.stack import eventually, running
from veilface.client import Client
from veilface_keyvault.wrapping.softhsm import find_module


@contextmanager
def production(path, postgres, start=running, **settings):
    if find_module() is None:
        servers.missing("SoftHSM2")
    with servers.redis() as redis:
        database_url = postgres.new_database() if start is running else databases.new_postgresql(postgres)
        shared = {"VEILFACE_DATABASE_URL": database_url, "VEILFACE_REDIS_URL": redis.url}
        with start(path, VEILFACE_PROFILE="production", **shared, **settings) as stack:
            stack.servers, stack.database_url = {"postgres": postgres, "redis": redis}, database_url
            yield stack


class Replica:
    def __init__(self, stack, exits):
        rpc, http, public, self.auth_metrics, self.edge_metrics = (servers.free_port() for _ in range(5))
        own = {
            "auth": {"PORT": rpc, "HTTP_PORT": http, "METRICS_PORT": self.auth_metrics},
            "edge": {"PORT": public, "METRICS_PORT": self.edge_metrics, "DRAIN_SECONDS": 2, "CAMERA_PORT": ""}
            | {"AUTH_RPC_ADDRESS": f"127.0.0.1:{rpc}", "AUTH_HTTP_ADDRESS": f"127.0.0.1:{http}"},
        }
        self.processes = {}
        for name, changes in own.items():
            settings = psutil.Process(stack.pid(name)).environ() | {f"VEILFACE_{k}": str(v) for k, v in changes.items()}
            command = [sys.executable, "-P", "-m", f"veilface_{name}"]
            process = subprocess.Popen(command, env=settings, stdin=subprocess.PIPE, stderr=subprocess.DEVNULL)
            self.processes[name] = exits.enter_context(process)
            exits.callback(process.kill)
        self.url = f"http://127.0.0.1:{public}"
        self.client = Client(self.url, stack.key)
        eventually(lambda: status_of(f"{self.url}/readyz") == 200)


@contextmanager
def replica_of(stack):
    with ExitStack() as exits:
        yield Replica(stack, exits)


def status_of(url):
    with suppress(httpx.TransportError):
        return httpx.get(url, trust_env=False, verify=False).status_code


def samples(url):
    """Each metric's samples, as labels and value."""
    found = {}
    for family in text_string_to_metric_families(httpx.get(url, trust_env=False, verify=False).text):
        for sample in family.samples:
            found.setdefault(sample.name, []).append((sample.labels, sample.value))
    return found


def log_of(stack, service):
    return [json.loads(line) for line in stack.data.log(service).read_text().splitlines()]
