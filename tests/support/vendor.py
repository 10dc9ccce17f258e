"""The example vendor on loopback, behind a switch that makes it misbehave."""

import json
import threading
import uuid
from contextlib import contextmanager

from examples.vendor import Vendor, server_for
from tests.support.servers import free_port
from veilface import api
from veilface.client import Client
from veilface.sealing.vendors import VendorKey

WEBHOOKS = {"VEILFACE_WEBHOOK_NETWORKS": "127.0.0.1/32", "VEILFACE_WEBHOOK_SECONDS": 3}


class Linked:
    def __init__(self, stack, **policy):
        self.port, self.key, self.engine = free_port(), VendorKey.generate(), f"linked-{uuid.uuid4().hex[:8]}"
        self.vendor = None
        self.connect(stack, **policy)
        self.accepted = []
        # Called with each event. A status that it gives is the answer.
        self.fault = lambda event: None

    def connect(self, stack, **policy):
        """Also to a restored deployment, which may have lost its engine. The vendor keeps the photos that it has."""
        if all(engine.id != self.engine for engine in stack.client.engines()):
            link = api.LinkRequest(url=f"http://127.0.0.1:{self.port}/hooks", public_key=self.key.public)
            self.secret = stack.client.create_engine(self.engine, link=link, **policy).link.secret
        self.client = Client(stack.url, stack.client.create_key(["link"], [self.engine]).key)
        photos = self.vendor.photos if self.vendor else {}
        self.vendor = Vendor(self.client, self.engine, self.key, self.secret)
        self.vendor.photos = photos

    def receive(self, body, headers):
        event = json.loads(body)
        status = self.fault(event) or self.vendor.receive(body, headers)
        if status == 204:
            self.accepted.append((event["data"]["sequence"], event["type"].removeprefix("person.")))
        return status

    @contextmanager
    def serving(self):
        with server_for(self.receive, self.port) as server:
            threading.Thread(target=server.serve_forever, args=[0.05], daemon=True).start()
            try:
                yield self
            finally:
                server.shutdown()

    def is_up_to_date(self):
        link = self.client.engine(self.engine).link
        return link.delivered == link.last_event
