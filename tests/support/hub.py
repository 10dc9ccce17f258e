"""A stand-in for Hugging Face on loopback, which serves a folder's files under any path."""

import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, HTTPServer


class Hub(HTTPServer):
    def __init__(self, folder):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.folder, self.url, self.asked = folder, f"http://127.0.0.1:{self.server_port}", []
        # What befalls the next downloads, in order: "cut", "altered", or a status.
        self.faults = []


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        name = self.path.rpartition("/")[2]
        if "/resolve/" in self.path:  # The real one also sends its files from elsewhere.
            self.server.asked.append(self.path)
            return self._answer(302, Location=f"/store/{name}")
        fault = self.server.faults.pop(0) if self.server.faults else None
        if isinstance(fault, int):
            return self._answer(fault)
        content = (self.server.folder / name).read_bytes() + b"\0" * (fault == "altered")
        self._answer(200, len(content))
        return self.wfile.write(content[: len(content) // 2] if fault == "cut" else content)

    def _answer(self, status, length=0, **headers):
        self.send_response(status)
        for name, value in (headers | {"Content-Length": str(length)}).items():
            self.send_header(name, value)
        self.end_headers()

    def log_message(self, *_):
        pass


@contextmanager
def serving(folder):
    with Hub(folder) as hub:
        threading.Thread(target=hub.serve_forever, args=[0.02], daemon=True).start()
        yield hub
        hub.shutdown()
