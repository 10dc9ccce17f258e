"""Cameras against a running edge."""

import json
import os
import socket
import time
from contextlib import ExitStack, contextmanager, suppress
from fractions import Fraction

import pytest

from tests.support.calls import matched, refusal
from tests.support.photos import ADMIRAL, ASTRONAUT, encoded
from tests.support.rtsp import rtsp_camera
from tests.support.stack import eventually, on_one_database, run_command, running
from tests.support.videos import clip, frames_of, scene, write_video
from veilface.camera.connection import Connection
from veilface.camera.handshake import CameraKey
from veilface.camera.records import MAX_PAYLOAD_BYTES, TAKEN_AT, Broken, Kind, Refused, Replaced

GRACE = encoded(scene(ADMIRAL, size=(640, 480)))


def address_of(stack):
    host, port = stack.camera_address.split(":")
    return host, int(port)


def connect(stack, camera):
    return Connection(address_of(stack), CameraKey.parse(camera.key))


def sending(stack, camera):
    return {
        "VEILFACE_CAMERA_KEY": camera.key,
        "VEILFACE_CAMERA_ADDRESS": stack.camera_address,
        "VEILFACE_API_KEY": None,
    }


@contextmanager
def listening(http, engine):
    """Gives a function that returns the next decision, or None once it has waited through that many pauses."""
    with http.stream("GET", f"/v1/engines/{engine}/decisions") as reply:
        lines = reply.iter_lines()
        assert next(lines).startswith("retry")

        def following(pauses=60):
            for line in lines:
                if line.startswith("data: "):
                    return json.loads(line[6:])
                if not (pauses := pauses - (line == ":")):
                    return None
            raise EOFError

        yield following


def frames_from(stack, engine):
    return sum(camera.frames for camera in stack.client.connected_cameras(engine))


@pytest.mark.slow("postgresql")
def test_a_person_enrolled_from_one_clip_is_identified_once_from_another_and_a_stranger_is_not(stack, engine, tmp_path):
    """No one is in two of the public clips, so one is cut in two, with a second left out between the parts."""
    pictures = [frame.to_image() for frame in frames_of(clip("book.mkv"))]
    later = write_video(tmp_path / "later.mp4", pictures[40:], [Fraction(1, 30)] * len(pictures[40:]))
    person = stack.client.enroll(encoded(pictures[5], quality=95), engines=[engine], name="Signer")
    stack.client.enroll(ADMIRAL, engines=[engine])
    camera = stack.client.add_camera(engine, "Front door")
    with listening(stack.with_scopes(["identify"], [engine]), engine) as following:
        done = stack.run("camera", "send", later, **sending(stack, camera))
        assert done.returncode == 0, done.stderr
        decision = following()
        assert (decision["outcome"], decision["camera"], decision["distance"]) == ("match", camera.id, None)
        assert (decision["person"]["id"], decision["person"]["name"]) == (person.consents[0].pseudonym, "Signer")
        assert stack.run("camera", "send", clip("yes.mkv"), **sending(stack, camera)).returncode == 0
        assert following()["outcome"] == "no_match"
    assert {entry.actor for entry in stack.client.audit_log(engine=engine, action="decision")} == {camera.id}


@on_one_database
@pytest.mark.parametrize("fault", ["replayed", "reordered", "altered", "truncated", "oversized", "late"])
def test_a_bad_frame_is_refused_and_gives_no_decision(stack, engine, fault):
    with connect(stack, stack.client.add_camera(engine)) as link:
        now = TAKEN_AT.pack(int(time.monotonic() * 1000))
        if fault == "late":
            link.send(GRACE, time.monotonic() - 60)
            link.ping()
            assert frames_from(stack, engine) == 0
            return
        first, second = link._channel.seal(Kind.PING, now), link._channel.seal(Kind.FRAME, now + GRACE)
        streams = {
            "replayed": first + first + second,
            "reordered": second + first,
            "altered": first + second[:900] + bytes([second[900] ^ 1]) + second[901:],
            "truncated": first + second[:-1],
            "oversized": first + (MAX_PAYLOAD_BYTES + 18).to_bytes(4, "little"),
        }
        with suppress(ConnectionError):
            link._socket.sendall(streams[fault])
            if fault == "truncated":
                link._socket.shutdown(socket.SHUT_WR)
            link._channel.feed(b"".join(iter(lambda: link._socket.recv(4096), b"")))
        assert len(list(iter(link._channel.take, None))) <= (fault != "reordered")
    assert not list(stack.client.connected_cameras(engine))
    assert not list(stack.client.audit_log(engine=engine, action="decision"))


@on_one_database
def test_a_sender_is_told_when_another_takes_its_key_and_only_jpeg_is_passed_on(stack, engine):
    camera = stack.client.add_camera(engine)
    with connect(stack, camera) as first, connect(stack, camera) as second:
        with pytest.raises(Replaced):
            eventually(first.ping)
        for frame in (b"<html>", GRACE):
            second.send(frame, time.monotonic())
        second.ping()
        assert frames_from(stack, engine) == 1


def test_a_camera_is_refused_once_revoked_and_its_key_is_good_for_nothing_else(stack, engine):
    camera = stack.client.add_camera(engine)
    for method, path in (("POST", f"/v1/engines/{engine}/identify"), ("GET", "/v1/engines")):
        assert refusal(stack.as_key(camera.key).request(method, path, content=GRACE)) == (403, "forbidden")
    with pytest.raises(Broken):
        Connection(address_of(stack), CameraKey.generate(camera.id))
    with connect(stack, camera) as link:
        assert stack.client.revoke_camera(camera.id).revoked_at
        with pytest.raises(Refused, match="revoked"):
            eventually(lambda: link.wait_for_room() or link.send(GRACE, time.monotonic()))
    with pytest.raises(Refused, match="revoked"):
        connect(stack, camera)
    assert not list(stack.client.audit_log(engine=engine, action="decision"))
    assert camera.id in [each.id for each in stack.client.cameras()]
    assert camera.id not in stack.http.get("/v1/keys?limit=1000").text


@on_one_database
def test_stalled_senders_and_viewers_hold_up_no_other_and_a_view_is_authorised(stack):
    engine = stack.new_engine(liveness="off")  # The frame is a portrait on a plain ground, which is no live face.
    stack.client.enroll(ADMIRAL, engines=[engine], name="Grace")
    stalled, camera = (stack.client.add_camera(engine) for _ in range(2))
    live, viewer = f"/v1/engines/{engine}/cameras/{camera.id}/live", stack.client.create_key(["photos"], [engine])
    with ExitStack() as exits:
        hold = exits.enter_context
        hold(connect(stack, stalled))._socket.sendall((5000).to_bytes(4, "little") + b"part")
        for _ in range(150):
            hold(socket.create_connection(address_of(stack))).sendall(b"VFCL")
        link, following = hold(connect(stack, camera)), hold(listening(stack.http, engine))
        hold(stack.http.stream("GET", live))
        for frame in [GRACE[:3] + os.urandom(MAX_PAYLOAD_BYTES - 11)] * 8 + [GRACE]:
            link.wait_for_room()
            link.send(frame, time.monotonic())
        assert following()["person"]["name"] == "Grace"
        other = stack.new_engine()
        assert stack.with_scopes(["photos"], [other]).get(live.replace(engine, other)).status_code == 404
        chunks, seen = hold(stack.as_key(viewer.key).stream("GET", live)).iter_bytes(), b""
        while GRACE not in seen:
            seen += next(chunks)
        stack.client.revoke_key(viewer.id)
        assert b"--frame" not in b"".join(chunks)
        link.ping()
    assert [e.reference for e in stack.client.audit_log(actor=viewer.id, action="camera.viewed")] == [camera.id]
    assert not [path for path in stack.data.path.rglob("*") if path.is_file() and GRACE[2000:2032] in path.read_bytes()]


@on_one_database
def test_an_rtsp_stream_is_sent_and_opened_again_and_its_password_is_not_shown(stack, engine):
    stack.client.enroll(ASTRONAUT, engines=[engine], name="Eileen")
    with (
        rtsp_camera(scene(ASTRONAUT, size=(640, 480)), 40) as (url, showings),
        listening(stack.http, engine) as following,
    ):
        sender = stack.start("camera", "send", url, **sending(stack, stack.client.add_camera(engine)))
        try:
            assert following()["person"]["name"] == "Eileen"
            eventually(lambda: len(showings) > 1)
        finally:
            sender.terminate()
        assert "hunter2" not in "".join(sender.communicate())
    assert sender.returncode == 0


@pytest.mark.slow
def test_a_sender_rides_out_a_restart_of_edge_and_a_rotation_and_ends_when_revoked(tmp_path, model_dir):
    video = write_video(tmp_path / "door.mp4", [scene(ADMIRAL, size=(640, 480))] * 5, [0.1] * 5, rotation=90)
    with running(tmp_path / "data", VEILFACE_MODEL_DIR=model_dir) as stack:
        engine = stack.new_engine(pseudonyms=False, liveness="off")
        person, camera = stack.client.enroll(ADMIRAL, engines=[engine]), stack.client.add_camera(engine)
        assert "cannot be read" in stack.run("camera", "send", "missing.mp4", **sending(stack, camera)).stderr
        sender = stack.start("camera", "send", video, "--loop", **sending(stack, camera))
        try:
            eventually(lambda: frames_from(stack, engine))
            stack.client.rotate("records")
            stack.client.wait_until_rotated()
            stack.client.destroy_keys()
            stack.kill("edge")
            eventually(lambda: frames_from(stack, engine))
            eventually(lambda: len(list(stack.client.audit_log(action="decision", person_id=person.id))) > 1)
            stack.client.revoke_camera(camera.id)
            assert "revoked" in sender.communicate(timeout=60)[1]
        finally:
            sender.kill()
        assert sender.returncode == 2
        assert matched(stack.client.identify(engine, ADMIRAL)) == person.id
        assert "Traceback" not in stack.data.log("edge").read_text()


@pytest.mark.slow
def test_the_benchmark_reports_the_link_beside_its_baseline(tmp_path):
    report = json.loads(run_command(tmp_path, "bench", "camera", "--frames", 5, "--json").stdout)
    assert min(report["frames_per_second"], report["unencrypted_frames_per_second"]) > 0
