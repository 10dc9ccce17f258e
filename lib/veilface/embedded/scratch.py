"""The real services on a folder that is thrown away afterwards, for the demo and the benchmarks."""

import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from veilface.api import Readiness
from veilface.client import Client
from veilface.embedded.deployment import DataFolder, prepared
from veilface.embedded.supervisor import supervised


@dataclass(frozen=True)
class Scratch:
    url: str
    client: Client
    data: DataFolder
    readiness: Readiness


@contextmanager
def scratch_services(model_dir: Path | None, report: Callable[[str], None]) -> Iterator[Scratch]:
    with tempfile.TemporaryDirectory(prefix="veilface-") as folder, prepared(Path(folder), 0, model_dir) as deployment:
        # Never the operator's own database, HSM or Ray cluster, whatever the environment says.
        deployment.environments["auth"]["VEILFACE_DATABASE_URL"] = deployment.data.database_url
        deployment.environments["keyvault"].pop("VEILFACE_PKCS11_MODULE", None)
        deployment.environments["keyvault"].pop("VEILFACE_LEDGER_DIR", None)
        for name in ("VEILFACE_RAY_ADDRESS", "VEILFACE_REDIS_URL"):
            deployment.environments["auth"].pop(name, None)
        with (
            supervised(deployment, report) as readiness,
            Client(deployment.url, deployment.data.admin_key.read_text()) as client,
        ):
            yield Scratch(deployment.url, client, deployment.data, readiness)
