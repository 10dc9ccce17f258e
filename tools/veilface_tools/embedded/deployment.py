"""A data folder, its ports, and the settings that tell each service about them."""

import json
import os
import socket
import sys
from collections.abc import Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path
from urllib.parse import quote

from pydantic import BaseModel

from veilface.camera import DEFAULT_PORT
from veilface.errors import Explained
from veilface.files import write_private
from veilface.runtime import locks
from veilface.runtime.tls import Identity
from veilface_tools.embedded import certificates

HOST = "127.0.0.1"
# In the order of starting. They stop in reverse.
SERVICES = ("keyvault", "gpu-crypto", "auth", "edge")

# Only auth is given these two, which may hold passwords.
_DATABASE, _BROKER = "VEILFACE_DATABASE_URL", "VEILFACE_MQTT_URL"
# Without one of these, a command would take a stale or empty store in the data folder for the real one.
_PLACES = (_DATABASE, "VEILFACE_LEDGER_DIR")


class Running(BaseModel):
    version: int = 1
    url: str
    pids: dict[str, int]
    metrics: dict[str, str]


class DataFolder:
    def __init__(self, path: Path) -> None:
        self.path = path
        self.admin_key = path / "admin.key"
        self.database = path / "auth" / "veilface.db"
        self.database_url = f"sqlite:///{quote(str(self.database))}"
        self.keys = path / "keyvault"
        self.run_file = path / "run.json"
        self._settings_file = path / "settings.json"

    def running(self) -> Running:
        return Running.model_validate_json(self.run_file.read_bytes())

    def log(self, service: str) -> Path:
        return self.path / "logs" / f"{service}.log"

    def identity(self, service: str) -> Identity:
        return Identity(self.path / "tls" / service)

    def remember_settings(self) -> None:
        """Only which were set: a database's URL may hold its password."""
        if names := [name for name in _PLACES if os.environ.get(name)]:
            write_private(self._settings_file, json.dumps({"version": 1, "settings": names}).encode())

    def require_settings(self) -> None:
        for name in self._remembered():
            if not os.environ.get(name):
                raise Explained(
                    f"{self.path} was last used with {name}, which is not set now. Set it. To go back to what is in "
                    f"the folder itself, delete {self._settings_file}."
                )

    def leftover(self) -> str | None:
        is_elsewhere = _DATABASE in self._remembered() and not os.environ.get(_DATABASE, "").startswith("sqlite")
        if is_elsewhere and self.database.exists():
            return f"{self.database} is no longer used, and no erasure reaches it. Delete it once all is well."
        return None

    def _remembered(self) -> list[str]:
        return json.loads(self._settings_file.read_text())["settings"] if self._settings_file.exists() else []


@dataclass(frozen=True)
class Deployment:
    data: DataFolder
    url: str
    instance: str
    environments: dict[str, dict[str, str]]
    # Each service inherits it, so the folder stays locked until the last of them has gone.
    lock: int

    @property
    def camera_address(self) -> str:
        return f"{HOST}:{self.environments['edge']['VEILFACE_CAMERA_PORT']}"

    def metrics_port(self, service: str) -> int:
        return int(self.environments[service]["VEILFACE_METRICS_PORT"])


@contextmanager
def prepared(path: Path, port: int, model_dir: Path | None = None, camera_port: int | None = 0) -> Iterator[Deployment]:
    """Port 0 takes any free one. A camera port of None takes the usual one, if that is free."""
    data = DataFolder(path.absolute())
    data.require_settings()
    with ExitStack() as stack:
        try:
            for folder in (data.path, data.database.parent, data.keys, data.path / "logs", data.path / "tls"):
                folder.mkdir(mode=0o700, parents=True, exist_ok=True)
            lock = stack.enter_context(locked(data.path))
            for copy in data.database.parent.glob(f"{data.database.name}.*partial*"):  # From a restore that was killed.
                copy.unlink()
            certificates.ensure({name: data.identity(name) for name in SERVICES}, datetime.now(UTC))
        except OSError as error:
            raise Explained(f"Cannot use {data.path} as the data folder: {error.strerror}.") from None
        public, keyvault, gpu_crypto, auth_rpc, auth_http = (_reserve(stack, n) for n in (port, 0, 0, 0, 0))
        try:
            for_cameras = _reserve(stack, DEFAULT_PORT if camera_port is None else camera_port, "--camera-port")
        except Explained:
            if camera_port is not None:
                raise
            for_cameras = _reserve(stack, 0)
        instance = os.urandom(8).hex()
        settings: dict[str, dict[str, object]] = {
            "keyvault": {"port": keyvault, "keys_dir": data.keys},
            "gpu-crypto": {"port": gpu_crypto},
            "auth": {
                "port": auth_rpc,
                "http_port": auth_http,
                "database_url": os.environ.get(_DATABASE) or data.database_url,
                "admin_key_file": data.admin_key,
                "mqtt_url": os.environ.get(_BROKER, ""),
            },
            "edge": {
                "port": public,
                "camera_port": for_cameras,
                "instance": instance,
                "auth_rpc_address": f"{HOST}:{auth_rpc}",
                "auth_http_address": f"{HOST}:{auth_http}",
            },
        }
        shared = {"host": HOST, "keyvault_address": f"{HOST}:{keyvault}", "supervised": True}
        shared["gpu_crypto_address"] = f"{HOST}:{gpu_crypto}"
        shared |= {"model_dir": model_dir} if model_dir else {}
        for name, own in settings.items():
            own |= shared | {"tls_dir": data.identity(name).folder, "metrics_port": _reserve(stack, 0)}
        environments = {name: _environment(own) for name, own in settings.items()}
        scheme = "https" if os.environ.get("VEILFACE_HTTPS_DIR") else "http"
        yield Deployment(data, f"{scheme}://{HOST}:{public}", instance, environments, lock)


def _environment(settings: dict[str, object]) -> dict[str, str]:
    inherited = {k: v for k, v in os.environ.items() if k not in ("VEILFACE_API_KEY", _DATABASE, _BROKER)}
    # Our arrays are too small for BLAS's threads, and gRPC would log every refused connection.
    defaults = {"OPENBLAS_NUM_THREADS": "1", "OMP_NUM_THREADS": "1", "GRPC_VERBOSITY": "ERROR"}
    return defaults | inherited | {f"VEILFACE_{name.upper()}": str(value) for name, value in settings.items()}


def locked(folder: Path) -> AbstractContextManager[int]:
    folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    return locks.holding(folder / "lock", Explained(f"Veilface is already running on {folder}. Stop it first."))


def _reserve(stack: ExitStack, port: int, option: str = "--port") -> int:
    """On Linux, a bound socket that does not listen keeps the port for its service across restarts."""
    holder = stack.enter_context(socket.socket())
    holder.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
    try:
        holder.bind((HOST, port))
    except OSError as error:
        raise Explained(f"Cannot listen on port {port}: {error.strerror}. Choose another with {option}.") from None
    port = int(holder.getsockname()[1])
    if sys.platform != "linux":
        holder.close()
    return port
