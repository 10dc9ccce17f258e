"""The nginx configuration that we ship, and what the client makes of one that is set up badly."""

import re
import socket
import ssl
import subprocess
from contextlib import contextmanager
from pathlib import Path

import httpx
import pytest

from tests.support import servers
from tests.support.calls import refusal
from tests.support.photos import ADMIRAL
from tests.support.stack import eventually, on_one_database
from veilface.client import ApiError, Client
from veilface.runtime.web import connections, pacing
from veilface_edge.intake.batch import MAX_BATCH_BYTES
from veilface_edge.intake.submission import MAX_BODY_BYTES
from veilface_edge.parts import BULK_SECONDS

SITE = (Path(__file__).parents[2] / "deploy/nginx/veilface.conf").read_text()


def setting(name):
    return int(re.search(rf"\b{name} (\d+)[ms];", SITE)[1])


@contextmanager
def proxy(folder, upstream, **changes):
    key = ["-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256", "-nodes", "-keyout", "privkey.pem"]
    named = ["-subj", "/CN=test", "-addext", "subjectAltName=IP:127.0.0.1", "-out", "fullchain.pem"]
    subprocess.run(["openssl", "req", "-x509", *key, *named], cwd=folder, check=True, capture_output=True)
    port = servers.free_port()
    site = SITE.replace("127.0.0.1:8000", upstream).replace("listen 443", f"listen 127.0.0.1:{port}")
    site = re.sub("/etc/ssl/veilface|/var/log/nginx", str(folder), site)
    for name, value in changes.items():
        site = re.sub(rf"\b{name} \w+;", f"{name} {value};", site)
    with servers.nginx(folder, site, port):
        yield f"https://127.0.0.1:{port}"


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("nginx")


@pytest.fixture(scope="module")
def http(stack, folder):
    with proxy(folder, stack.url.removeprefix("http://")) as url:
        trust, headers = ssl.create_default_context(cafile=folder / "fullchain.pem"), stack.http.headers
        with httpx.Client(base_url=url, verify=trust, headers=headers, trust_env=False, timeout=60) as client:
            yield client


def test_its_limits_leave_it_to_edge_to_refuse():
    assert setting("client_max_body_size") << 20 > max(MAX_BATCH_BYTES, MAX_BODY_BYTES)
    assert min(setting("proxy_read_timeout"), setting("proxy_send_timeout")) > BULK_SECONDS
    assert setting("client_body_timeout") > pacing.SILENCE_SECONDS
    assert setting("send_timeout") > connections.STALL_SECONDS
    assert setting("keepalive_timeout") < connections.IDLE_SECONDS


@on_one_database
def test_a_large_photo_passes_whole_or_in_chunks_and_edge_s_refusals_come_back(http, engine):
    route, photo = f"/v1/engines/{engine}/identify", ADMIRAL + bytes(8 << 20)
    form = httpx.Request("POST", "/", files={"image": photo})
    for content in (form.read(), iter([form.read()])):
        reply = http.post(route, content=content, headers={"Content-Type": form.headers["Content-Type"]})
        assert "outcome" in reply.json()
    assert refusal(http.post(route, files={"image": bytes(MAX_BODY_BYTES)})) == (413, "too_large")
    assert refusal(http.post(route, files={"image": photo}, headers={"Authorization": "Bearer no"}))[0] == 401


@on_one_database
def test_a_stream_is_not_held_back(http, engine):
    with http.stream("GET", f"/v1/engines/{engine}/decisions", timeout=10) as reply:
        assert next(reply.iter_lines()) == "retry: 1000"


def test_a_reply_to_a_slow_reader_is_not_put_in_a_file(tmp_path):
    size = 32 << 20
    with socket.create_server(("127.0.0.1", 0)) as edge, proxy(tmp_path, f"127.0.0.1:{edge.getsockname()[1]}") as url:
        trust = ssl.create_default_context(cafile=tmp_path / "fullchain.pem")
        with trust.wrap_socket(socket.socket(), server_hostname="127.0.0.1") as reader:
            reader.connect(("127.0.0.1", httpx.URL(url).port))
            reader.sendall(b"GET / HTTP/1.1\r\nHost: test\r\n\r\n")
            with edge.accept()[0] as connection, pytest.raises(TimeoutError):  # It takes no more than it can pass on.
                connection.settimeout(0.5)
                connection.sendall(b"HTTP/1.1 200 OK\r\nContent-Length: %d\r\n\r\n%b" % (size, bytes(size)))


def test_the_client_explains_each_of_a_proxy_s_own_pages_and_the_logs_name_no_one(tmp_path, monkeypatch):
    def failure(call):
        with pytest.raises(ApiError) as raised:
            call()
        return raised.value.status, raised.value.code, raised.value.detail

    with (
        socket.create_server(("127.0.0.1", 0)) as frozen,
        proxy(
            tmp_path, f"127.0.0.1:{frozen.getsockname()[1]}", client_max_body_size="1m", proxy_read_timeout="100ms"
        ) as url,
    ):
        monkeypatch.setenv("SSL_CERT_FILE", str(tmp_path / "fullchain.pem"))
        with Client(url, "key") as client:
            failures = [failure(lambda: client.identify("Hopper", bytes(8 << 20)))]
            failures.append(failure(lambda: list(client.people(external_id="Hopper"))))
            frozen.close()
            failures.append(failure(lambda: list(client.people(external_id="Hopper"))))
        eventually(lambda: len((tmp_path / "veilface.log").read_text().splitlines()) == 3)
    expected = (
        (413, "too_large", "client_max_body_size"),
        (504, "unavailable", "gave up"),
        (502, "unavailable", "reach"),
    )
    for (status, code, detail), (*wanted, words) in zip(failures, expected, strict=True):
        assert [status, code] == wanted
        assert words in detail
    assert not re.search(r"Hopper|127\.0\.0\.1", "".join(log.read_text() for log in tmp_path.glob("*.log")))
