"""No caller holds memory, a connection or a core for long, and none keeps a door waiting meanwhile."""

import select
import socket
import threading
from concurrent.futures import ThreadPoolExecutor, as_completed
from contextlib import ExitStack, suppress

import pytest
from PIL import Image

from tests.support.calls import refusal
from tests.support.photos import ADMIRAL, encoded
from tests.support.stack import eventually, on_one_database
from veilface.runtime.web import connections, pacing
from veilface_edge import allowances, vectors

pytestmark = on_one_database


@pytest.fixture
def connect(stack):
    with ExitStack() as opened:

        def connect(request=b"", key=stack.key, length=None):
            connection = opened.enter_context(socket.socket())
            connection.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 4096)
            connection.settimeout(30)
            connection.connect(("127.0.0.1", int(stack.url.rpartition(":")[2])))
            if isinstance(request, str):
                sized = "" if length is None else f"Content-Length: {length}\r\n"
                request = f"{request} HTTP/1.1\r\nHost: x\r\nAuthorization: Bearer {key}\r\n{sized}\r\n".encode()
            connection.sendall(request)
            return connection

        yield connect


def rest_of(connection):
    """It returns only once edge has hung up."""
    received = bytearray()
    with suppress(ConnectionError):
        while data := connection.recv(1 << 16):
            received += data
    return received


def trickle(connection):
    with suppress(ConnectionError):
        eventually(lambda: select.select([connection], [], [], 0)[0] or not connection.send(b"x"), 20)
    return rest_of(connection)


def test_stalled_uploads_hold_only_their_keys_share_and_no_door(stack, engine, connect, monkeypatch):
    monkeypatch.setattr(allowances, "WAIT_SECONDS", 0)
    path, key = f"/v1/engines/{engine}/identify", stack.client.create_key(["identify"], [engine]).key
    stalled = [connect(f"POST {path}", key, 35_000_000) for _ in range(10)]
    eventually(lambda: len(select.select(stalled, [], [], 0)[0]) == 8)
    assert all(b" 429 " in each.recv(20) for each in select.select(stalled, [], [], 0)[0])
    large = ADMIRAL + bytes(3 << 20)
    assert refusal(stack.as_key(key).post(path, content=iter([large]))) == (429, "rate_limited")
    assert stack.as_key(key).post(path, content=ADMIRAL).is_success
    assert stack.http.post(path, content=large).is_success
    for each in stalled:
        each.close()
    eventually(lambda: stack.as_key(key).post(path, content=large).is_success)


def test_stalled_enrolments_take_no_doors_room(stack, engine, connect, monkeypatch):
    monkeypatch.setattr(allowances, "WAIT_SECONDS", 0)
    keys = [stack.client.create_key(["enroll"], [engine]).key for _ in range(4)]
    stalled = [connect("POST /v1/people", key, 2 << 20) for key in keys * 17]
    eventually(lambda: len(select.select(stalled, [], [], 0)[0]) == 4)
    assert refusal(stack.http.post("/v1/people", content=ADMIRAL)) == (429, "rate_limited")
    assert stack.http.post(f"/v1/engines/{engine}/identify", content=ADMIRAL).is_success


@pytest.mark.parametrize("path", ["/v1/people", "/v1/engines"])
@pytest.mark.parametrize("send", [rest_of, trickle])
def test_a_body_that_stalls_or_trickles_is_told_so_and_cut_off(connect, monkeypatch, path, send):
    monkeypatch.setattr(pacing, "SILENCE_SECONDS", 0.3)
    assert b'"reason":"too_slow"' in send(connect(f"POST {path}", length=60_000))


def test_a_head_or_a_refused_body_cannot_go_on_for_ever(connect, monkeypatch):
    refused = connect()
    # Edge has accepted that one once it answers a later one. So its head has the usual time, however slow the machine.
    assert b" 200 " in connect("GET /healthz").recv(4096)
    monkeypatch.setattr(connections, "IDLE_SECONDS", 0.3)
    refused.sendall(
        b"POST /v1/people HTTP/1.1\r\nHost: x\r\nAuthorization: Bearer wrong\r\nContent-Length: 60000\r\n\r\n"
    )
    assert b" 401 " in refused.recv(4096)
    trickle(refused)
    assert rest_of(connect()) == trickle(connect(b"GET /healthz HTTP/1.1\r\nSlow: ")) == b""
    monkeypatch.undo()
    assert b"at most 64 KB" in rest_of(connect(b"GET /healthz HTTP/1.1\r\nLong: " + b"x" * 70_000))


def test_idle_connections_make_way(stack, connect, monkeypatch):
    monkeypatch.setattr(connections, "MAX_CONNECTIONS", 20)
    idle = [connect() for _ in range(30)]
    assert stack.as_key(None).get("/healthz").is_success
    assert rest_of(idle[0]) == b""


def test_a_reply_that_is_not_read_is_dropped(stack, connect, monkeypatch):
    envelope = stack.client.seal_image(photo := ADMIRAL + bytes(12 << 20))
    monkeypatch.setattr(connections, "STALL_SECONDS", 0.3)
    log = stack.data.log("services")
    (unread := connect("POST /v1/images/open", length=len(envelope))).sendall(envelope)
    eventually(lambda: "POST /v1/images/open: 200" in log.read_text())
    assert len(rest_of(unread)) < len(photo)
    monkeypatch.undo()
    assert stack.client.open_image(envelope) == photo


def test_a_key_has_only_so_many_streams(stack, engine, connect):
    key, route = stack.client.create_key(["identify"], [engine]).key, f"GET /v1/engines/{engine}/decisions"
    streams = [connect(route, key) for _ in range(32)]
    assert all(b" 200 " in each.recv(20) for each in streams)
    assert [b" 200 " in connect(route, each).recv(20) for each in (key, stack.key)] == [False, True]
    streams[0].close()
    eventually(lambda: b" 200 " in connect(route, key).recv(20))


def test_very_large_pictures_queue_by_themselves(stack, engine, monkeypatch):
    path, released, find = f"/v1/engines/{engine}/identify", threading.Event(), vectors.find
    large = encoded(Image.new("1", (5000, 4000)), "PNG")

    def slowly(detector, photo, stopwatch):
        assert photo != large or released.wait(30)
        return find(detector, ADMIRAL, stopwatch)

    monkeypatch.setattr(vectors, "find", slowly)
    with ThreadPoolExecutor(9) as pool:
        replies = as_completed(pool.submit(stack.http.post, path, content=large) for _ in range(9))
        try:
            assert refusal(next(replies).result()) == (429, "rate_limited")
            assert stack.http.post(path, content=ADMIRAL).is_success
        finally:
            released.set()
        assert [reply.result().status_code for reply in replies] == [200] * 8
