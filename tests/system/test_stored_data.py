"""Data folders that released versions wrote. The first has a purge still to do, and the second has clusters."""

import hashlib
import json
import tarfile
from pathlib import Path

import numpy as np
import pytest

from tests.support.calls import face, matched
from tests.support.stack import running
from veilface.sealing.schemes import Scheme

FIXTURES = sorted((Path(__file__).parents[1] / "fixtures").glob("data-*.tar.xz"))


@pytest.mark.parametrize("fixture", FIXTURES, ids=lambda path: path.name)
def test_a_released_data_folder_opens_whole_and_can_be_changed(tmp_path, fixture):
    with tarfile.open(fixture) as archive:
        archive.extractall(tmp_path / "data", filter="data")
    expected = json.loads((tmp_path / "data/expected.json").read_text())
    vectors, people = np.array(expected["vectors"]), expected["people"]
    with running(tmp_path / "data") as stack:
        assert stack.client.wait_until_purged(expected["receipt"]).state == "purged"
        replay = stack.http.post("/v1/people", json=expected["request"], headers={"Idempotency-Key": "stored"})
        assert replay.json().items() >= expected["reply"].items()
        assert stack.client.person(people[-1]).attributes == expected["request"]["attributes"]
        for scheme in Scheme:
            envelope = (tmp_path / f"data/{scheme.label}.sealed").read_bytes()
            assert stack.client.open_image(envelope) == (tmp_path / "data/image.png").read_bytes()
        kept = expected["photo"]
        assert hashlib.sha256(stack.client.photo(kept["person"], kept["id"])).hexdigest() == kept["sha256"]
        people[0] = stack.client.enroll(face(vectors[0]), engines=["office"]).id
        assert [matched(stack.client.identify("office", face(vector))) for vector in vectors] == people
        engine = stack.client.engine("office")
        assert engine.people == sum("office" in person.engines for person in stack.client.people())
        if "clusters" in expected:
            assert engine.cluster_count == expected["clusters"]
            assert "search_route" in stack.client.identify("office", face(vectors[1])).milliseconds
