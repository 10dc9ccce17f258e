"""Telling a person from a picture, at the kiosk and on the enrolment page. Real heads are shown to the camera."""

from itertools import cycle
from types import SimpleNamespace

import numpy as np
import pytest
from PIL import Image, ImageDraw, ImageFilter
from playwright.sync_api import expect

from tests.pages.network import lost, refused
from tests.pages.visitor import Visitor, camera_of, contrary, obeying
from tests.support.access import Keyboard, faults_of
from tests.support.heads import BOTH_WAYS, captures, needs_heads, views
from tests.support.models import loaded
from tests.support.pages import invitation, kiosk, press, sees, send, upload
from tests.support.photos import ADMIRAL, ASTRONAUT, encoded, opened
from tests.support.stack import eventually, on_one_database
from veilface.faces.finding import find
from veilface.faces.liveness import parallax
from veilface.runtime.timing import Stopwatch
from veilface_auth.liveness import challenges

pytestmark = on_one_database

HEAD = "09-1"
ROOM = opened(ASTRONAUT).crop((300, 250, 512, 409)).resize((640, 480))
WELCOME, IDLE, FAILED = "Welcome, Member", "Look at the camera", "Check not passed"


@pytest.fixture(autouse=True)
def known_steps(monkeypatch):
    steps = cycle(BOTH_WAYS)
    monkeypatch.setattr(challenges, "secrets", SimpleNamespace(choice=lambda _: next(steps)))


def in_the_room(photo):
    """The head and shoulders, cut from their own background."""
    room, outline = ROOM.copy(), Image.new("L", opened(photo).size)
    for oval in ((88, 20, 248, 260), (38, 230, 298, 400)):
        ImageDraw.Draw(outline).ellipse(oval, 255)
    room.paste(opened(photo), (160, 192), outline.filter(ImageFilter.GaussianBlur(4)))
    return room


def camera():
    head = {way: opened(photo) for way, photo in views(HEAD).items()}
    return camera_of(
        head
        | {"empty": ROOM, "in the room": in_the_room(views(HEAD)["front"]), "stranger": opened(views("03-1")["front"])}
        | {"close": head["front"].crop((48, 62, 288, 242)), "print": opened(captures("print", "0001")[0])}
    )


def at_a_kiosk(stack, device, size="desktop", **policy):
    engine = stack.new_engine(**policy)
    stack.client.enroll(views(HEAD)["front"], engines=[engine], name="Member")
    door = device(kiosk(stack, engine), size, clock=True, script=camera())
    sees(door, IDLE)
    visitor = Visitor(door)
    visitor.wait(2)
    assert visitor.requests == []  # The camera is still black.
    visitor.show("empty")
    eventually(lambda: visitor.wait(1) or "identify" in visitor.requests)
    return engine, visitor


def decisions(stack, engine):
    """But those of a replaced scene, which each look at a head on its own background adds."""
    entries = stack.client.audit_log(engine=engine, action="decision")
    return [(e.detail["outcome"], e.detail.get("check")) for e in entries if e.detail.get("check") != "scene"]


def landmarks_on_screen(page):
    return find(loaded("sface").detector, page.locator("video").screenshot(), Stopwatch()).face.landmarks


def way_of_the_arrow(page):
    """-1 if its head, which is its tallest part, is on the screen's left, and 1 if it is on the right."""
    pixels = np.asarray(opened(page.locator(".arrow").screenshot()))
    heights = (pixels[..., 0] < 128).sum(axis=0)
    return np.sign(heights.argmax() - len(heights) / 2)


@needs_heads
def test_a_person_follows_arrows_that_are_right_in_the_mirror_and_stays_welcome(stack, device, look):
    engine, visitor = at_a_kiosk(stack, device, liveness="challenge")
    door = visitor.page
    spoken = door.locator("[aria-live=assertive]").element_handle()
    visitor.show("front")
    visitor.until("Get ready")
    sees(door, "If you cannot turn your head, ask")
    look(door, "kiosk-ready")
    assert faults_of(door) == []
    front, arrow = landmarks_on_screen(door), door.locator(".arrow")
    for number, (way, side) in enumerate({"left": -1, "right": 1}.items(), 1):
        visitor.until(f"Turn {way}", obeying)
        assert spoken.text_content() == f"Turn {way}Hold it. {number} of 4"
        expect(door.get_by_role("progressbar")).to_have_attribute("value", str(number - 1))
        visitor.show(way)
        for motion, count in (("no-preference", 1), ("reduce", 0)):
            door.emulate_media(reduced_motion=motion)
            assert arrow.evaluate("arrow => arrow.getAnimations().length") == count
        assert way_of_the_arrow(door) == np.sign(parallax(front, landmarks_on_screen(door))) == side
    look(door, "kiosk-turn")
    assert faults_of(door) == []
    visitor.until(WELCOME, obeying)
    turns = ["Turn left", "Turn right", "Turn right again", "Turn left"]
    assert visitor.titles[-9:-1] == [title for turn in turns for title in (turn, "Face the camera")]

    visitor.wait(25, tick_ms=1000)
    assert (visitor.titles[-2:], decisions(stack, engine)) == (["Face the camera", WELCOME], [("match", None)])
    visitor.show("stranger")
    door.clock.fast_forward(100)
    assert door.get_by_role("heading").inner_text() == IDLE
    # They were only passing.
    visitor.until("Get ready")
    visitor.show("empty")
    visitor.until(IDLE)
    assert (visitor.requests.count("challenges"), visitor.titles.count(WELCOME)) == (1, 1)


@needs_heads
def test_wrong_turns_and_a_still_picture_fail_and_are_not_asked_a_third_time(stack, device, look):
    engine, visitor = at_a_kiosk(stack, device, size="phone", liveness="challenge", lockout_attempts=2)
    visitor.until(FAILED, contrary)
    look(visitor.page, "kiosk-failed")
    assert faults_of(visitor.page) == []
    visitor.until("Get ready")
    visitor.until(FAILED)
    visitor.until("Not let in")
    visitor.wait(40, tick_ms=2000)
    assert (visitor.titles[-1], visitor.requests.count("challenges")) == ("Not let in", 2)
    assert decisions(stack, engine) == [("not_live", "challenge")] * 2

    visitor.show("empty")
    visitor.until(IDLE)
    visitor.show("stranger")
    visitor.until("Please wait")
    sees(visitor.page, "Too many checks have failed here")
    visitor.wait(12, tick_ms=1000)
    assert (visitor.titles[-1], visitor.requests.count("challenges")) == ("Please wait", 3)
    assert WELCOME not in visitor.titles


@needs_heads
def test_a_challenge_is_answered_though_the_person_leaves_or_the_camera_stops(stack, device):
    engine, visitor = at_a_kiosk(stack, device, liveness="challenge")
    visitor.show("front")
    visitor.until("Turn right", obeying)
    visitor.show("empty")
    visitor.until(IDLE)
    assert decisions(stack, engine) == [("not_live", "challenge")]
    visitor.show("front")
    visitor.until("Turn left")
    visitor.page.evaluate("stream.getTracks().forEach((track) => track.stop())")
    visitor.until(FAILED)
    assert decisions(stack, engine) == [("not_live", "challenge")] * 2
    visitor.until("This kiosk needs its camera")


@needs_heads
def test_by_default_a_picture_that_replaces_the_scene_opens_nothing_and_a_person_who_walks_in_does(stack, device):
    engine, visitor = at_a_kiosk(stack, device)
    expect(visitor.page.get_by_role("button", name="Upload a photo")).to_have_count(0)
    visitor.show("front")
    visitor.until(FAILED)
    assert decisions(stack, engine) == [("not_live", "challenge")]
    # The passive check alone would have let it in.
    assert stack.client.identify(engine, views(HEAD)["front"]).outcome == "match"
    visitor.show("empty")
    visitor.until(IDLE)
    visitor.show("close")
    visitor.until("Step back")
    assert WELCOME not in visitor.titles
    visitor.show("in the room")
    visitor.until(WELCOME)
    assert visitor.requests.count("challenges") == 1


@needs_heads
def test_a_print_is_called_a_picture_and_a_missing_model_puts_the_kiosk_out_of_service(stack, device):
    engine, visitor = at_a_kiosk(stack, device, liveness="off")
    stack.client.change_engine(engine, liveness="passive")
    visitor.show("print")
    visitor.until("This looks like a picture")
    assert set(decisions(stack, engine)) == {("not_live", "passive")}
    with refused(visitor.page, "POST", "engines/*/identify", 503, "unavailable", "", "no_liveness_model"):
        visitor.until("Out of service")
        sees(visitor.page, "not yet set up to tell a person from a picture")


def test_a_kiosk_takes_an_upload_only_while_liveness_is_off(stack, engine, device, look):
    stack.client.enroll(ADMIRAL, engines=[engine], name="Member")
    door = device(kiosk(stack, engine), camera=False, clock=True)
    for text in ("The camera is blocked", "This kiosk needs its camera", "Liveness to Off"):
        sees(door, text)
    expect(door.locator("[type=file]")).to_have_count(0)
    look(door, "kiosk-no-uploads")
    assert faults_of(door) == []
    visitor = Visitor(door)
    stack.client.change_engine(engine, liveness="off")
    door.clock.fast_forward(5000)
    upload(door, ADMIRAL)
    sees(door, WELCOME)
    stack.client.change_engine(engine, liveness="passive")
    upload(door, ADMIRAL)
    sees(door, "This kiosk needs its camera")
    expect(door.locator("[type=file]")).to_have_count(0)
    assert visitor.requests.count("identify") == 1


@needs_heads
def test_a_person_registers_by_a_challenge_with_the_keyboard_alone(stack, engine, device, look):
    strict, faults = stack.new_engine(liveness="challenge"), []
    phone = device(invitation(stack, engine, strict), clock=True, script=camera())
    keys = Keyboard(phone, faults)
    keys.inspect("ask the operator to register you")
    expect(phone.locator("[type=file]")).to_have_count(0)
    keys.type("Your name", "Member")
    keys.press("Use the camera")
    keys.inspect("Start the turns")
    look(phone, "enrol-before-turns")
    visitor = Visitor(phone)
    visitor.show("front")
    keys.press("Start the turns")
    visitor.until("Turn left")
    for part in (".arrow", "video"):
        expect(phone.locator(part)).to_be_in_viewport(ratio=0.9)
    look(phone, "enrol-turn")
    faults += faults_of(phone)
    visitor.until("Register your face", contrary)
    keys.inspect("We could not see each turn")

    visitor.show("front")
    keys.press("Start the turns")
    with lost(phone, "POST", "people"):
        visitor.until("Turn left")
        visitor.until("Register your face", obeying)
        sees(phone, "did not answer")
    keys.press("Try again")
    sees(phone, "Hello, Member")
    assert (visitor.requests.count("challenges"), phone.evaluate("stream.active"), faults) == (2, False, [])
    expect(press(phone, strict, "switch")).to_be_checked()


@needs_heads
def test_a_print_and_a_close_photo_are_explained_and_an_engine_that_turns_strict_asks_for_turns(stack, engine, device):
    front = views(HEAD)["front"]
    poor = {
        "looked like a picture": captures("print", "0001")[0],
        "Step back": encoded(opened(front).crop((68, 52, 268, 252)), quality=95),
    }
    first, second = (device(link := invitation(stack, engine)), device(invitation(stack, engine)))
    for advice, photo in poor.items():
        send(first, photo, "Register with this photo")
        sees(first, advice)
    send(first, front, "Register with this photo")
    sees(first, "You are registered")
    back = device(link)
    for advice, photo in poor.items():
        send(back, photo, "Open my page")
        sees(back, advice)

    second.get_by_label("Your name").fill("Member")
    stack.client.change_engine(engine, liveness="challenge")
    send(second, front, "Register with this photo")
    sees(second, "A photo alone is not enough")
    expect(second.locator("[type=file]")).to_have_count(0)
    expect(second.get_by_label("Your name")).to_have_value("Member")
    expect(second.get_by_role("button", name="Use the camera")).to_be_focused()
