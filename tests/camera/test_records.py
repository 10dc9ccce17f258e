import subprocess
import sys

import pytest
from hypothesis import given
from hypothesis import strategies as st

from veilface import _ascon
from veilface.camera.handshake import Answer, CameraKey, Greeting, bind
from veilface.camera.records import Broken, Kind
from veilface.runtime.ids import new_id

KEY = CameraKey.generate(new_id())


def ends(greeting=None, secret=KEY.handshake_secret):
    greeting = greeting or Greeting(KEY)
    answer = Answer(greeting.hello)
    return greeting.finish(answer.encapsulation), answer.finish(bind(secret, answer.transcript_hash))


@given(st.lists(st.binary(max_size=500), max_size=8), st.integers(1, 700))
def test_records_arrive_whole_however_the_stream_is_cut_up(payloads, piece):
    camera, edge = ends()
    stream, got = b"".join(camera.seal(Kind.FRAME, payload) for payload in payloads), []
    for start in range(0, len(stream), piece):
        edge.feed(stream[start : start + piece])
        got += iter(edge.take, None)
    assert got == [(Kind.FRAME, payload) for payload in payloads]


def test_no_nonce_repeats_under_a_key_even_if_either_side_replays_its_handshake(monkeypatch):
    used, seal = [], _ascon.seal
    monkeypatch.setattr(_ascon, "seal", lambda key, nonce, *rest: used.append((key, nonce)) or seal(key, nonce, *rest))
    greeting = Greeting(KEY)
    old_answer = Answer(greeting.hello).encapsulation
    channels = [
        channel for _ in range(20) for channel in (*ends(), ends(greeting)[1], Greeting(KEY).finish(old_answer))
    ]
    for channel in channels * 5:
        channel.seal(Kind.PING)
    assert len(set(used)) == len(used) == 400


def test_a_record_opens_only_at_the_other_end_of_its_own_connection():
    camera, _ = ends(greeting := Greeting(KEY))
    record = camera.seal(Kind.KEY, b"key")
    impostor = ends(secret=bytes(32))
    for receiver, sent in ((camera, record), (ends(greeting)[1], record), (impostor[0], impostor[1].seal(Kind.ACK))):
        receiver.feed(sent)
        with pytest.raises(Broken):
            receiver.take()


def test_the_sender_needs_no_face_model_and_no_service_library():
    program = "import sys, veilface.camera.__main__, veilface.camera.sender; print(*sys.modules)"
    loaded = set(subprocess.run([sys.executable, "-c", program], capture_output=True, text=True).stdout.split())
    assert "av" in loaded
    assert not loaded & {"onnxruntime", "tenseal", "cv2", "grpc", "fastapi", "pydantic", "httpx", "veilface.faces"}
