import shutil

import pytest

from tests.support.servers import missing


@pytest.fixture(autouse=True)
def _verilator():
    if not shutil.which("verilator"):
        missing("Verilator")
