import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from types import SimpleNamespace

import pytest
import tenacity.nap


class Scripted(BaseHTTPRequestHandler):
    """Gives the server's `replies` in turn, and the last for ever. Each is a status, a body and headers.

    None hangs up, a list for a body is written piece by piece, and a function makes a reply from the request.
    """

    def answer(self):
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        request = SimpleNamespace(method=self.command, target=self.path, headers=self.headers, body=body)
        self.server.requests.append(request)
        reply = self.server.replies.pop(0) if len(self.server.replies) > 1 else self.server.replies[0]
        if reply := reply(request) if callable(reply) else reply:
            status, content, headers = reply
            self.send_response(status)
            for name, value in (headers | {"Transfer-Encoding": "chunked"}).items():
                self.send_header(name, value)
            self.end_headers()
            for piece in [*(content if isinstance(content, list) else [json.dumps(content).encode()]), b""]:
                self.wfile.write(b"%x\r\n%b\r\n" % (len(piece), piece))

    do_GET = do_POST = do_PUT = do_PATCH = do_DELETE = answer  # noqa: N815

    def log_message(self, *_):
        pass


@pytest.fixture
def server():
    with ThreadingHTTPServer(("127.0.0.1", 0), Scripted) as started:
        started.url, started.requests = f"http://127.0.0.1:{started.server_port}", []
        threading.Thread(target=started.serve_forever, args=[0.01], daemon=True).start()
        yield started
        started.shutdown()


@pytest.fixture
def waits(monkeypatch):
    """The seconds between tries, which are noted and not slept."""
    noted = []
    monkeypatch.setattr(tenacity.nap, "time", SimpleNamespace(sleep=noted.append))
    return noted
