"""The real services on a folder that is thrown away afterwards, for the demo and the benchmarks."""

import tempfile
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path

from veilface.api import Readiness
from veilface.client import Client
from veilface_tools.embedded.deployment import DataFolder, prepared
from veilface_tools.embedded.supervisor import supervised

# Never the operator's own database, HSM, ledger or Ray cluster, whatever the environment says.
_NEVER = ("DATABASE_PASSWORD_FILE", "HTTPS_DIR", "LEDGER_DIR", "PKCS11_MODULE", "PROFILE", "RAY_ADDRESS", "REDIS_URL")


@dataclass(frozen=True)
class Scratch:
    client: Client
    data: DataFolder
    readiness: Readiness


@contextmanager
def scratch_services(
    model_dir: Path | None, report: Callable[[str], None], for_auth: Mapping[str, str] | None = None
) -> Iterator[Scratch]:
    with tempfile.TemporaryDirectory(prefix="veilface-") as folder, prepared(Path(folder), 0, model_dir) as usual:
        deployment = replace(usual, url=usual.url.replace("https:", "http:"))
        for settings in deployment.environments.values():
            for name in _NEVER:
                settings.pop(f"VEILFACE_{name}", None)
        deployment.environments["auth"] |= {"VEILFACE_DATABASE_URL": deployment.data.database_url, **(for_auth or {})}
        with (
            supervised(deployment, report) as readiness,
            Client(deployment.url, deployment.data.admin_key.read_text()) as client,
        ):
            yield Scratch(client, deployment.data, readiness)
