"""Data folders that released versions wrote. The first has a purge still to do, and the second has clusters.

The third has consents, a linked engine, a camera, a sealed video and a backup, after a rotation of every key.
"""

import hashlib
import json
import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import numpy as np
import pytest

from tests.support.calls import face, matched
from tests.support.stack import run_command
from tests.support.threads import threaded
from veilface.camera.connection import Connection
from veilface.camera.handshake import CameraKey
from veilface.client import Client
from veilface.models.catalogue import FACENET
from veilface.models.tables import SHIPPED
from veilface.sealing.schemes import Scheme

FIXTURES = sorted((Path(__file__).parents[1] / "fixtures").glob("data-*.tar.xz"))


def as_if_written_today(database):
    """A stored reply lasts a day and a token a year, and a fixture has to outlast both."""
    with closing(sqlite3.connect(database)) as connection, connection:
        connection.execute("UPDATE replies SET created_at = datetime('now')")
        if connection.execute("SELECT 1 FROM pragma_table_info('api_keys') WHERE name = 'expires_at'").fetchone():
            connection.execute("UPDATE api_keys SET expires_at = datetime('now', '+1 day') WHERE expires_at NOT NULL")


def holds(reply, stored):
    """Fields may have been added since, at any depth."""
    if isinstance(stored, dict):
        return all(holds(reply[name], value) for name, value in stored.items())
    if isinstance(stored, list):
        return all(holds(*pair) for pair in zip(reply, stored, strict=True))
    return reply == stored


@pytest.mark.parametrize("fixture", FIXTURES, ids=lambda path: path.name)
def test_a_released_data_folder_opens_whole_and_can_be_changed(tmp_path, fixture, model_dir):
    shutil.unpack_archive(fixture, tmp_path / "data")
    as_if_written_today(tmp_path / "data/auth/veilface.db")
    expected = json.loads((tmp_path / "data/expected.json").read_text())
    vectors, people = np.array(expected["vectors"]), expected["people"]
    with threaded(tmp_path / "data", VEILFACE_MODEL_DIR=model_dir if "camera" in expected else None) as stack:
        assert stack.client.wait_until_purged(expected["receipt"]).state == "purged"
        replay = stack.http.post("/v1/people", json=expected["request"], headers={"Idempotency-Key": "stored"})
        assert holds(replay.json(), expected["reply"])
        assert stack.client.person(people[-1]).attributes == expected["request"]["attributes"]
        for scheme in Scheme:
            envelope = (tmp_path / f"data/{scheme.label}.sealed").read_bytes()
            assert stack.client.open_image(envelope) == (tmp_path / "data/image.png").read_bytes()
        kept = expected["photo"]
        assert hashlib.sha256(stack.client.photo(kept["person"], kept["id"])).hexdigest() == kept["sha256"]
        people[0] = stack.client.enroll(face(vectors[0], FACENET), engines=["office"]).id
        assert [matched(stack.client.identify("office", face(vector, FACENET))) for vector in vectors] == people
        engine = stack.client.engine("office")
        assert (engine.liveness, engine.liveness_threshold) == ("passive", 0.3)
        assert engine.people == sum("office" in person.engines for person in stack.client.people())
        assert engine.verify_threshold == SHIPPED[FACENET].points[4].distance < 0.75
        assert next(stack.client.people(external_id=expected["request"]["external_id"])).id == people[-1]
        if "clusters" in expected:
            assert engine.cluster_count == expected["clusters"]
            assert "search_route" in stack.client.identify("office", face(vectors[1], FACENET)).milliseconds
        if "camera" not in expected:
            return
        assert stack.client.verify_audit().intact
        consents = Client(stack.url, expected["token"]).person("me").model_dump(mode="json")["consents"]
        assert consents == [consent | {"exempt": False} for consent in expected["consents"]]
        assert [event["type"] for event in stack.http.get("/v1/engines/vendor/events").json()["items"]] == [
            "person.opted_in"
        ]
        assert stack.run("video", "open", "data/sealed.mp4", "opened.mp4").returncode == 0
        host, port = stack.camera_address.split(":")
        with Connection((host, int(port)), CameraKey.parse(expected["camera"])):
            assert len(list(stack.client.connected_cameras("office"))) == 1
    again = ["restore", "data/backup.db", "--keys", "data/backup.tar", "--without-ledger", "--data", "restored"]
    assert run_command(tmp_path, *again).returncode == 0
