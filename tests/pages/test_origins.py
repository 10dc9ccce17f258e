"""Browser apps on other origins."""

import threading
from contextlib import contextmanager
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import pytest

from tests.support.threads import threaded
from veilface.errors import Explained
from veilface.runtime.settings import read_settings
from veilface_edge.settings import EdgeSettings

_CALLS = """async ([url, key, limited]) => {
  const call = (method, path, body, bearer = key) => fetch(url + path, {
    method,
    body: body && JSON.stringify(body),
    headers: {Authorization: `Bearer ${bearer}`, "Content-Type": "application/json", "Idempotency-Key": path},
  }).then(
    async (reply) => ({status: reply.status, headers: Object.fromEntries(reply.headers), body: await reply.json()}),
    (error) => error.name,
  );
  const newcomer = {embedding: [1, 0], model: "small", engines: ["app"]};
  return {
    first: await call("POST", "/v1/people", newcomer),
    again: await call("POST", "/v1/people", newcomer),
    changed: await call("PATCH", "/v1/engines/app", {lockout_seconds: 9}),
    unknown: await call("GET", "/v1/whoami", undefined, "vf_wrong"),
    limited: await call("GET", "/v1/whoami", undefined, limited),
    cookie: await call("GET", "/remembered/veilface-kiosk"),
    ready: await fetch(url + "/readyz").catch((error) => error.name),
  };
}"""


@contextmanager
def app_in(folder):
    with ThreadingHTTPServer(("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=folder)) as server:
        threading.Thread(target=server.serve_forever, args=[0.05], daemon=True).start()
        yield f"http://127.0.0.1:{server.server_address[1]}"
        server.shutdown()


def test_an_app_on_a_listed_origin_calls_the_api_and_no_other_does(browser, tmp_path, model_dir):
    (empty := tmp_path / "app").mkdir()
    with (
        app_in(empty) as listed,
        app_in(empty) as unlisted,
        threaded(tmp_path / "data", VEILFACE_ALLOWED_ORIGINS=f"https://app.example, {listed}/") as stack,
        browser.new_context() as context,
    ):
        stack.client.create_engine("app", model="small", dimension=2, threshold=0.5)
        key, limited = (stack.client.create_key(["manage"], ["app"], rate_limit=limit).key for limit in (0, 1))
        assert "access-control-allow-origin" not in stack.as_key(limited).get("/v1/whoami").headers
        page, seen = context.new_page(), {}
        for origin in (unlisted, listed):
            page.goto(origin)
            seen[origin] = page.evaluate(_CALLS, [stack.url, key, limited])
            assert stack.client.engine("app").people == (origin == listed)
    assert set(seen[unlisted].values()) == {"TypeError"}
    first, again, changed, unknown, limited, *rest = seen[listed].values()
    assert [each["status"] for each in (first, again, changed, unknown, limited)] == [201, 201, 200, 401, 429]
    assert first["body"]["id"] == again["body"]["id"]
    assert "dur=" in first["headers"]["server-timing"]
    assert int(limited["headers"]["retry-after"]) > 0
    assert unknown["body"]["code"] == "unauthorized"
    assert rest == ["TypeError"] * 2


def origins_of(tmp_path, listed):
    addresses = dict.fromkeys(("auth_rpc_address", "auth_http_address", "keyvault_address", "gpu_crypto_address"), "")
    given = {} if listed is None else {"allowed_origins": listed}
    return read_settings(EdgeSettings, tls_dir=tmp_path, port=1, **addresses, **given).allowed_origins


def test_origins_are_read_as_a_browser_writes_them(tmp_path):
    assert origins_of(tmp_path, None) == ()
    listed = "HTTPS://App.Example:443/,http://localhost:3000 http://[::1]:80"
    assert origins_of(tmp_path, listed) == ("https://app.example", "http://localhost:3000", "http://[::1]")


@pytest.mark.parametrize(
    "text",
    [
        "*",
        "null",
        "app.example",
        "https://*.example",
        "https://app.example/path",
        "https://é.example",
        "http://a:70000",
        "https://user:secret@app.example",
    ],
)
def test_a_malformed_origin_is_named(tmp_path, text):
    with pytest.raises(Explained, match=r"VEILFACE_ALLOWED_ORIGINS: '.*' is not an origin") as caught:
        origins_of(tmp_path, f"https://app.example,{text}")
    assert "secret" not in str(caught.value)
