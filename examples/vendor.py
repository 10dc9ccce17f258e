"""A linked engine's vendor, in small: it keeps its own copy of each opted-in person's photos, in memory.

    python examples/vendor.py keygen vendor.key                 # prints the public key, for the admin
    VEILFACE_API_KEY=... WEBHOOK_SECRET=... python examples/vendor.py serve vendor.key ENGINE PORT

A real one would make its own templates from the photos, and call `report` for each of its decisions.
"""

import os
import sys
import uuid
from collections.abc import Callable
from datetime import UTC, datetime
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

from standardwebhooks import Webhook, WebhookVerificationError

from veilface import api
from veilface.client import DEFAULT_URL, ApiError, Client
from veilface.files import Taken, write_private
from veilface.sealing.vendors import VendorKey


class Vendor:
    def __init__(self, client: Client, engine: str, key: VendorKey, webhook_secret: str) -> None:
        self.photos: dict[str, list[bytes]] = {}
        self._client = client
        self._engine = engine
        self._key = key
        self._webhook = Webhook(webhook_secret)

    def receive(self, body: bytes, headers: dict[str, str]) -> int:
        """The HTTP status. An event can come twice, so each is handled by reading what is true now."""
        try:
            person_id = self._webhook.verify(body, headers)["data"]["person_id"]
        except WebhookVerificationError:
            return 401
        try:
            kept = [photo.id for photo in self._client.person(person_id).photos if photo.stored]
            self.photos[person_id] = [self._collect(person_id, photo_id) for photo_id in kept]
        except ApiError as error:
            if error.code != "not_found":
                return 503  # Veilface sends the event again.
            self.photos.pop(person_id, None)
        return 204

    def report(self, person_id: str | None, device: str) -> None:
        decision = api.VendorDecision(
            id=uuid.uuid4().hex,
            at=datetime.now(UTC),
            outcome="match" if person_id else "no_match",
            person_id=person_id,
            device=device,
        )
        self._client.post_log(self._engine, [decision])

    def _collect(self, person_id: str, photo_id: str) -> bytes:
        sealed = self._client.collect_photo(self._engine, person_id, photo_id)
        return self._key.open(sealed, self._engine, person_id, photo_id)


def server_for(receive: Callable[[bytes, dict[str, str]], int], port: int) -> ThreadingHTTPServer:
    class Handler(BaseHTTPRequestHandler):
        def do_POST(self) -> None:
            body = self.rfile.read(min(int(self.headers.get("Content-Length", 0)), 1 << 16))
            self.send_response(receive(body, dict(self.headers)))
            self.end_headers()

    return ThreadingHTTPServer(("127.0.0.1", port), Handler)


if __name__ == "__main__":
    match sys.argv[1:]:
        case ["keygen", path]:
            made = VendorKey.generate()
            try:
                write_private(Path(path), made.secret, overwrite=False)
            except Taken:
                sys.exit(f"{path} exists. Choose another name.")
            print(made.public)
        case ["serve", path, engine_id, port]:
            veilface = Client(os.environ.get("VEILFACE_URL", DEFAULT_URL), os.environ["VEILFACE_API_KEY"])
            vendor = Vendor(veilface, engine_id, VendorKey("", Path(path).read_bytes()), os.environ["WEBHOOK_SECRET"])
            server_for(vendor.receive, int(port)).serve_forever()
        case _:
            sys.exit(__doc__)
