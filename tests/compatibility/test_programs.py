"""The released walk-through and vendor, byte for byte, against today's services and today's client."""

import json
import socket
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path
from runpy import run_path

import pytest

from tests.support.photos import ADMIRAL
from tests.support.servers import free_port
from tests.support.stack import environment, eventually, on_one_database
from tests.support.walkthrough import LANGUAGES, as_reader, walk_through
from veilface.client import Client
from veilface.sealing.vendors import VendorKey

RELEASED = Path(__file__).parents[1] / "fixtures/released"
VENDOR = [sys.executable, RELEASED / "vendor.py"]

pytestmark = on_one_database


@pytest.mark.parametrize("language", LANGUAGES)
def test_the_released_walk_through_prints_what_it_says(stack, tmp_path, language):
    walk_through(stack, tmp_path, RELEASED / "walkthrough.md", language)


def listens(port):
    with socket.socket() as caller:
        return caller.connect_ex(("127.0.0.1", port)) == 0


@contextmanager
def serving(key_file, engine, port, **settings):
    with subprocess.Popen([*VENDOR, "serve", key_file, engine, str(port)], env=environment(**settings)) as process:
        try:
            eventually(lambda: listens(port) or process.poll() is not None)
            assert process.poll() is None
            yield
        finally:
            process.terminate()


def test_the_released_vendor_makes_its_key_follows_events_and_reports(stack, tmp_path):
    port, key_file = free_port(), tmp_path / "vendor.key"
    (tmp_path / "vendor.pub").write_text(as_reader(stack, tmp_path, *VENDOR, "keygen", key_file)[0] + "\n")
    link = ["--webhook", f"http://127.0.0.1:{port}/hooks", "--vendor-key", tmp_path / "vendor.pub"]
    secret = json.loads(stack.run("engines", "create", "stadium", *link, "--json").stdout)["link"]["secret"]
    key = stack.client.create_key(["link"], ["stadium"])
    # A second copy, in this process, for the half that the command does not reach.
    vendor = run_path(str(RELEASED / "vendor.py"))["Vendor"](
        Client(stack.url, key.key), "stadium", VendorKey("", key_file.read_bytes()), secret
    )

    def acknowledged():
        eventually(lambda: not stack.client.engine("stadium").link.waiting)
        return [event.type for event in stack.client.events("stadium") if event.delivered]

    with serving(key_file, "stadium", port, VEILFACE_URL=stack.url, VEILFACE_API_KEY=key.key, WEBHOOK_SECRET=secret):
        person = stack.client.enroll(ADMIRAL, engines=["stadium"])
        assert acknowledged() == ["person.opted_in"]
        assert [entry.actor for entry in stack.client.history(person.id, action="photo.read")] == [key.id]
        vendor.report(person.consents[0].pseudonym, "gate-1")
        assert [entry.detail["device"] for entry in stack.client.history(person.id, action="decision")] == ["gate-1"]
        receipt = stack.client.erase(person.id)
        assert acknowledged()[-1] == "person.erased"
    assert stack.client.erasure(receipt.id).unconfirmed_engines == []
