"""A camera that serves Motion JPEG over HTTP, on loopback."""

import threading
import time
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from PIL import Image

from tests.support.photos import encoded

FRAME = encoded(Image.new("RGB", (64, 48)))


@contextmanager
def http_camera(port=0, statuses=(), tls=None, moved_to=None, document=None):
    """It answers with each of `statuses` before it streams. Gives its address, and each request's password."""
    asked, waiting = [], list(statuses)

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            asked.append(self.headers["Authorization"])
            self.send_response(status := waiting.pop(0) if waiting else 302 if moved_to else 200)
            self.send_header("Location", moved_to or "/")
            self.send_header("Content-Type", "text/plain" if document else "multipart/x-mixed-replace; boundary=b")
            self.end_headers()
            with suppress(OSError):
                self.wfile.write(document or b"")
                for _ in range(20 * (status == 200 and not document)):
                    part = b"--b\r\nContent-Type: image/jpeg\r\nContent-Length: %d\r\n\r\n%b\r\n"
                    self.wfile.write(part % (len(FRAME), FRAME))
                    time.sleep(0.02)

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", port), Handler) as server:
        if tls:
            server.socket = tls.wrap_socket(server.socket, server_side=True)
        threading.Thread(target=server.serve_forever, args=[0.02], daemon=True).start()
        try:
            yield f"{'https' if tls else 'http'}://door:hunter2@127.0.0.1:{server.server_address[1]}/live", asked
        finally:
            server.shutdown()
