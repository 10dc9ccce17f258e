"""The client against a running stack."""

import io
import time
from datetime import UTC, datetime, timedelta
from pathlib import Path

import pytest
import segno

from tests.support.calls import face
from tests.support.photos import ADMIRAL, encoded
from tests.support.stack import eventually, on_one_database
from tests.support.videos import scene
from veilface.camera.connection import Connection
from veilface.camera.handshake import CameraKey
from veilface.client import ApiError, Client
from veilface_tools.synthetic import unit_vectors

pytestmark = on_one_database


def test_a_key_learns_what_it_may_do(stack, engine):
    key = stack.client.create_key(["identify"], [engine])
    with Client(stack.url, key.key) as door:
        door.ping()
        assert door.whoami().model_dump(exclude_none=True) == {
            "id": key.id,
            "scopes": ["identify"],
            "engines": [engine],
        }


def test_a_qr_code_is_of_its_text(stack):
    rows = stack.client.qr_code("hello").rows
    assert [tuple(map(int, row)) for row in rows] == list(segno.make_qr("hello", error="m").matrix_iter())


def test_timings_count_each_decision(stack, engine, rng):
    before = stack.client.timings().decisions
    stack.client.identify(engine, face(unit_vectors(rng, 1, 128)[0]))
    assert stack.client.timings().decisions == before + 1


def test_a_lock_out_is_not_waited_out_and_an_admin_ends_it(stack, rng, waits):
    engine, (own, other) = stack.new_engine(lockout_attempts=1, lockout_seconds=50), unit_vectors(rng, 2, 128)
    with Client(stack.url, stack.key, retries=3) as client:
        person = client.enroll(face(own), engines=[engine]).id
        assert client.verify(engine, person, face(other)).outcome == "no_match"
        with pytest.raises(ApiError) as raised:
            client.verify(engine, person, face(own))
        assert (raised.value.reason, 0 < raised.value.retry_after <= 51, waits) == ("locked_out", True, [])
        client.end_lockout(engine, person)
        assert client.verify(engine, person, face(own)).outcome == "match"


def test_an_enrolment_whose_reply_was_lost_happens_once(stack, engine, server, waits, rng):
    def relayed(request):
        headers = {name: request.headers[name] for name in ("Idempotency-Key", "Content-Type")}
        reply = stack.http.post(request.target, content=request.body, headers=headers)
        return (reply.status_code, reply.json(), {}) if len(server.requests) > 1 else None

    server.replies = [relayed]
    person = Client(server.url, "key", retries=1).enroll(face(unit_vectors(rng, 1, 128)[0]), engines=[engine])
    assert len(server.requests) == 2
    assert [found.id for found in stack.client.people(engine=engine)] == [person.id]


def test_lists_are_whole_in_either_order_and_follow_their_filters(stack, engine, rng):
    people = [stack.client.enroll(face(vector), engines=[engine]).id for vector in unit_vectors(rng, 5, 128)]
    assert [person.id for person in stack.client.people(engine=engine, limit=2)] == people
    wanted = {"engine": engine, "action": "consent.granted", "limit": 2, "newest_first": True}
    soon = datetime.now(UTC) + timedelta(hours=1)
    assert [entry.person_id for entry in stack.client.audit_log(**wanted, until=soon)] == people[::-1]
    assert list(stack.client.audit_log(**wanted, since=soon)) == []
    tokens = [stack.client.create_token(person).id for person in people[:2]]
    assert [key.id for key in stack.client.keys(kind="token", person_id=people[1])] == tokens[1:]


def test_a_consent_keeps_its_end_until_that_is_removed(stack, engine):
    person, end = stack.client.enroll(ADMIRAL).id, datetime(2099, 1, 1, tzinfo=UTC)
    changes = ({"expires_at": end}, {"expires_at": None}, {"remove_end": True})
    assert [stack.client.opt_in(person, engine, **terms).expires_at for terms in changes] == [end, end, None]


def test_a_live_view_shows_a_camera_until_it_leaves(stack, engine):
    camera, frame = stack.client.add_camera(engine), encoded(scene(ADMIRAL))
    host, port = stack.camera_address.split(":")
    with Connection((host, int(port)), CameraKey.parse(camera.key)) as connection:
        connection.send(frame, time.monotonic())
        eventually(lambda: any(each.frames for each in stack.client.connected_cameras(engine)))
        frames = stack.client.live_view(engine, camera.id)
        assert next(frames) == frame
    assert list(frames) == []


@pytest.mark.parametrize("face", ["photo.jpg", Path("photo.jpg"), io.BytesIO(b"a\nphoto")])
def test_a_path_or_an_open_file_in_place_of_a_photo_is_explained(stack, face):
    with pytest.raises(TypeError, match="read_bytes"):
        stack.client.identify("office", face)
