"""The four services in the test's own process, each on a thread, talking over loopback as they always do."""

import logging
import os
import shutil
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing, contextmanager
from unittest.mock import patch

from tests.support.databases import ensure_sqlite
from tests.support.models import MODEL_DIR
from tests.support.stack import Stack, environment, eventually, no_outside_calls
from veilface.faces.trial import tried
from veilface.runtime import logs
from veilface.runtime.service import Life
from veilface.runtime.settings import read_settings
from veilface_auth import __main__ as auth
from veilface_edge import __main__ as edge
from veilface_gpucrypto import __main__ as gpu_crypto
from veilface_keyvault import __main__ as keyvault
from veilface_keyvault.wrapping.softhsm import find_module
from veilface_tools.embedded.deployment import prepared

_SERVICES = {
    "keyvault": (keyvault.serve, keyvault.KeyvaultSettings),
    "gpu-crypto": (gpu_crypto.serve, gpu_crypto.GpuCryptoSettings),
    "auth": (auth.serve, auth.AuthSettings),
    "edge": (edge.serve, edge.EdgeSettings),
}
_models = {}


@contextmanager
def threaded(path, **settings):
    """Takes the settings that `running` takes. All four write to one log, in the data folder."""
    settings.setdefault("VEILFACE_MODEL_DIR", MODEL_DIR / "sface")
    if module := find_module():  # A loaded SoftHSM2 serves one folder, so each keyvault loads a copy of its own.
        settings["VEILFACE_SOFTHSM_MODULE"] = shutil.copy(
            module, path.with_name(f"{path.name}-{os.urandom(4).hex()}.so")
        )
    with ExitStack() as exits:
        enter = exits.enter_context
        enter(patch.dict(os.environ, enter(no_outside_calls())))
        enter(patch.object(edge, "tried", _tried_once))
        with patch("os.environ", environment(**settings)):
            deployment = enter(prepared(path, 0))
        if not settings.get("VEILFACE_DATABASE_URL"):
            ensure_sqlite(deployment.data.database)
        enter(_logging_to(deployment.data.log("services")))
        for name, (serve, settings_type) in _SERVICES.items():
            with patch("os.environ", deployment.environments[name]):
                own = read_settings(settings_type)
            enter(_serving(serve, own))
        stack = Stack(deployment.data, deployment.url, deployment.camera_address)
        stack.environments = deployment.environments
        yield stack


def _tried_once(folder):
    if (manifest := folder.manifest.model_dump_json()) not in _models:  # It has the hash of every file.
        _models[manifest] = tried(folder)
    return _models[manifest]


@contextmanager
def _logging_to(path):
    level = logging.root.level
    with closing(logging.FileHandler(path, encoding="utf-8")) as handler:
        logs.configure("services", handler)
        try:
            yield
        finally:
            logging.root.removeHandler(handler)
            logging.root.setLevel(level)


@contextmanager
def _serving(serve, settings):
    life = Life()
    with ThreadPoolExecutor(1) as pool:
        served = pool.submit(serve, settings, life)
        try:
            eventually(lambda: life.ready.is_set() or served.done())
            assert not served.done(), served.result()
            yield
        finally:
            life.stopping.set()
    served.result()
