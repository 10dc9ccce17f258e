import base64
import time

import cv2
import numpy as np
import pytest
from playwright.sync_api import expect

from tests.support.pages import MARKUP, press, sees, sign_in
from tests.support.photos import ADMIRAL, encoded
from tests.support.stack import eventually, running
from tests.support.vendor import Linked
from tests.support.videos import scene
from veilface.camera.connection import Connection
from veilface.camera.handshake import CameraKey

EMPTY = {
    "Engines": "No engines yet",
    "People": "No one was found",
    "API keys": "From the admin key file",
    "Cameras": "No cameras yet",
    "Webhooks": "No engine is linked",
    "Erasures": "Nothing has been erased",
    "Audit log": "key.created",
    "Health": "no decision since",
}


@pytest.fixture(scope="module")
def stack(tmp_path_factory, model_dir):
    """A new deployment, which the tests fill in their order."""
    settings = {"VEILFACE_MODEL_DIR": model_dir, "VEILFACE_WEBHOOK_NETWORKS": "127.0.0.1/32"}
    with running(tmp_path_factory.mktemp("console") / "data", **settings) as started:
        yield started


@pytest.fixture
def console(stack, device):
    page = sign_in(device(stack.url, "desktop"), stack.key)
    sees(page, "Sign out")
    return page


def name_of(section):
    return f"console-{section.split()[0].lower()}"


def test_a_first_run_leads_from_the_printed_url_to_a_match(stack, device, look):
    console = sign_in(device(stack.url, "desktop"), "vf_wrong")
    sees(console, "unknown or revoked")
    assert console.locator(".brand img").evaluate("logo => logo.decode().then(() => true)")
    look(console, "console-sign-in")
    sees(sign_in(console, stack.key), "Set up a first door")
    for section, text in EMPTY.items():
        press(console, section, "link")
        sees(console, text)
        look(console, f"{name_of(section)}-empty")
    press(console, "Start", "link")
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
    look(console, "console-start")


def test_an_operator_makes_an_engine_an_invitation_and_a_key_and_withdraws_and_erases(stack, console, look):
    dialog = console.get_by_role("dialog").last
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
    expect(row).to_be_hidden()
    assert not list(stack.client.people(external_id="7"))
    press(console, "Erasures", "link")
    sees(console, "consent to lobby")
    look(console, "console-erasures")
    press(console, "Audit log", "link")
    sees(console, f"purpose: {MARKUP}")
    look(console, "console-audit")
    console.get_by_label("Action").fill("person.erased")
    console.keyboard.press("Enter")
    expect(console.get_by_role("row")).to_have_count(2)
    assert console.locator("b, img[src=x]").count() == 0


def test_deliveries_a_live_camera_and_the_round_trip_are_shown(stack, console, look):
    linked, engine = Linked(stack), stack.new_engine()
    stack.client.enroll(ADMIRAL, engines=[linked.engine, engine], name="Grace Hopper")
    eventually(lambda: stack.client.engine(linked.engine).link.failures)
    press(console, "Webhooks", "link")
    sees(console, "1 event waiting")
    sees(console, "Failed")
    look(console, "console-webhooks")

    dialog = console.get_by_role("dialog").last
    press(console, "Cameras", "link")
    press(console, "Add a camera")
    dialog.get_by_label("Engine").select_option(engine)
    dialog.get_by_label("Where it is").fill("Loading bay")
    press(dialog, "Add")
    key, (host, port) = CameraKey.parse(dialog.locator(".secret").text_content()), stack.camera_address.split(":")
    press(dialog, "Done")
    sees(console, "Not connected")
    look(console, "console-cameras")
    with Connection((host, int(port)), key) as link:
        press(console, "Refresh")
        with console.expect_response("**/decisions"):
            press(console, "Watch")
        link.send(encoded(scene(ADMIRAL, 120, (640, 480))), time.monotonic())
        sees(dialog, "Grace Hopper")
        expect(dialog.locator("canvas")).to_have_attribute("width", "640")
        look(console, "console-live")
    sees(dialog, "The stream has ended")
    press(dialog, "Close")

    stack.client.identify(engine, ADMIRAL)
    press(console, "Health", "link")
    sees(console, "the 3 s target")
    sees(console, "is behind by 1")
    look(console, "console-health")
    console.get_by_role("meter").last.scroll_into_view_if_needed()
    look(console, "console-timings")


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


def test_every_page_has_a_strict_policy_and_the_reference_loads_nothing_from_elsewhere(stack, device):
    for name in ("console", "enrol", "kiosk", "docs"):
        policy = stack.http.get(f"/{name}").headers["Content-Security-Policy"]
        assert policy.startswith("default-src 'none'; script-src 'self';")
        assert "unsafe" not in policy
        assert stack.http.get(f"/pages/{name}/index.html").status_code == 404
    sees(device(f"{stack.url}/docs", "desktop"), "/v1/engines/{engine_id}/identify")
