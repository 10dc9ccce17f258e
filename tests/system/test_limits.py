"""What the real processes listen on, and what a large body or a full queue costs them."""

import os
import signal
import socket
import sqlite3
import ssl
from concurrent.futures import ThreadPoolExecutor, as_completed
from contextlib import closing

import httpx
import psutil
import pytest
from PIL import Image

from tests.support.calls import body, face, matched, refusal
from tests.support.photos import ADMIRAL, encoded
from tests.support.stack import failed_start, running
from veilface_tools.bench.hostile import BODIES
from veilface_tools.embedded.deployment import SERVICES
from veilface_tools.synthetic import unit_vectors


@pytest.fixture(scope="module")
def stack(tmp_path_factory, model_dir):
    with running(tmp_path_factory.mktemp("limits") / "data", VEILFACE_MAX_REQUESTS=2) as started:
        yield started


def test_services_listen_on_loopback_and_auth_wants_a_certificate(stack):
    processes = {name: psutil.Process(stack.pid(name)) for name in SERVICES}
    listening = [c.laddr for p in processes.values() for c in p.net_connections() if c.status == psutil.CONN_LISTEN]
    assert [address.ip.removeprefix("::ffff:") for address in listening] == ["127.0.0.1"] * 10
    url = f"https://{processes['edge'].environ()['VEILFACE_AUTH_HTTP_ADDRESS']}/healthz"
    edge = stack.data.identity("edge")

    def ask(context):
        with httpx.Client(verify=context, trust_env=False) as client:
            return client.get(url, extensions={"sni_hostname": "auth"})

    assert ask(edge.client_context()).is_success
    with pytest.raises((httpx.TransportError, ssl.SSLError)):
        ask(ssl.create_default_context(cafile=edge.authority))
    assert "already running" in failed_start(stack.data.path)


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


def test_a_full_queue_answers_429_and_a_restart_is_ready_only_once_loaded(stack, rng):
    (vector,) = unit_vectors(rng, 1, 128)
    with ThreadPoolExecutor(6) as pool:
        engine = stack.new_engine()
        person = stack.client.enroll(face(vector), engines=[engine]).id
        stack.client.wait_until_compacted(engine)
        os.kill(stack.pid("keyvault"), signal.SIGSTOP)
        try:
            calls = [
                pool.submit(stack.http.post, f"/v1/engines/{engine}/identify", json=body(vector)) for _ in range(6)
            ]
            replies = (call.result() for call in as_completed(calls))
            for _ in range(4):
                assert refusal(reply := next(replies)) == (429, "rate_limited")
                assert reply.headers["Retry-After"]
        finally:
            os.kill(stack.pid("keyvault"), signal.SIGCONT)
        assert [reply.json()["person"]["id"] for reply in replies] == [person] * 2

        stack.kill("auth")
        # Were the block not in memory by now, this would lose it.
        with closing(sqlite3.connect(stack.data.database)) as database, database:
            database.execute("UPDATE block_contents SET ciphertexts = x'00'")
        assert matched(stack.client.identify(engine, face(vector))) == person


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
