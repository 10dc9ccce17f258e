"""Two tenants on one site, each with one of everything."""

import re
import threading
import uuid
from contextlib import contextmanager

from examples.vendor import server_for
from tests.support.photos import ADMIRAL
from veilface import api
from veilface.client import Client
from veilface.runtime.ids import ID
from veilface.sealing.vendors import VendorKey


@contextmanager
def relay(status=204):
    """The address of a server that answers every order and webhook alike."""
    with server_for(lambda body, headers: status, 0) as server:
        threading.Thread(target=server.serve_forever, args=[0.05], daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_address[1]}/"
        finally:
            server.shutdown()


class Tenant:
    """All that it names has its `word` in it, so that a reply can be searched for that."""

    def __init__(self, stack, url=None, **policy):
        self.stack, self.url, self.word = stack, url, f"w{uuid.uuid4().hex[:10]}"
        self.engine = stack.client.create_engine(self.word, purpose=self.word, **{"liveness": "off"} | policy).id
        self.engines = [self.engine]
        if url:
            link = api.LinkRequest(url=url + self.word, public_key=VendorKey.generate().public)
            self.engines.append(stack.client.create_engine(f"{self.word}-vendor", link=link).id)
        self.keys = {scope: stack.client.create_key([scope], self.engines, self.word) for scope in ("manage", "desk")}
        self.manager, self.desk = (self.client(key) for key in self.keys.values())

    def client(self, key):
        return Client(self.stack.url, key.key)

    def details(self):
        card = f"{self.word}-{uuid.uuid4().hex[:6]}"
        return {"name": f"{self.word} name", "external_id": card, "attributes": {"team": f"{self.word} team"}}

    def enrol(self, photo=ADMIRAL, **options):
        return self.manager.enroll(photo, **{"engines": [self.engine]} | self.details() | options)

    def real_id(self, person):
        return next(self.stack.client.people(id=person.id)).id

    def link(self, person, maker=None):
        return self.client((maker or self.manager).create_token(person.id))

    def ids_known(self):
        """Every id in its own lists."""
        paths = ["people", "keys", "keys?kind=token", "keys?kind=invitation", "cameras", "erasures", "holds", "audit"]
        http = self.stack.as_key(self.keys["manage"].key)
        text = " ".join(http.get(f"/v1/{path}").raise_for_status().text for path in paths)
        return {found[0] for found in re.finditer(ID, text)}
