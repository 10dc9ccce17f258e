import ast
import base64
import re
import time
from itertools import pairwise
from pathlib import Path

import cv2
import numpy as np
import pytest
from playwright.sync_api import expect

from tests.pages.network import delayed, lost, refused
from tests.support.pages import MARKUP, press, sees, sign_in, upload
from tests.support.photos import ADMIRAL, ASTRONAUT, encoded
from tests.support.stack import eventually, running
from tests.support.vendor import Linked
from tests.support.videos import scene
from veilface.api.audit import PRUNED
from veilface.camera.connection import Connection
from veilface.camera.handshake import CameraKey
from veilface.client import Answer, ApiError, Client

SERVICES = Path(__file__).parents[2] / "services"

EMPTY = {
    "Engines": "No engines yet",
    "Doors": "No doors yet",
    "Front desk": "Choose a door or an engine",
    "Duplicates": "No such pair",
    "People": "No one is here",
    "API keys": "From the admin key file",
    "Cameras": "No cameras yet",
    "Webhooks": "No engine is linked",
    "Erasures": "Nothing has been erased",
    "Audit log": "From the admin key file (",
    "Health": "no decision since",
}


@pytest.fixture(scope="module")
def stack(tmp_path_factory, model_dir):
    """A new deployment, which the tests fill in their order."""
    settings = {"VEILFACE_MODEL_DIR": model_dir, "VEILFACE_WEBHOOK_NETWORKS": "127.0.0.1/32"}
    with running(tmp_path_factory.mktemp("console") / "data", **settings) as started:
        yield started


@pytest.fixture
def console(stack, tab):
    tab.unroute_all()
    tab.goto(f"{stack.url}/console#start")
    tab.evaluate("key => sessionStorage.setItem('veilface.admin', key)", stack.key)
    tab.reload()
    sees(tab, "Set up a first door")
    return tab


def visit(page, address):
    page.evaluate("address => { location.hash = address }", address)


def in_time(page, locator):
    """With no press, and without waiting for the view's next turn to ask."""
    eventually(lambda: locator.first.is_visible() or page.clock.fast_forward(1000), 30)


def row_of(page, text):
    return page.get_by_role("row").filter(has_text=text)


def dialog_of(page):
    return page.get_by_role("dialog").last


def imported(stack, engine, *names):
    """People with no photo, who cost next to nothing to make."""
    vectors = np.random.default_rng(0).normal(size=(len(names), 128)).tolist()
    people = [{"name": name, "embedding": vector} for name, vector in zip(names, vectors, strict=True)]
    return [each.id for each in stack.client.import_people(engine, "sface", people).items]


def name_of(section):
    return f"console-{section.split()[0].lower()}"


def test_a_first_run_leads_from_the_printed_url_to_a_match(stack, device, look):
    console = sign_in(device(stack.url, "desktop"), "vf_wrong")
    sees(console, "This key is not in use")
    assert console.locator(".brand img").evaluate("logo => logo.decode().then(() => true)")
    look(console, "console-sign-in")
    sees(sign_in(console, stack.key), "Set up a first door")
    for section, text in EMPTY.items():
        press(console, section, "link")
        sees(console, text)
        look(console, f"{name_of(section)}-empty")
    press(console, "Start", "link")
    with lost(console, "POST", "invitations"):
        press(console, "Set up a first door")
        sees(console, "may have been done")
    press(console, "Set up a first door")
    with console.context.expect_page() as opened:
        press(console, "Register your face", "link")
    for step in ("Use the camera", "Take the photo", "Register with this photo"):
        press(opened.value, step)
    expect(press(opened.value, "first-door", "switch")).to_be_checked()
    expect(press(opened.value, "second-door", "switch")).to_be_checked()
    for link in ("Open the kiosk", "Open the second kiosk"):
        with console.context.expect_page() as opened:
            press(console, link, "link")
        sees(opened.value, "You are recognised")
        assert stack.key not in opened.value.evaluate("JSON.stringify([localStorage, sessionStorage])")
        opened.value.close()
    expect(console.get_by_text("Recognised", exact=True)).to_have_count(2)
    assert [engine.model for engine in stack.client.engines()] == ["sface", "facenet-casia"]
    assert [len(list(stack.client.keys(kind=kind))) for kind in ("key", "invitation")] == [3, 1]
    look(console, "console-start")


def test_start_works_with_no_camera_and_says_when_the_liveness_model_is_missing(stack, console, device):
    press(console, "Set up a first door")
    door = device(console.get_by_role("link", name="Open the kiosk").get_attribute("href"), camera=False, clock=True)
    sees(door, "This kiosk needs its camera")
    press(console, "I have no camera")
    press(dialog_of(console), "Switch liveness off")
    sees(console, "Liveness is off at first-door")
    in_time(door, door.get_by_text("Ready for a photo"))
    upload(door, ASTRONAUT)
    sees(door, "You are recognised")

    console.route("**/readyz", lambda route: route.fulfill(json=route.fetch().json() | {"liveness": False}))
    for section in ("Health", "Start"):
        press(console, section, "link")
        sees(console, "veilface models pull liveness")


def test_an_operator_makes_an_engine_an_invitation_and_a_key_and_withdraws_and_erases(stack, console, look):
    dialog = dialog_of(console)
    press(console, "Engines", "link")
    press(console, "New engine")
    dialog.get_by_label("Id, such as").fill("no spaces")
    press(dialog, "Create")
    expect(dialog.get_by_role("alert")).to_contain_text("id")
    look(console, "console-form-error")
    dialog.get_by_label("Id, such as").fill("lobby")
    dialog.get_by_label("Purpose").fill(MARKUP)
    press(dialog, "Create")
    lobby = console.get_by_role("row").filter(has_text="lobby")
    for text in (MARKUP, "1.014", "0.01% of strangers pass", "of members fail"):
        expect(lobby).to_contain_text(text)
    look(console, "console-engines")
    press(lobby, "Invite")
    press(dialog, "Make the link")
    sees(dialog, "enrol#invitation=vfi_")
    look(console, "console-invitation")
    drawn = base64.b64decode(dialog.locator("canvas").evaluate("canvas => canvas.toDataURL()").partition(",")[2])
    code = cv2.imdecode(np.frombuffer(drawn, np.uint8), cv2.IMREAD_GRAYSCALE).repeat(8, 0).repeat(8, 1)
    assert cv2.QRCodeDetectorAruco().detectAndDecode(code)[0] == dialog.locator(".secret").text_content()
    console.keyboard.press("Escape")

    press(console, "API keys", "link")
    press(console, "New API key")
    dialog.get_by_label("What it is for").fill("Front desk")
    sees(dialog, "Registers people, adds their photos")
    look(console, "console-new-key")
    for box in ("enroll", "lobby"):
        dialog.get_by_label(box).press("Space")
    press(dialog, "Create")
    desk = stack.as_key(dialog.locator(".secret").text_content())
    press(dialog, "Done")
    person = desk.post(
        "/v1/people", files={"image": ADMIRAL}, data={"engines": "lobby", "name": MARKUP, "external_id": "7"}
    )
    assert person.is_success
    press(console.get_by_role("row").filter(has_text="Front desk"), "Revoke")
    press(dialog, "Revoke")
    sees(console, "Revoked")
    look(console, "console-api")
    assert desk.get("/v1/people").status_code == 401

    press(console, "People", "link")
    sees(row := console.get_by_role("row").filter(has_text=MARKUP), "lobby")
    look(console, "console-people")
    press(row, "Withdraw")
    press(dialog, "Withdraw")
    sees(row, "None")
    press(row, "Erase")
    press(dialog, "Erase")
    expect(console.get_by_role("heading", name="Receipt")).to_be_visible()
    sees(row_of(console, "Everything"), next(stack.client.erasures(newest_first=True)).person_id)
    for state in ("purged", "shredded"):
        expect(console.locator(f"dt:text-is('{state}') + dd")).to_contain_text("backup")
    look(console, "console-receipt")
    assert not list(stack.client.people(external_id="7"))
    press(console, "Erasures", "link")
    sees(console, "consent to lobby")
    look(console, "console-erasures")
    press(console, "Audit log", "link")
    sees(console, f"purpose: {MARKUP}")
    look(console, "console-audit")
    console.get_by_label("Action").select_option("Person erased")
    press(console, "Filter")
    expect(console.get_by_role("row")).to_have_count(2)
    assert console.locator("b, img[src=x]").count() == 0


def test_webhooks_keep_up_and_try_now_sends_nothing_that_was_delivered(stack, console, look):
    linked = Linked(stack)
    visit(console, "webhooks")
    sees(vendor := console.locator(f"[data-id={linked.engine}]"), "Up to date")
    stack.client.enroll(ADMIRAL, engines=[linked.engine])
    in_time(console, vendor.get_by_text("Failed"))
    sees(vendor, "1 event waiting")
    look(console, "console-webhooks")
    visit(console, "health")
    sees(console, "is behind by 1")
    visit(console, "webhooks")
    with refused(console, "PATCH", "engines/*/link", 429, "rate_limited", "Too many requests."):
        press(vendor, "Try now")
        sees(vendor, "Too many requests.")
    # The press reaches Veilface only once the event that it was meant for has been delivered.
    with linked.serving():
        with delayed(console, "PATCH", "engines/*/link"):
            press(vendor, "Try now")
            stack.http.patch(f"/v1/engines/{linked.engine}/link", json={})
            eventually(linked.is_up_to_date)
        in_time(console, vendor.get_by_text("Up to date"))
        sees(vendor, "Delivered later")
        expect(vendor.get_by_text(re.compile("Failed|Try now"))).to_have_count(0)
        stack.client.enroll(ASTRONAUT, engines=[linked.engine])
        eventually(linked.is_up_to_date)
    assert linked.accepted == [(1, "opted_in"), (2, "opted_in")]


def test_a_camera_is_followed_lists_its_decisions_and_counts_in_the_round_trip(stack, console, look):
    engine, dialog = stack.new_engine(), dialog_of(console)
    stack.client.enroll(ADMIRAL, engines=[engine], name="Grace Hopper")
    before = stack.http.get("/v1/timings").json()["decisions"]
    visit(console, "cameras")
    press(console, "Add a camera")
    dialog.get_by_label("Engine").select_option(engine)
    dialog.get_by_label("Where it is").fill("Loading bay")
    press(dialog, "Add")
    key, (host, port) = CameraKey.parse(dialog.locator(".secret").text_content()), stack.camera_address.split(":")
    command = dialog.get_by_text("veilface camera send").text_content().split()
    assert command[3:] == ["--key-file", "FILE", "--to", stack.camera_address]
    assert set(command[3::2]) <= set(stack.run(*command[1:3], "--help").stdout.split())
    look(console, "console-camera-key")
    press(dialog, "Done")
    sees(console, "Not connected")
    look(console, "console-cameras")
    with Connection((host, int(port)), key) as link:
        in_time(console, console.get_by_text("Streaming"))
        with console.expect_response("**/decisions"):
            press(console, "Watch")
        link.send(encoded(scene(ADMIRAL, 120, (640, 480))), time.monotonic())
        sees(dialog, "Grace Hopper")
        expect(dialog.locator("canvas")).to_have_attribute("width", "640")
        stack.client.enroll(ASTRONAUT, engines=[engine], name="Eileen Collins")
        frame = encoded(scene(ASTRONAUT, 120, (640, 480)))
        eventually(lambda: (link.send(frame, time.monotonic()), dialog.get_by_text("Eileen Collins").count())[1])
        seconds = r"\d:\d\d:\d\d.*Recognised"
        expect(dialog.get_by_role("listitem").first).to_have_text(re.compile(f"{seconds}Eileen Collins"))
        expect(dialog.get_by_role("listitem").last).to_have_text(re.compile(f"{seconds}Grace Hopper"))
        in_time(console, dialog.get_by_text("No frame has come since"))
        look(console, "console-live")
    sees(dialog, "The stream has ended")
    press(dialog, "Close")
    in_time(console, console.get_by_text("Not connected"))

    visit(console, "health")
    sees(console, "the 3 s target")
    decisions = stack.http.get("/v1/timings").json()["decisions"]
    assert decisions >= before + 2
    stack.client.identify(engine, ADMIRAL)
    in_time(console, console.get_by_text(f"Of the last {decisions + 1} decisions"))
    look(console, "console-health")
    console.get_by_role("meter").last.scroll_into_view_if_needed()
    look(console, "console-timings")


def test_a_view_that_cannot_keep_up_says_so_until_it_can(console, look):
    stale = console.get_by_text("This may be out of date")
    faults = {
        "cameras": delayed(console, "GET", "cameras*"),
        "webhooks": refused(console, "GET", "engines*", 503, "unavailable", "Auth is not answering."),
        "health": lost(console, "GET", "status*"),
    }
    for section, fault in faults.items():
        visit(console, section)
        expect(console.get_by_role("heading", name=section)).to_be_visible()
        expect(console.get_by_text("Loading…")).to_have_count(0)
        with fault:
            in_time(console, stale)
            expect(console.get_by_text(re.compile("^(Well|Failing)$"))).to_have_count(0)
            look(console, f"console-{section}-stale")
        expect(stale).to_have_count(0)
    with refused(console, "GET", "status*", 503, "unavailable", "Auth is not answering."):
        in_time(console, row_of(console, "Auth is not answering.").get_by_text("Failing"))


def test_an_erasure_that_was_sent_cannot_be_cancelled_and_leads_to_its_receipt(stack, console, look):
    dialog, (person,) = dialog_of(console), imported(stack, stack.new_engine(), "Ada")
    visit(console, f"people?who={person}")
    press(console, "Erase")
    press(dialog, "Cancel")
    expect(console.get_by_role("button", name="Erase")).to_be_focused()
    press(console, "Erase")
    with refused(console, "DELETE", "people/*", 409, "conflict", "Not now. GET /v1/people lists them."):
        press(dialog, "Erase")
        expect(dialog.get_by_role("alert")).to_have_text("Not now.")
    assert stack.client.person(person).name == "Ada"
    with lost(console, "DELETE", "people/*"):
        press(dialog, "Erase")
        sees(dialog, "may have been done")
    with delayed(console, "DELETE", "people/*"):
        press(dialog, "Erase")
        press(dialog, "Cancel")
        for _ in range(2):
            console.keyboard.press("Escape")
        sees(dialog, "can no longer be cancelled")
        look(console, "console-too-late")
    (receipt,) = (each for each in stack.client.erasures() if each.person_id == person)
    expect(console).to_have_url(f"{stack.url}/console#erasures?id={receipt.id}")
    with console.expect_download() as saved:
        press(console, "Signed receipt")
    assert receipt.id in saved.value.path().read_text()


def test_nothing_is_made_twice_when_its_reply_is_lost(stack, console):
    dialog, client = dialog_of(console), stack.client

    def made_once(route, label, count):
        before = len(list(count()))
        with lost(console, "POST", route):
            press(dialog, label)
            sees(dialog, "may have been done")
        assert len(list(count())) == before + 1
        press(dialog, label)
        if route != "engines":
            press(dialog, "Done")
        expect(dialog).to_be_hidden()
        assert len(list(count())) == before + 1

    def new_key():
        press(console, "New API key")
        dialog.get_by_role("checkbox", name="admin Does").check()

    visit(console, "engines")
    press(console, "New engine")
    dialog.get_by_label("Id, such as").fill("yard")
    made_once("engines", "Create", client.engines)
    press(row_of(console, "yard"), "Invite")
    made_once("invitations", "Make the link", lambda: client.keys(kind="invitation"))
    press(row_of(console, "yard"), "Kiosk")
    made_once("keys", "Make the link", client.keys)
    visit(console, f"people?who={imported(stack, 'yard', 'Ada')[0]}")
    press(console, "Link")
    made_once("people/*/tokens", "Make the link", lambda: client.keys(kind="token"))
    visit(console, "cameras")
    press(console, "Add a camera")
    made_once("cameras", "Add", client.cameras)
    visit(console, "keys")
    new_key()
    made_once("keys", "Create", client.keys)

    new_key()
    with lost(console, "POST", "keys"):
        press(dialog, "Create")
        sees(dialog, "may have been done")
    client.revoke_key(list(client.keys())[-1].id)
    press(dialog, "Create")
    assert stack.as_key(dialog.locator(".secret").text_content()).get("/v1/whoami").is_success


def test_keys_are_told_apart_and_a_revoked_session_is_told_that_it_is(stack, console, look):
    dialog, engine = dialog_of(console), stack.new_engine()
    visit(console, "engines")
    for where in ("North gate", "South gate"):
        press(row_of(console, engine), "Kiosk")
        dialog.get_by_label("Where it stands").fill(where)
        press(dialog, "Make the link")
        kiosk = stack.as_key(dialog.locator(".secret").text_content().partition("#key=")[2])
        press(dialog, "Done")
    visit(console, "keys")
    north, south = row_of(console, "Kiosk: North gate"), row_of(console, "Kiosk: South gate")
    sees(south, "No use recorded")
    assert kiosk.get("/v1/whoami").is_success
    in_time(console, south.locator("[data-label='Last used'] time"))
    sees(north, "No use recorded")
    press(north, "Revoke")
    expect(dialog).to_contain_text("Revoke Kiosk: North gate")
    expect(dialog).not_to_contain_text("signed in")
    press(dialog, "Revoke")
    sees(north, "Revoked")
    expect(north).to_be_focused()
    assert kiosk.get("/v1/whoami").is_success

    mine, other = (stack.client.create_key(["admin"], label=label) for label in ("Laptop", "Desk"))
    press(console, "Sign out")
    press(row_of(sign_in(console, mine.key), "You are signed in with this"), "Revoke")
    expect(dialog).to_contain_text(re.compile("Laptop.*you will be signed out"))
    look(console, "console-revoke-own")
    press(dialog, "Revoke")
    sees(console, "Your key has been revoked")
    expect(dialog).to_be_hidden()
    expect(console.get_by_label("Your key")).to_be_focused()
    visit(console, "health")
    sees(sign_in(console, other.key), "Every key opens")
    stack.client.revoke_key(other.id)
    in_time(console, console.get_by_text("Your key has been revoked"))
    expect(console.get_by_text("Failing")).to_have_count(0)
    assert other.key not in console.evaluate("JSON.stringify(sessionStorage)")


def test_a_held_opt_in_is_let_in_or_refused_unless_it_has_been_withdrawn(stack, console, look):
    dialog, engine = dialog_of(console), stack.new_engine()
    stack.client.enroll(ADMIRAL, engines=[engine], name="Owner")
    visit(console, f"people?engine={engine}")
    twin, thief, waverer = (
        Client(stack.url, stack.client.invite([engine], name=name).key).enroll(ADMIRAL, engines=[engine])
        for name in ("Twin", "Thief", "Waverer")
    )
    waiting = console.locator(".card", has_text="Waiting for your decision")
    in_time(console, row_of(waiting, "Waverer").get_by_role("link", name="Owner"))
    look(console, "console-holds")
    press(row_of(waiting, "Thief"), "Decide")
    for name in ("Thief", "Owner"):
        expect(dialog.get_by_alt_text(f"A photo of {name}")).to_be_visible()
    look(console, "console-hold")
    press(dialog, "Refuse")
    expect(dialog).to_be_hidden()
    press(row_of(waiting, "Twin"), "Decide")
    press(dialog, "Let in")
    expect(dialog).to_be_hidden()
    press(row_of(waiting, "Waverer"), "Decide")
    expect(dialog).to_be_visible()
    Client(stack.url, waverer.token).withdraw("me", engine)
    press(dialog, "Let in")
    sees(dialog, "no longer waiting")
    press(dialog, "Cancel")
    in_time(console, console.locator("main:not(:has(.card))"))
    sees(row_of(console, "Twin"), "Withdraw")
    people = [stack.client.person(person.id) for person in (twin, thief, waverer)]
    assert [(person.engines, person.held) for person in people] == [([engine], []), ([], []), ([], [])]


def test_records_name_their_people_and_keys_and_lead_to_them(stack, console, look):
    engine = stack.new_engine()
    stack.client.invite([engine], name="Katherine")
    person = Client(stack.url, stack.client.invite([engine], name="Dorothy").key).enroll(ADMIRAL, engines=[engine])
    desk = Client(stack.url, stack.client.create_key(["enroll", "identify"], [engine], "Reception").key)
    pseudonym = desk.identify(engine, ADMIRAL).person.id
    assert desk.withdraw(pseudonym, engine).person_id == pseudonym != person.id
    visit(console, "keys?kind=invitation")
    sees(row_of(console, "Invitation for Katherine"), "Active")
    sees(row_of(console, "Invitation for Dorothy"), "Used")
    look(console, "console-invitations")
    visit(console, "keys?kind=token")
    sees(console, "Private link of Dorothy")
    visit(console, "erasures")
    press(row_of(console, f"consent to {engine}"), "Dorothy", "link")
    sees(console, person.id)
    press(console, "History", "link")
    expect(row_of(console, "Face checked")).to_contain_text(re.compile("Dorothy.*Reception"))
    expect(row_of(console, "Person registered")).to_contain_text("Invitation for Dorothy")
    assert not re.search(r"[0-9a-f]{8}-[0-9a-f]{4}-", console.get_by_role("table").inner_text())
    look(console, "console-history")

    visit(console, f"people?who={pseudonym}")
    press(row_of(console, "Dorothy"), "Link")
    expect(dialog_of(console)).to_be_visible()
    stack.client.erase(person.id)
    press(dialog_of(console), "Make the link")
    expect(dialog_of(console).get_by_role("alert")).to_have_text(re.compile("^That is no longer there[^/]*$"))
    press(dialog_of(console), "Cancel")
    visit(console, f"audit?who={person.id}")
    sees(row_of(console, "Person erased"), "Erased (")
    expect(console.get_by_text("Dorothy")).to_have_count(0)


def test_a_list_keeps_its_length_its_place_and_its_filters(stack, console):
    engine, dialog = stack.new_engine(), dialog_of(console)
    imported(stack, engine, *(f"Member {number}" for number in range(53)))
    visit(console, "people")
    console.get_by_label("Engine").select_option(engine)
    press(console, "Search")
    console.reload()
    expect(console.get_by_label("Engine")).to_have_value(engine)
    expect(rows := console.locator("tbody tr")).to_have_count(50)
    press(console, "Show more")
    expect(rows).to_have_count(53)
    following = rows.last.get_attribute("data-id")
    press(rows.nth(51), "Withdraw")
    press(dialog, "Withdraw")
    expect(rows).to_have_count(52)
    expect(console.locator(f"tr[data-id='{following}']")).to_be_focused()
    console.keyboard.press("Tab")
    stack.client.erase(rows.first.get_attribute("data-id"))
    in_time(console, console.locator("tbody:not(:has(> :nth-child(52)))"))
    expect(rows.last.get_by_role("button", name="Withdraw")).to_be_focused()
    expect(rows.last).to_be_in_viewport()

    console.get_by_label("Person's id").fill("nobody")
    console.keyboard.press("Enter")
    sees(console, "No person has the id or external id “nobody”")
    expect(rows).to_have_count(0)
    console.reload()
    expect(console.get_by_label("Person's id")).to_have_value("nobody")
    for address, text in {
        "people?engine=loby": "There is no engine “loby”",
        "audit?action=erased": "There is no action “erased”",
        "audit?who=00000000-0000-7000-8000-000000000000": "No person has the id",
        "keys?kind=tokens": "There is no kind “tokens”",
    }.items():
        visit(console, address)
        sees(console, text)


def test_a_notice_is_read_and_corrected_and_an_id_may_not_differ_only_in_case(stack, console, look):
    dialog, engine = dialog_of(console), stack.new_engine(notice="We keep\nyour fase.", notice_version="1")
    notice = dialog.get_by_label("Notice that people read")
    visit(console, "engines")
    press(row_of(console, engine), "Notice")
    expect(notice).to_have_value("We keep\nyour fase.")
    look(console, "console-notice")
    notice.fill("We keep\nyour face.")
    with lost(console, "PATCH", "engines/*"):
        press(dialog, "Save")
        sees(dialog, "may have been done")
    press(dialog, "Save")
    expect(dialog).to_be_hidden()
    saved = stack.client.engine(engine)
    assert (saved.notice, saved.notice_version) == ("We keep\nyour face.", "2")

    press(row_of(console, engine), "Notice")
    stack.client.change_engine(engine, notice="Theirs.", notice_version="3")
    notice.fill("Mine.")
    press(dialog, "Save")
    sees(dialog, "Someone else has changed this")
    press(dialog, "Cancel")
    press(row_of(console, engine), "Notice")
    expect(notice).to_have_value("Theirs.")
    press(dialog, "Cancel")

    press(console, "New engine")
    dialog.get_by_label("Id, such as").fill(engine.upper())
    press(dialog, "Create")
    sees(dialog, f"There is already an engine {engine}.")


def test_an_operator_sets_liveness_exempts_a_person_and_ends_a_lock_out(stack, console, look):
    dialog = dialog_of(console)
    visit(console, "engines")
    press(console, "New engine")
    dialog.get_by_label("Id, such as").fill("vault")
    dialog.get_by_label("Liveness").select_option("Challenge")
    sees(dialog, "must also turn their head")
    press(dialog, "Create")
    expect(mode := row_of(console, "vault").locator("[data-label=Liveness]")).to_have_text("Challenge")
    stack.client.change_engine("vault", lockout_attempts=1)
    stack.client.enroll(ADMIRAL, engines=["vault"], name="Grace")
    door = Client(stack.url, stack.client.create_key(["identify"], ["vault"]).key)
    assert door.identify("vault", Answer(door.challenge("vault").id, ADMIRAL, [[ADMIRAL]] * 4)).outcome == "not_live"
    with pytest.raises(ApiError, match="Too many"):
        door.challenge("vault")
    press(row_of(console, "vault"), "Liveness")
    press(dialog, "End lock-outs now")
    sees(dialog, "forgotten")
    look(console, "console-liveness")
    assert door.challenge("vault").steps
    press(dialog, "Cancel")

    visit(console, "people?engine=vault")
    for scope in (console, dialog):
        press(scope, "Exempt")
    sees(console.get_by_role("table"), "exempt from the challenge")
    look(console, "console-exempt")
    assert door.identify("vault", ADMIRAL).outcome == "match"
    for scope in (console, dialog):
        press(scope, "End exemption")
    expect(dialog).to_be_hidden()
    with pytest.raises(ApiError, match="needs a challenge"):
        door.identify("vault", ADMIRAL)

    visit(console, "audit?engine=vault")
    for text in ("Not live", "Challenge lock-outs ended", "Exempted from the challenge", "Exemption ended"):
        sees(console.get_by_role("table"), text)
    visit(console, "engines")
    press(row_of(console, "vault"), "Liveness")
    expect(dialog.get_by_role("combobox")).to_have_value("challenge")
    dialog.get_by_role("combobox").select_option("Off")
    press(dialog, "Save")
    expect(mode).to_have_text("Off")
    assert stack.client.engine("vault").liveness == "off"


def audited_in(tree):
    """An action follows the name of what audits it, or is an entry's `action`. Erasures take theirs from a table."""
    for node in ast.walk(tree):
        parts = [node.func, *node.args] if isinstance(node, ast.Call) else []
        for called, action in pairwise(parts):
            if getattr(called, "attr", "") in ("audit", "note_file_use"):
                yield from [action.body, action.orelse] if isinstance(action, ast.IfExp) else [action]
        if isinstance(node, ast.Call) and getattr(node.func, "id", "") == "Entry":
            yield from (keyword.value for keyword in node.keywords if keyword.arg == "action")
        elif isinstance(node, ast.Assign) and ast.unparse(node.targets[0]) == "_NEWS":
            yield from (pair.elts[1] for pair in node.value.values)


def test_the_audit_log_has_words_for_every_action_and_no_other():
    found = [(path.name, node) for path in SERVICES.rglob("*.py") for node in audited_in(ast.parse(path.read_text()))]
    passed_on = sorted(name for name, node in found if not isinstance(node, ast.Constant))
    assert passed_on == ["acts.py", "disclose.py", "erase.py", "pruning.py", "rpc.py"]
    words = (SERVICES / "edge/veilface_edge/pages/console/audited.js").read_text()
    actions = {node.value for _, node in found if isinstance(node, ast.Constant)} | {PRUNED, "video.disclosed"}
    assert set(re.findall(r'^  "?([\w.]+)"?: "', words, re.MULTILINE)) == actions


def test_each_section_shows_that_it_is_loading_and_why_it_failed(console, look):
    held = []
    console.route("**/v1/**", lambda route: held.append(route))
    for section in reversed(EMPTY):
        with console.expect_request("**/v1/**"):
            press(console, section, "link")
        sees(console, "Loading")
        look(console, f"{name_of(section)}-loading")
        while held:
            held.pop().abort()
        sees(console, "did not answer")
        look(console, f"{name_of(section)}-error")
