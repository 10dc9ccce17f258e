"""The console of a tenant's manager and of their front desk. Neither is ever refused, and axe-core finds nothing."""

import csv
import json
import time
from datetime import UTC, datetime, timedelta
from zoneinfo import ZoneInfo

import pytest
from playwright.sync_api import expect

from tests.support.access import Keyboard
from tests.support.doors import LOGIN, Relay, new_name
from tests.support.pages import MARKUP, press, sees, sign_in
from tests.support.photos import ADMIRAL, ASTRONAUT, encoded
from tests.support.stack import eventually, on_one_database
from tests.support.tenants import Tenant
from tests.support.videos import scene
from veilface.camera.connection import Connection
from veilface.camera.handshake import CameraKey
from veilface.client import Client
from veilface.faces.samples import altered

pytestmark = on_one_database

ZONE = "Pacific/Auckland"
FORMULA = '=HYPERLINK("x"),Zoë'
DESKS = ["Engines", "Doors", "People", "Front desk", "API keys"]


@pytest.fixture(scope="module")
def tab(stack, lasting_device):
    return lasting_device(stack.url, "desktop", timezone_id=ZONE, reduced_motion="reduce")


@pytest.fixture
def gym(stack):
    return Tenant(stack)


@pytest.fixture
def console(stack, tab, gym):
    """Gives the keyboard of a tab that is signed in with one of the gym's keys, at a section."""
    faults = []

    def watch(reply):
        faults.extend([reply.url] * (reply.status == 403))

    def enter(scope, section):
        tab.evaluate("section => { sessionStorage.clear(); location.hash = section }", section)
        tab.reload()
        sees(sign_in(tab, gym.keys[scope].key), "Sign out")
        return Keyboard(tab, faults)

    tab.on("response", watch)
    yield enter
    tab.remove_listener("response", watch)
    assert tab.locator("b, img[src=x]").count() == 0
    assert not faults, "\n".join(faults)


def secret_of(keys):
    secret = keys.scope.locator(".secret").text_content()
    keys.press("Done")
    return secret


def tour(page):
    """Gives the sections that are offered, each of which loads with no error."""
    sections = page.locator("nav a[href^='#']").all_text_contents()
    for section in sections:
        press(page, section, "link")
        expect(page).to_have_title(f"{section} · Veilface")
        expect(page.locator(".loading")).to_have_count(0)
        assert page.locator(".note.bad, b, img[src=x]").all_text_contents() == []
    return sections


def test_a_manager_makes_a_door_tries_it_and_gives_it_a_kiosk_and_a_camera(stack, gym, console, look, tmp_path):
    keys, name = console("manage", "doors"), new_name()
    page, form = keys.page, keys.scope
    with Relay(tmp_path) as relay:
        keys.press("New door")
        expect(form.get_by_label("Time zone")).to_have_value(ZONE)
        keys.type("Id, such as", name)
        keys.type("Label", MARKUP)
        keys.press("Add a rule")
        keys.press("fri", "checkbox", "Space")
        for label, clock in {"From": "22:00", "To": "06:00"}.items():
            form.get_by_label(label, exact=True).fill(clock)
        keys.press("Add an attribute")
        keys.type("Attribute", "team")
        keys.type("Is one of", f"night, {MARKUP}")
        keys.press("Add an MQTT message")
        expect(form.get_by_label("Topic")).to_have_value(f"veilface/{gym.engine}/{name}")
        keys.press("Add a relay")
        keys.type("The relay's address", f"{relay.url}/basic/{name}")
        keys.inspect("Remove a relay")
        look(page, "console-new-door")
        keys.press("Remove an MQTT message")
        keys.type("User name", LOGIN["username"])
        keys.type("Password", LOGIN["password"])
        keys.press("Create")
        secret = secret_of(keys)
        (rule,) = gym.manager.door(name).rules
        assert rule.model_dump() == {
            "attributes": {"team": ["night", MARKUP]},
            "days": ["fri"],
            "from": "22:00",
            "to": "06:00",
        }

        # The password is not shown, and stays.
        press(page, "Change")
        expect(form.get_by_label("Password")).to_have_value("")
        form.get_by_label("To", exact=True).fill("07:00")
        press(form, "Save")
        sees(page, "22:00 to 07:00")
        keys.press("Try it")
        keys.press("Open it")
        keys.inspect("was delivered")
        keys.press("Done")
        assert len(relay.verified(name, secret)) == 1
    press(page, "Try it")
    press(form, "Open it")
    sees(form, "An order was not delivered")
    keys.escape()
    keys.inspect(f"The last order to open door {name} failed")
    look(page, "console-doors")

    press(page, "Kiosk")
    press(form, "Make the link")
    assert stack.as_key(secret_of(keys).partition("#key=")[2]).get("/v1/whoami").json()["door"] == name
    press(page, "Camera")
    press(form, "Add")
    key, (host, port) = CameraKey.parse(secret_of(keys)), stack.camera_address.split(":")
    gym.enrol()
    with Connection((host, int(port)), key) as link:
        press(page, "Cameras", "link")
        with page.expect_response("**/decisions"):
            press(page, "Watch")
        link.send(encoded(scene(ADMIRAL, 120, (640, 480))), time.monotonic())
        sees(form, "Not let in: No rule for them")
    keys.escape()

    press(page, "API keys", "link")
    press(page, "New API key")
    expect(form.get_by_role("checkbox", name="desk Invites")).to_be_visible()
    expect(form.get_by_role("checkbox", name="admin")).to_have_count(0)
    form.get_by_role("checkbox", name="identify").check()
    form.get_by_label("Or only one door").select_option(name)
    press(form, "Create")
    assert Client(stack.url, secret_of(keys)).identify_at(name, ADMIRAL).reason == "no_rule"

    assert set(tour(page)) == {*DESKS, "Duplicates", "Cameras", "Webhooks", "Erasures", "Audit log"}
    page.get_by_label("Door").last.select_option(name)
    press(page, "Filter")
    expect(page.get_by_role("table")).not_to_contain_text("Person registered")
    for text in ("Door created", "Door opened by hand", "Order to open failed", "No rule for them"):
        sees(page.get_by_role("table"), text)
    expect(page.get_by_text("veilface audit verify")).to_have_count(0)
    press(page, "Doors", "link")
    press(page, "Delete")
    press(form, "Delete")
    sees(page, "No doors yet")


def test_a_desk_finds_a_member_is_told_why_renews_them_and_says_who_came(stack, gym, console, look):
    door = gym.manager.create_door(new_name(), gym.engine, label=MARKUP).id
    member = gym.enrol(name=FORMULA, external_id="007", access={"until": "2020-01-01T00:00:00Z"})
    gym.enrol(ASTRONAUT, name=MARKUP)
    keys = console("desk", "")
    page, form = keys.page, keys.scope
    sees(page, MARKUP)
    keys.type("Part of a name", "zoe")
    keys.press("Search")
    expect(page.locator("tbody tr")).to_have_count(1)
    assert "zoe" not in page.url
    assert page.locator("tbody :is(button, a)").all_text_contents() == ["Access", "Why not let in?", "Link"]
    keys.press("Why not let in?")
    keys.inspect("Their access has ended")
    keys.press("Done")
    keys.press("Access")
    keys.press("Add a month")
    keys.press("Suspended", "checkbox", "Space")
    keys.inspect("Last day of access")
    look(page, "console-access")
    last_day = datetime.fromisoformat(form.get_by_label("Last day").input_value()).replace(tzinfo=ZoneInfo(ZONE))
    keys.press("Save")
    expect(page.locator("tbody .badge")).to_have_text("Suspended")
    press(page, "Access")
    form.get_by_label("Suspended").uncheck()
    press(form, "Save")
    expect(page.locator("tbody .badge")).to_have_count(0)
    (access,) = gym.desk.person(member.id).access
    assert access.until == last_day + timedelta(days=1)
    assert timedelta(days=27) < access.until - datetime.now(UTC) < timedelta(days=33)
    for face in (ADMIRAL, ASTRONAUT):
        assert gym.manager.identify_at(door, face).access == "granted"

    press(page, "Link")
    press(form, "Make the link")
    assert "#token=" in secret_of(keys)
    press(page, "Invite a person")
    form.get_by_label("First day").fill("2999-07-01")
    press(form, "Make the link")
    invited = Client(stack.url, secret_of(keys).partition("#invitation=")[2]).enroll(ADMIRAL)
    assert gym.desk.person(invited.id).access[0].from_ == datetime(2999, 7, 1, tzinfo=ZoneInfo(ZONE))

    def spreadsheet():
        with page.expect_download() as saved:
            keys.press("Download as CSV")
        return list(csv.DictReader(saved.value.path().read_text("utf-8-sig").splitlines()))

    assert tour(page) == DESKS
    press(page, "Doors", "link")
    press(page, "Visits", "link")
    keys.inspect(MARKUP)
    look(page, "console-visits")
    rows = spreadsheet()
    assert [(row["Name"], row["Door"]) for row in rows] == [(f"'{FORMULA}", door), (MARKUP, door)]
    page.get_by_label("From").fill("2020-01-01T09:00")
    page.get_by_label("Until").fill("2020-01-01T10:00")
    keys.press("Show")
    sees(page, "No one came in between")
    keys.press("By month", "link")
    keys.inspect("2 visits by 2 people")
    look(page, "console-month")
    today = f"{datetime.now(ZoneInfo(ZONE)):%Y-%m-%d}"
    assert [(row["Visits"], row[today]) for row in spreadsheet()] == [("1", "1")] * 2


def test_a_manager_corrects_exports_dismisses_and_merges(gym, console, look):
    first = gym.enrol(name="Grace", external_id=new_name(), attributes={"floor": 3})
    second = gym.enrol(altered(ADMIRAL), name=MARKUP, external_id=None, attributes={})
    for name in ("Twin", "Other twin"):
        gym.enrol(ASTRONAUT, name=name)
    keys = console("manage", f"people?who={first.id}")
    page, form = keys.page, keys.scope
    keys.press("Details")
    keys.press("Add an attribute")
    page.keyboard.insert_text("team")
    form.get_by_label("Value").last.fill(MARKUP)
    keys.inspect("Details of Grace")
    keys.press("Save")
    sees(page, f"team: {MARKUP}")
    with page.expect_download() as saved:
        press(page, "Export")
    assert "Grace" in saved.value.path().read_text()

    press(page, "Duplicates", "link")
    keys.press("Scan")
    keys.inspect("Searched for 4 photos")
    look(page, "console-duplicates")
    keys.press("Two people", within=page.get_by_role("row").filter(has_text="Twin"))
    keys.press("They are two people")
    expect(page.locator("tbody tr")).to_have_count(1)
    keys.press("Compare")
    expect(form.get_by_role("img")).to_have_count(2)
    form.get_by_label("The record whose id").select_option(f"Later: {MARKUP}")
    keys.inspect("Name to keep")
    look(page, "console-merge")
    keys.press("Merge")
    sees(form, "Grace now has one record")
    keys.press("Done")
    sees(page, "No such pair")
    kept = gym.manager.person(second.id)
    assert (kept.external_id, kept.attributes, len(kept.photos)) == (first.external_id, {"floor": 3, "team": MARKUP}, 2)
    page.get_by_label("Kind").select_option("dismissed")
    press(page, "Show")
    sees(page, "Other twin")


def test_a_manager_follows_a_webhook_and_deletes_the_engine(gym, console, look, tmp_path):
    keys = console("manage", "webhooks")
    page, form = keys.page, keys.scope
    with Relay(tmp_path) as receiver:
        keys.press("Add a webhook")
        keys.type("Where events go", f"{receiver.url}/events")
        keys.press("Add")
        secret = secret_of(keys)
        gym.enrol()
        eventually(lambda: gym.manager.engine(gym.engine).webhook.delivered)
        page.reload()
        keys.inspect("person.opted_in")
        look(page, "console-webhook")
        keys.press("Send again")
        keys.press("Send again")
        eventually(lambda: len(receiver.verified("events", secret)) == 2)
        keys.press("Remove")
        keys.press("Remove")
        sees(page, "has a webhook of its own")

    press(page, "Engines", "link")
    keys.press("Delete")
    expect(page.get_by_role("button", name="New engine")).to_have_count(0)
    keys.type("type the engine's id", gym.engine[:-1])
    keys.press("Delete for good")
    keys.inspect("Nothing was deleted")
    assert gym.manager.engine(gym.engine).people == 1
    form.get_by_role("textbox").fill(gym.engine)
    keys.press("Delete for good")
    sees(page, f"The whole engine {gym.engine}")
    with page.expect_download() as saved:
        press(page, "Signed receipt")
    assert json.loads(saved.value.path().read_text())["erased"] == "engine"
    assert list(gym.manager.engines()) == []
