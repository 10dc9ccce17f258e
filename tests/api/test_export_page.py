"""The export as a page that its person can be sent."""

import base64
import json
from contextlib import closing
from html.parser import HTMLParser
from sqlite3 import connect
from unittest.mock import patch

import pytest

from tests.support.calls import refused
from tests.support.photos import ADMIRAL, ASTRONAUT, opened
from tests.support.stack import on_one_database
from tests.support.tenants import Tenant
from veilface.api.audit import Entry
from veilface.client import Client
from veilface_auth.audit import chain
from veilface_auth.storage.database import Database
from veilface_edge.export.held import Held
from veilface_edge.workflows import kept

HOSTILE = '</bdi><script>alert(1)</script><img src="//x.invalid/{{ 7*7 }}">&amp;'


def as_key(stack, key):
    return Client(stack.url, key.key)


class Page(HTMLParser):
    def __init__(self, content):
        super().__init__()
        self.text, self.tags, self.addresses = "", set(), []
        self.feed(content.decode())

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)
        self.addresses += [value for name, value in attributes if name in ("src", "href")]

    def handle_data(self, data):
        self.text += data


def test_the_page_tells_the_whole_story_with_each_notice_as_it_was(stack):
    client, first, second = stack.client, "The first notice.\n\nIt has two parts.", "The second notice."
    engine = stack.new_engine(liveness="off", notice=first, notice_version="1", release=["name", "attributes.floor"])
    door = client.create_door(f"{engine}-door", engine, label="Side gate", timezone="Asia/Tokyo").id
    kiosk = as_key(stack, client.create_key(["identify"], [engine], "Lobby tablet"))
    person = client.enroll(ADMIRAL, engines=[engine], name="Grace", attributes={"floor": 3})
    kiosk.identify_at(door, ADMIRAL)
    client.change_engine(engine, notice=second)  # Under the same version, which is why the version is not enough.
    client.opt_in(person.id, engine)
    client.change_engine(engine, notice="One that she never saw.", notice_version="3")
    client.set_access(person.id, engine, suspended=True, until="2040-01-01T00:00Z")
    kiosk.identify_at(door, ADMIRAL)
    client.photo(person.id, person.photos[0].id)
    held = client.export(person.id)
    assert [(each.notice, each.state) for each in held.agreements] == [(first, "ended"), (second, "in_force")]
    page = Page(client.export_page(person.id))
    for words in (
        *(first, second, "Grace", "Asia/Tokyo", f"Side gate ({engine})", "Lobby tablet (a device", "A photo of you"),
        *("You were recognised, and allowed in.", "That it was you, with your name and further details"),
        *("refused, because your access was suspended", "until 1 January 2040, 09:00", "the detail “floor”"),
    ):
        assert words in page.text
    assert "never saw" not in page.text
    assert "The system recorded" not in page.text
    (address,) = page.addresses
    assert opened(base64.b64decode(address.removeprefix("data:image/jpeg;base64,"))).size == opened(ADMIRAL).size
    client.withdraw(person.id, engine)
    own = Page(as_key(stack, client.create_token(person.id)).export_page("me", "UTC")).text
    assert all(words in own for words in (first, second, "Lobby tablet", "1 January 2040, 00:00", "was withdrawn"))


def test_everyones_text_stays_text(stack):
    engine = stack.new_engine(liveness="off", notice=HOSTILE + "\0", notice_version=HOSTILE, purpose=HOSTILE)
    door = stack.client.create_door(f"{engine}-door", engine, label=HOSTILE).id
    details = {"name": HOSTILE, "external_id": HOSTILE, "attributes": {HOSTILE: [HOSTILE]}}
    person = stack.client.enroll(ADMIRAL, engines=[engine], **details)
    as_key(stack, stack.client.create_key(["identify"], [engine], HOSTILE)).identify_at(door, ADMIRAL)
    reply = stack.http.get(f"/v1/people/{person.id}/export/page")
    page = Page(reply.content)
    assert page.text.count(HOSTILE) >= 8
    assert "script" not in page.tags
    assert [address[:5] for address in page.addresses] == ["data:"]
    assert "sandbox" in reply.headers["Content-Security-Policy"]
    assert refused(stack.client.export_page, person.id, "../etc")[0] == "invalid_request"


def test_a_tenants_page_has_only_its_own_part(stack):
    ours, theirs = Tenant(stack, notice="Ours."), Tenant(stack, notice="Theirs.", release=[])
    person = ours.enrol()
    stack.client.opt_in(real := ours.real_id(person), theirs.engine)
    for tenant in (ours, theirs):
        door = tenant.manager.create_door(tenant.word, tenant.engine, label=tenant.word).id
        known_as = tenant.manager.identify_at(door, ADMIRAL).person.id
    for tenant, given, other, notice in ((ours, person.id, theirs, "Ours."), (theirs, known_as, ours, "Theirs.")):
        for reader, whom in ((tenant.manager, given), (tenant.client(tenant.manager.create_token(given)), "me")):
            text, held = Page(reader.export_page(whom)).text, reader.export(whom)
            assert (notice in text, "covers only" in text, len(held.agreements)) == (True, True, 1)
            assert not any(word in text + held.model_dump_json() for word in (other.word, real, "admin key file"))
    assert "by an id only" in text
    assert refused(ours.desk.export_page, person.id)[0] == "forbidden"
    ours.manager.withdraw(person.id, ours.engine)
    left = Page(ours.manager.export_page(person.id))
    assert (left.addresses, "Ours." in left.text) == ([], True)


@on_one_database
def test_a_notice_that_was_not_kept_is_not_made_up(stack):
    held_at, on_paper, older = (stack.new_engine(liveness="off", notice=f"Notice {number}.") for number in range(3))
    stack.client.enroll(ASTRONAUT, engines=[held_at])
    person = as_key(stack, stack.client.invite([held_at])).enroll(ASTRONAUT, engines=[held_at])
    stack.client.opt_in(person.id, on_paper, notice_version="A leaflet")
    stack.client.opt_in(person.id, older)
    stack.client.opt_in(person.id, stack.new_engine())
    with closing(connect(stack.data.database)) as database, database:
        database.execute("UPDATE terms SET notice = NULL WHERE notice = 'Notice 2.'")
    found = [(each.state, each.notice) for each in stack.client.export(person.id).agreements]
    assert found == [("waiting", "Notice 0."), ("in_force", None), ("in_force", None), ("in_force", "")]
    assert Page(stack.client.export_page(person.id)).text.count("did not keep the text") == 2


@on_one_database
@pytest.mark.parametrize("name", ["grace.HTML", "grace.json"])
def test_the_command_writes_what_the_files_name_asks_for(stack, tmp_path, name):
    person = stack.client.enroll(ADMIRAL, external_id=name)
    who = ["--external-id", name] if "HTML" in name else [person.id]
    target = tmp_path / name
    assert stack.run("people", "export", *who, target).returncode == 0
    content = target.read_bytes()
    assert Page(content).addresses if "HTML" in name else json.loads(content)["photos"]
    assert target.stat().st_mode & 0o077 == 0


@on_one_database
def test_a_long_history_is_exported_whole_and_is_not_held_as_objects(stack, engine):
    person = stack.client.enroll(ADMIRAL, engines=[engine]).id
    visit = {"action": "decision", "actor": "site", "engine": engine, "person_id": person}
    with closing(Database(f"sqlite:///{stack.data.database}")) as database, database.write() as connection:
        chain.append(connection, [Entry(sequence=0, at="", **visit, detail={"outcome": "match"}) for _ in range(2500)])
    sent = []
    with patch.object(kept, "Held", lambda rest, history: sent.append(len(history)) or Held(rest, history)):
        sequences = [entry.sequence for entry in stack.client.export(person).history]
    assert sequences == [entry.sequence for entry in stack.client.history(person, limit=1000)][: len(sequences)]
    assert (len(sequences) > 2500, sent) == (True, [3])
    assert stack.client.export_page(person).count(b"You were recognised.") == 2500
