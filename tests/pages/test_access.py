"""Every page, by keyboard alone. In no state may axe-core find anything serious, or a control be too low to touch."""

import json
import re
import time

import pytest
from playwright.sync_api import expect

from tests.pages.network import delayed, refused
from tests.support.access import Keyboard, faults_of
from tests.support.pages import sees
from tests.support.photos import ADMIRAL, ASTRONAUT, encoded
from tests.support.stack import eventually, on_one_database
from tests.support.vendor import Linked
from tests.support.videos import scene
from veilface.camera.connection import Connection
from veilface.camera.handshake import CameraKey
from veilface.client import Client

pytestmark = on_one_database

DOWN = (503, "unavailable", "Auth is not answering.")


@pytest.fixture
def visit(stack, device):
    faults = []
    yield lambda path, **options: Keyboard(device(f"{stack.url}/{path}", reduced_motion="reduce", **options), faults)
    assert not faults, "\n".join(faults)


def signed_in(stack, visit, section):
    keys = visit(f"console#{section}")
    keys.type("Your key", stack.key)
    keys.press("Sign in")
    sees(keys.page, "Sign out")
    return keys


def test_the_checks_find_faint_text_an_unnamed_control_a_low_button_and_an_unseen_focus(visit):
    keys = visit("kiosk")
    sees(keys.page, "Set up this kiosk")
    keys.page.evaluate("""() => {
      document.querySelector(".quiet").style.color = "light-dark(#000, #333)";
      document.querySelector("label span").remove();
      Object.assign(document.querySelector("button").style, {minHeight: 0, height: "34px", outline: "none"});
    }""")
    found = [fault.partition(":")[0] for fault in faults_of(keys.page)]
    assert found == ["dark, color-contrast", "label", "34 px high"]
    with pytest.raises(AssertionError, match="cannot be seen on <button"):
        keys.press("Start")


def test_a_person_registers_opts_in_comes_back_and_erases(stack, visit):
    door, taken = stack.new_engine(notice="Only for the door.", consent_days=30), stack.new_engine()
    first = stack.client.enroll(ASTRONAUT, engines=[taken])
    link = f"enrol#invitation={stack.client.invite([door, taken]).key}"
    keys = visit(link)
    keys.inspect("Register your face")
    keys.type("Your name", "Eileen")
    keys.press("Use the camera")
    keys.inspect("Take the photo")
    keys.press("Take the photo")
    with refused(keys.page, "POST", "people", 422, "no_face", ""):
        keys.press("Register with this photo")
        keys.inspect("could not find a face")
    keys.upload(ASTRONAUT)
    keys.press("Register with this photo")
    sees(keys.page, "Hello, Eileen")
    expect(keys.press(taken, "switch", "Space")).to_have_text("Waiting")
    expect(switch := keys.press(door, "switch", "Space")).to_be_checked()
    expect(switch).to_be_focused()
    stack.client.identify(door, ASTRONAUT)
    expect(keys.page.get_by_text("not been recognised anywhere")).to_be_hidden()
    expect(switch).to_be_focused()
    keys.inspect("It can recognise you from now on")

    keys.press("Add a photo")
    keys.press("Use the camera")
    keys.press("Take the photo")
    keys.inspect("Add this photo")
    keys.press("Add this photo")
    keys.press("Remove")
    keys.inspect("Remove this photo?")
    keys.press("Remove")
    expect(keys.page.get_by_role("button", name="Remove")).to_have_count(0)
    with refused(keys.page, "GET", "offers*", *DOWN):
        keys.inspect("may be out of date")
        keys.reach(keys.page.get_by_role("button", name="Try again"))
    expect(keys.page.get_by_text("may be out of date")).to_be_hidden()
    keys.press("My private link")
    keys.press("Copy")
    keys.inspect("Your private link")
    keys.escape()
    expect(keys.page.get_by_role("button", name="My private link")).to_be_focused()
    with keys.page.expect_download():
        keys.press("Download my data")
    (other := visit(link)).inspect("Welcome back")
    with refused(other.page, "GET", "offers*", *DOWN):
        other.page.reload()
        other.inspect("Something went wrong")
    other.page.close()
    keys.page.goto(f"{stack.url}/enrol#token={stack.client.create_token(first.id).key}")
    keys.inspect("Open this link?")
    keys.press("Stay signed in")
    sees(keys.page, "Hello, Eileen")

    keys.press("Erase me")
    with delayed(keys.page, "DELETE", "people/me"):
        keys.press("Erase everything")
        keys.press("Cancel")
        keys.inspect("can no longer be cancelled")
    keys.inspect("Download the receipt")
    keys.press("Sign out")
    keys.inspect("Sign out?")
    keys.press("Sign out")
    keys.inspect("You need an invitation")
    keys.page.goto(f"{stack.url}/enrol#invitation=vfi_cut")
    keys.inspect("This link no longer works")


def test_a_kiosk_is_set_up_and_gives_each_of_its_answers(stack, visit):
    engine = stack.new_engine(liveness="off")
    stack.client.enroll(ADMIRAL, engines=[engine], name="Grace")
    key = stack.client.create_key(["identify"], [engine]).key
    keys = visit("kiosk#key=vf_cut", camera=False)
    keys.inspect("This key is not in use")
    keys.type("Kiosk key", key)
    keys.press("Start")
    keys.inspect("The camera is blocked")
    keys.press("Try the camera again")
    sees(keys.page, "The camera is blocked")
    # So that a result stays up for as long as its inspection takes.
    keys.page.evaluate("""() => {
      const later = setTimeout;
      window.setTimeout = (work, ms, ...values) => (ms > 3000 ? 0 : later(work, ms, ...values));
    }""")
    with delayed(keys.page, "POST", "engines/*/identify"):
        keys.upload(ADMIRAL)
        keys.inspect("Not answering")
    keys.inspect("Welcome, Grace")
    keys.upload(ASTRONAUT)
    keys.inspect("Not recognised")
    keys.page.route("**/identify", lambda route: route.fulfill(json={"outcome": "ambiguous"}), times=1)
    keys.upload(ADMIRAL)
    keys.inspect("Not sure who you are")
    with refused(keys.page, "POST", "engines/*/identify", *DOWN):
        keys.upload(ADMIRAL)
        keys.inspect("Out of service")

    with refused(keys.page, "POST", "engines/*/identify", 422, "no_face", ""):
        keys.page.context.grant_permissions(["camera"])
        keys.page.reload()
        keys.inspect("Look at the camera")


def test_an_operator_signs_in_and_makes_an_engine_its_links_and_a_key(stack, visit):
    keys = visit("console#start")
    keys.type("Your key", "vf_cut")
    keys.press("Sign in")
    keys.inspect("This key is not in use")
    keys.reach(keys.page.get_by_label("Your key"))
    keys.page.keyboard.press("Control+A")
    keys.type("Your key", stack.key)
    keys.press("Sign in")
    keys.press("Set up a first door")
    keys.inspect("Open the kiosk")
    keys.press("I have no camera")
    keys.inspect("Try it with photos?")
    keys.escape()

    keys.press("Engines", "link")
    keys.press("New engine")
    keys.type("Id, such as", "lobby")
    keys.inspect("New engine")
    keys.press("Create")
    lobby = keys.page.get_by_role("row").filter(has_text="lobby")
    keys.inspect("lobby")
    keys.press("Notice", within=lobby)
    keys.inspect("The notice of lobby")
    keys.escape()
    keys.press("Liveness", within=lobby)
    keys.press("End lock-outs now")
    keys.inspect("failed challenges are forgotten")
    keys.escape()
    keys.press("Kiosk", within=lobby)
    keys.inspect("Add a kiosk")
    keys.escape()
    keys.press("Invite", within=lobby)
    keys.inspect("Invite a person")
    keys.press("Make the link")
    expect(keys.scope.get_by_role("img", name="QR code")).to_be_visible()
    keys.inspect("enrol#invitation=")
    keys.press("Done")
    expect(lobby.get_by_role("button", name="Invite")).to_be_focused()

    keys.press("API keys", "link")
    keys.press("New API key")
    keys.type("What it is for", "Front desk")
    for box in ("identify", "lobby"):
        keys.press(box, "checkbox", "Space")
    keys.inspect("New API key")
    keys.press("Create")
    keys.inspect("The new key")
    keys.press("Done")
    keys.press("Revoke", within=keys.page.get_by_role("row").filter(has_text="Front desk"))
    keys.inspect("stops working at once")
    keys.press("Revoke")
    keys.inspect("Revoked")


def test_an_operator_decides_a_hold_withdraws_erases_and_reads_the_log(stack, engine, visit):
    stack.client.enroll(ADMIRAL, engines=[engine], name="First Grace", external_id="first")
    Client(stack.url, stack.client.invite([engine]).key).enroll(ADMIRAL, engines=[engine], name="Second Grace")
    keys = signed_in(stack, visit, "people?who=first")
    keys.inspect("Waiting for your decision")
    keys.press("Decide")
    expect(keys.scope.get_by_role("img")).to_have_count(2)
    keys.inspect("Enrolled already")
    keys.press("Refuse")
    expect(keys.page.get_by_text("Waiting for your decision")).to_be_hidden()
    keys.press("Link")
    keys.inspect("A link for First Grace")
    keys.escape()
    link = keys.reach(keys.page.get_by_role("link", name="History"))
    (person,) = stack.client.people(external_id="first")
    stack.client.opt_in(person.id, other := stack.new_engine())
    sees(keys.page.get_by_role("table"), other)
    expect(link).to_be_focused()
    stack.client.change_engine(other, liveness="challenge")
    keys.press("Exempt")
    keys.inspect("Exempt from the challenge?")
    keys.press("Exempt")
    keys.inspect("End exemption")
    keys.press("Withdraw")
    keys.inspect("Withdraw this consent?")
    keys.press("Withdraw")
    expect(keys.page.get_by_role("button", name="Withdraw")).to_have_count(1)
    keys.press("Erase")
    keys.inspect("Erase this person?")
    keys.press("Erase")
    keys.inspect("All erasures")
    keys.press("All erasures", "link")
    with keys.page.expect_download():
        keys.press("Signed receipt")
    keys.inspect("Signed receipt")
    keys.press("Audit log", "link")
    keys.reach(keys.page.get_by_label("Action").first)
    keys.page.keyboard.type("Consent en")
    keys.press("Filter")
    keys.inspect("Erased (")
    keys.type("Person's id", "nobody")
    keys.press("Filter")
    keys.inspect("No person has the id")


def test_an_operator_watches_a_camera_a_webhook_and_health(stack, engine, visit):
    linked = Linked(stack)
    stack.client.enroll(ADMIRAL, engines=[engine, linked.engine], name="Grace Hopper")
    keys = signed_in(stack, visit, "cameras")
    keys.inspect("No cameras yet")
    keys.press("Add a camera")
    keys.reach(keys.scope.get_by_label("Engine"))
    keys.page.keyboard.type(engine)
    keys.inspect("Where it is")
    keys.press("Add")
    keys.inspect("The camera's key")
    key, (host, port) = CameraKey.parse(keys.page.locator(".secret").text_content()), stack.camera_address.split(":")
    keys.press("Done")
    revoke = keys.reach(keys.page.get_by_role("button", name="Revoke"))
    with Connection((host, int(port)), key) as link:
        keys.inspect("Streaming")
        expect(revoke).to_be_focused()
        with keys.page.expect_response("**/decisions"):
            keys.press("Watch")
        link.send(encoded(scene(ADMIRAL, 120, (640, 480))), time.monotonic())
        keys.inspect("Grace Hopper")
    sees(keys.page, "The stream has ended")
    keys.press("Close")
    sees(keys.page, "Not connected")

    eventually(lambda: stack.client.engine(linked.engine).link.failures)
    keys.press("Webhooks", "link")
    keys.inspect("Failed")
    with linked.serving():
        keys.press("Try now")
        keys.inspect("Up to date")
    with delayed(keys.page, "GET", "timings*"):
        keys.press("Health", "link")
        keys.inspect("Loading")
    keys.inspect("the 3 s target")


def abridged(reference, *paths):
    """Every operation is drawn alike, and axe-core is slow over them all."""
    kept, schemas = {path: reference["paths"][path] for path in paths}, {}
    while wanted := set(re.findall(r"#/components/schemas/([\w-]+)", json.dumps([kept, schemas]))) - set(schemas):
        schemas |= {name: reference["components"]["schemas"][name] for name in wanted}
    return reference | {"paths": kept, "components": reference["components"] | {"schemas": schemas}}


def test_the_reference_takes_a_key_and_sends_a_request(stack, visit):
    paths = ("/v1/engines/{engine_id}", "/v1/people", "/v1/people/{person_id}/consents/{engine_id}")
    reference = abridged(stack.http.get("/openapi.json").json(), *paths)
    keys = visit("healthz")
    keys.page.route("**/openapi.json", lambda route: route.fulfill(json=reference))
    keys.page.goto(f"{stack.url}/docs")
    sees(keys.page, "Authorize")
    keys.page.keyboard.press("Tab")
    keys.press("Authorize")
    expect(keys.page.get_by_role("textbox")).to_be_focused()
    keys.page.keyboard.insert_text(stack.key)
    keys.inspect("Available authorizations")
    keys.press("Authorize", within=keys.page.locator(".modal-ux"))
    keys.press("Close")
    for method in ("GET", "POST"):
        keys.press(re.compile(f"{method} .*people [A-Z]"))
        keys.press("Try it out")
        keys.press("Execute", within=keys.page.locator(f".opblock-{method.lower()}"))
        # Before going on, since the reply moves what is below it.
        expect(keys.page.locator(".opblock-get .live-responses-table")).to_contain_text("items")
    keys.inspect("Request body")
