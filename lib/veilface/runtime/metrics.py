"""What Prometheus reads, and the probes of whoever runs the service, on a plain port of their own."""

import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4, Gauge, Histogram, disable_created_metrics, generate_latest
from prometheus_client.registry import Collector

from veilface.errors import Explained
from veilface.runtime.settings import Address

disable_created_metrics()  # type: ignore[no-untyped-call]

BUCKETS = (0.002, 0.005, 0.01, 0.025, 0.05, 0.1, 0.15, 0.25, 0.5, 0.75, 1, 1.5, 2, 3, 5, 10, 30)

requests = Histogram("veilface_request_seconds", "HTTP requests", ["method", "route", "status"], buckets=BUCKETS)
calls = Histogram("veilface_call_seconds", "gRPC calls that were served", ["verb", "code"], buckets=BUCKETS)
certificate_expiry = Gauge("veilface_certificate_expiry_timestamp_seconds", "When this service's certificate ends")


@contextmanager
def serving(address: Address, own: Collector, is_ready: Callable[[], bool]) -> Iterator[None]:
    class Handler(BaseHTTPRequestHandler):
        timeout = 5

        def do_GET(self) -> None:
            status = {"/metrics": 200, "/healthz": 200, "/readyz": 200 if is_ready() else 503}.get(self.path, 404)
            body = generate_latest() + generate_latest(own) if self.path == "/metrics" else b""
            self.send_response(status)
            self.send_header("Content-Type", CONTENT_TYPE_PLAIN_0_0_4)
            self.end_headers()
            self.wfile.write(body)

        def log_message(self, *_: object) -> None:
            pass

    class Server(ThreadingHTTPServer):
        def handle_error(self, *_: object) -> None:
            """A prober that hangs up is no news, and the default prints what is not JSON."""

    try:
        server = Server(address, Handler)
    except OSError as error:
        raise Explained(f"Cannot serve metrics on {address}: {error.strerror}.") from None
    threading.Thread(target=server.serve_forever, args=[3600], name="metrics", daemon=True).start()
    with server:
        yield
