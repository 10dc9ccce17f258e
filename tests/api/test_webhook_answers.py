"""What a receiver's 410 and Retry-After do to the events that are waiting for it."""

import json
import threading
from contextlib import closing
from datetime import timedelta
from email.utils import format_datetime
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from ipaddress import ip_network

import pytest
from sqlalchemy import select

from tests.support.calls import face
from tests.support.stack import eventually, on_one_database
from veilface.models.spread import default_spread
from veilface.runtime.ids import now
from veilface_auth.outbound.addresses import Addresses
from veilface_auth.outbound.webhooks import Webhooks, new_secret
from veilface_auth.storage.database import Database
from veilface_auth.storage.tables import links


class Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        self.server.heard.append(json.loads(self.rfile.read(int(self.headers["Content-Length"]))).get("type"))
        status, wait = self.server.answer()
        self.send_response(status)
        if wait:
            self.send_header("Retry-After", wait)
        self.end_headers()


@pytest.fixture
def receiver():
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.heard, server.url = [], f"http://127.0.0.1:{server.server_port}/hooks"
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        yield server
        server.shutdown()


def hooked(stack, engine, receiver, rng):
    """A person whose opt-in has had its first answer."""
    stack.client.set_webhook(engine, receiver.url)
    person = stack.client.enroll(face(default_spread().sample(rng, 1)[0]), engines=[engine])
    eventually(lambda: list(stack.client.deliveries(engine)))
    return person.id


def seconds_to_wait(stack, engine):
    with closing(Database(stack.data.database_url)) as database, database.read() as connection:
        return (connection.scalar(select(links.c.due_at).filter_by(engine_id=engine)) - now()).total_seconds()


def test_retry_after_is_seconds_or_a_date_and_at_most_an_hour(receiver):
    webhooks, later = Webhooks(Addresses([ip_network("127.0.0.1/32")]), 10), now() + timedelta(minutes=30)
    dates = format_datetime(later, usegmt=True), later.strftime("%A, %d-%b-%y %H:%M:%S GMT"), later.ctime()
    waits = {"600": 600, "9" * 5000: 3600, "Fri, 31 Dec 9999 23:59:59 GMT": 3600} | dict.fromkeys(dates, 1800)
    waits |= dict.fromkeys(["", "-5", "nan", "²", "Sun, 06 Nov 1994 08:49:37 GMT", f"1 Jan {'9' * 30} 0:0 GMT"], 0)
    for header, seconds in waits.items():
        receiver.answer = lambda header=header: (429, header)
        reply = webhooks.post(receiver.url, new_secret(), "id", "{}")
        assert (reply.status, reply.retry_after) == (429, pytest.approx(seconds, rel=0.1))


@on_one_database
def test_the_next_try_waits_for_as_long_as_was_asked(stack, engine, receiver, rng, advance):
    receiver.answer = lambda: (503, "1800")
    hooked(stack, engine, receiver, rng)
    assert seconds_to_wait(stack, engine) == pytest.approx(1800, rel=0.1)
    receiver.answer = lambda: (204, None)
    advance(minutes=31)
    eventually(lambda: not stack.client.engine(engine).webhook.waiting)


@on_one_database
def test_410_pauses_a_webhook_with_its_erasure_unconfirmed_until_it_is_resumed(stack, engine, receiver, rng):
    receiver.answer = lambda: (410, None)
    receipt = stack.client.erase(hooked(stack, engine, receiver, rng))
    webhook = stack.client.engine(engine).webhook
    assert (webhook.paused, webhook.waiting, webhook.delivered) == (True, 2, 0)
    assert seconds_to_wait(stack, engine) > 1e9
    assert f"{engine} answered 410, and is paused with 2 waiting" in stack.client.status().model_dump_json()
    assert stack.client.erasure(receipt.id).unconfirmed_engines == [engine]
    receiver.answer = lambda: (204, None)
    assert not stack.client.set_webhook(engine, receiver.url).paused
    eventually(lambda: not stack.client.erasure(receipt.id).unconfirmed_engines)
    assert receiver.heard == ["person.opted_in", "person.opted_in", "person.erased"]


@on_one_database
def test_410_from_an_address_that_was_replaced_meanwhile_pauses_nothing(stack, engine, receiver, rng):
    def replaced():
        receiver.answer = lambda: (204, None)
        stack.client.set_webhook(engine, f"{receiver.url}/new")
        return 410, None

    receiver.answer = replaced
    hooked(stack, engine, receiver, rng)
    eventually(lambda: not stack.client.engine(engine).webhook.waiting, 10)


@on_one_database
def test_a_deleted_engine_which_no_one_can_resume_is_tried_daily(stack, engine, receiver, rng):
    receiver.answer = lambda: (410, None)
    hooked(stack, engine, receiver, rng)
    receipt = stack.client.delete_engine(engine)
    eventually(lambda: seconds_to_wait(stack, engine) == pytest.approx(86_400, rel=0.1), 10)
    assert stack.client.erasure(receipt.id).unconfirmed_engines == [engine]
