"""What a large body costs edge's own process."""

import socket

import psutil
import pytest
from PIL import Image

from tests.support.calls import refusal
from tests.support.photos import ADMIRAL, encoded
from tests.support.stack import running
from veilface_tools.bench.hostile import BODIES


@pytest.fixture(scope="module")
def stack(tmp_path_factory, model_dir):
    with running(tmp_path_factory.mktemp("limits") / "data") as started:
        yield started


def test_a_large_upload_is_not_spooled_to_a_file(stack):
    edge = psutil.Process(stack.pid("edge"))
    stack.http.post("/v1/people", files={"image": ADMIRAL})
    head = (
        f"POST /v1/people HTTP/1.1\r\nHost: x\r\nAuthorization: Bearer {stack.key}\r\nContent-Length: 30000000\r\n"
        "Content-Type: multipart/form-data; boundary=x\r\n\r\n"
        '--x\r\nContent-Disposition: form-data; name="image"; filename="x"\r\n\r\n'
    )
    written = edge.io_counters().write_chars
    with socket.create_connection(("127.0.0.1", int(stack.url.rpartition(":")[2]))) as connection:
        connection.sendall(head.encode() + ADMIRAL * 400)  # Far more than the socket's buffers hold.
        assert edge.io_counters().write_chars - written < 100_000


def test_hostile_bodies_are_refused_under_a_memory_cap_and_the_largest_photo_is_read(stack):
    path, edge = f"/v1/engines/{stack.new_engine()}/identify", psutil.Process(stack.pid("edge"))
    assert stack.http.post(path, content=ADMIRAL).is_success
    edge.rlimit(psutil.RLIMIT_DATA, (edge.memory_info().data + (256 << 20),) * 2)
    answers = [refusal(stack.http.post(path, content=make()))[1] for make in BODIES.values()]
    assert answers == ["too_large", "too_large", "invalid_request", "invalid_request"]
    assert refusal(stack.as_key("wrong").post(path, content=BODIES["endless body"]())) == (401, "unauthorized")
    largest = encoded(Image.new("P", (11_000, 10_000)), "PNG", transparency=0, compress_level=1, bits=1)
    assert refusal(stack.http.post(path, content=largest)) == (422, "no_face")
    assert stack.http.post(path, content=ADMIRAL + bytes((25 << 20) - len(ADMIRAL))).is_success
    assert stack.pid("edge") == edge.pid
