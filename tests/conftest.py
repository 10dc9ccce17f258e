import atexit
import gc
import os
import zlib
from datetime import datetime, timedelta
from functools import partial
from unittest.mock import patch

import numpy as np
import pytest
from hypothesis import settings

from tests.support import databases, photos, servers
from tests.support.models import DETECTING, MODEL_DIR, MODELS, loaded
from tests.support.networks import remembering_session
from tests.support.production import production
from tests.support.threads import threaded
from tests.support.vault import running_vault
from tests.support.vendor import WEBHOOKS
from veilface.models.manifest import FILE_NAME
from veilface.runtime import ids
from veilface_keyvault.wrapping.softhsm import find_module

settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=60)
settings.load_profile("seeded")

DATABASES = ["sqlite", "postgresql"]
# Their files go first, so that no worker is left with one of them at the end.
LONGEST = {"pages", "recovery", "system", "video"}


def pytest_addoption(parser):
    parser.addoption("--packaging", action="store_true", help="also build and install the package, which takes minutes")
    parser.addoption("--thorough", action="store_true", help="also the slow tests, and accuracy on every set of faces")
    parser.addoption(
        "--compose", action="store_true", help="also the tests of the Compose stack, whose images are built"
    )
    parser.addoption("--ci", action="store_true", help="also the few slow tests that are marked `ci`")
    parser.addoption("--soak", type=float, default=0, metavar="MINUTES", help="also the soak, for this long")


def pytest_configure(config):
    config.addinivalue_line("markers", "ci: a slow test that --ci runs too")
    # For xdist's workers and for commands, as `veilface up` does for the services: spare threads would only spin.
    os.environ.update(OPENBLAS_NUM_THREADS="1", OMP_NUM_THREADS="1")
    # For the workers only. Memory that is freed is kept, and not faulted in again for the next photo or block.
    malloc = (f"mmap_threshold={32 << 20}", f"trim_threshold={1 << 30}", "hugetlb=1")
    os.environ["GLIBC_TUNABLES"] = ":".join(f"glibc.malloc.{setting}" for setting in malloc)


def pytest_collection_finish():
    """What has been imported by now stays, and every full collection would go through it again."""
    gc.freeze()
    gc.set_threshold(20_000)
    atexit.register(gc.unfreeze)  # Or nanobind would report what they hold as leaked.


def pytest_collection_modifyitems(config, items):
    items.sort(key=lambda item: item.path.parent.name not in LONGEST)
    for item in items:
        is_wanted = config.getoption("--thorough") or (config.getoption("--ci") and item.get_closest_marker("ci"))
        if not is_wanted and any(all(word in item.name for word in mark.args) for mark in item.iter_markers("slow")):
            item.add_marker(pytest.mark.skip("slow: run with --thorough"))


def pytest_terminal_summary(terminalreporter):
    for report in terminalreporter.getreports("passed") + terminalreporter.getreports("failed"):
        for _, figures in report.user_properties:
            terminalreporter.write_line(figures)


@pytest.fixture(scope="session", autouse=True)
def _networks_remember():
    with patch("onnxruntime.InferenceSession", remembering_session):
        yield


@pytest.fixture
def thorough(request):
    return request.config.getoption("--thorough")


@pytest.fixture
def rng(request):
    return np.random.default_rng(zlib.crc32(request.node.nodeid.encode()))


@pytest.fixture
def advance(monkeypatch):
    """Moves the clock of whatever runs in this process, such as `stack`, until the test ends. It takes what
    `timedelta` does.
    """

    class Clock(datetime):
        ahead = timedelta()

        @classmethod
        def now(cls, zone):
            return datetime.now(zone) + cls.ahead

    def advance(**period):
        Clock.ahead += timedelta(**period)

    monkeypatch.setattr(ids, "datetime", Clock)
    return advance


@pytest.fixture(scope="session")
def model_dir():
    if not all((MODEL_DIR / model / FILE_NAME).exists() for model in MODELS):
        pytest.fail("A test model is missing. Run `make test-models`.")
    return MODEL_DIR


@pytest.fixture(scope="session", params=DETECTING)
def face_model(request, model_dir):
    return loaded(request.param)


@pytest.fixture
def tell(record_property):
    """Prints figures at the end of the run."""
    return lambda figures: record_property("figures", figures)


@pytest.fixture(scope="session")
def lfw():
    return photos.lfw() or pytest.skip("VEILFACE_TEST_DATA does not name a folder with lfw/ in it")


@pytest.fixture
def softhsm():
    with servers.softhsm_released():
        yield find_module() or servers.missing("SoftHSM2")


@pytest.fixture(scope="session")
def postgres():
    with servers.postgres() as server:
        yield server


@pytest.fixture(params=DATABASES)
def new_database(request, tmp_path):
    """The URL of one that has its tables."""
    if request.param == "postgresql":
        return databases.new_postgresql(request.getfixturevalue("postgres"))
    return databases.ensure_sqlite(tmp_path / "test.db")


@pytest.fixture(scope="module", params=DATABASES)
def stack(request, tmp_path_factory, model_dir):
    """Shared by a file's tests, each of which makes engines of its own. On PostgreSQL it is the production profile."""
    start = threaded
    if request.param == "postgresql":
        start = partial(production, postgres=request.getfixturevalue("postgres"), start=threaded)
    with start(tmp_path_factory.mktemp("stack") / "data", VEILFACE_MODEL_DIR=model_dir, **WEBHOOKS) as started:
        yield started


@pytest.fixture
def engine(stack):
    return stack.new_engine()


@pytest.fixture(scope="session")
def vault(tmp_path_factory):
    with running_vault(tmp_path_factory.mktemp("vault")) as started:
        yield started


@pytest.fixture(scope="session")
def keys(vault):
    return vault.new_keys()
