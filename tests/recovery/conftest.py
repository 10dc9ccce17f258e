import os

import pytest

from tests.support.site import Site


@pytest.fixture(params=["file", "softhsm"])
def wrapping(request, monkeypatch):
    for name in [name for name in os.environ if name.startswith("VEILFACE_") and "TEST" not in name]:
        monkeypatch.delenv(name)
    if request.param == "softhsm":
        request.getfixturevalue("softhsm")
    monkeypatch.setenv("VEILFACE_USE_SOFTHSM", str(request.param == "softhsm"))
    return request.param


@pytest.fixture
def site(wrapping, tmp_path):
    return Site(tmp_path / "site")


@pytest.fixture
def pair(tmp_path):
    return tmp_path / "data.db", tmp_path / "keys.tar"
