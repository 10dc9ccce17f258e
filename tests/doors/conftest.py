import os
from unittest.mock import patch

import pytest

from tests.support.calls import face
from tests.support.doors import Broker, Relay
from veilface_tools.synthetic import unit_vectors


@pytest.fixture(scope="module")
def relay(tmp_path_factory):
    with Relay(tmp_path_factory.mktemp("relay")) as started:
        yield started


@pytest.fixture(scope="module")
def broker(tmp_path_factory):
    with (
        Broker(tmp_path_factory.mktemp("broker")) as started,
        patch.dict(os.environ, SSL_CERT_FILE=str(started.authority)),
    ):
        yield started


@pytest.fixture(scope="module")
def office(stack):
    """An engine that a file's tests share, each with doors and people of its own."""
    return stack.new_engine()


@pytest.fixture
def new_face(rng):
    return lambda: face(unit_vectors(rng, 1, 128)[0])
