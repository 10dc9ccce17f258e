"""The kiosk."""

import base64

import pytest
from playwright.sync_api import expect

from tests.pages.network import delayed
from tests.support.access import faults_of
from tests.support.doors import Broker, Relay, decisions_in, new_name
from tests.support.pages import kiosk, sees, upload
from tests.support.photos import ADMIRAL, ASTRONAUT, encoded, opened
from tests.support.stack import eventually, on_one_database

pytestmark = on_one_database

# In place of the camera, a room in which `stand` puts a picture. It resolves once the page's video shows that.
CAMERA = """if (navigator.mediaDevices) {
  const canvas = Object.assign(document.createElement("canvas"), { width: 640, height: 480 });
  const [room, pictures] = [canvas.getContext("2d"), {}];
  window.stand = async (picture, x = 0, scale = 1) => {
    if (picture) pictures[picture] ??= await createImageBitmap(new Blob([Uint8Array.fromBase64(PICTURES[picture])]));
    const draw = () => {
      room.fillStyle = "grey";
      room.fillRect(0, 0, 640, 480);
      const side = 200 * scale;
      if (picture) room.drawImage(pictures[picture], 320 + x - side / 2, 240 - side / 2, side, side);
    };
    const video = document.querySelector("video");
    for (let frames = 0; frames < 2; frames++)
      await new Promise((shown) => (video.requestVideoFrameCallback(shown), draw()));
  };
  navigator.mediaDevices.getUserMedia = async () => {
    const stream = canvas.captureStream();
    room.fillRect(0, 0, 640, 480);
    return stream;
  };
}"""
# The same size and in the same place, so that only their looks differ.
FACES = {"Grace": opened(ADMIRAL).crop((85, 20, 455, 390)), "stranger": opened(ASTRONAUT).crop((100, 0, 350, 250))}
PICTURES = {name: base64.b64encode(encoded(face)).decode() for name, face in FACES.items()}


@pytest.fixture
def engine(stack):
    """These tests upload files, and paste pictures into a room: just what liveness refuses."""
    return stack.new_engine(liveness="off")


def watching(stack, engine, device, at=None):
    """A kiosk that knows Grace, and looks at an empty room."""
    stack.client.enroll(ADMIRAL, engines=[engine], name="Grace")
    door = device(kiosk(stack, engine, at), "desktop", clock=True, script=f"const PICTURES = {PICTURES}; {CAMERA}")
    sees(door, "Look at the camera")
    return door


def stand(door, *how):
    door.evaluate("how => stand(...how)", how)


def titles(door):
    """Gives a function that lists each title shown from now on."""
    door.evaluate("""() => {
      const result = document.querySelector(".result");
      window.titles = [];
      new MutationObserver(() => titles.push(result.firstChild.textContent)).observe(result, { childList: true });
    }""")
    return lambda: door.evaluate("titles")


def stop_the_clock(door):
    door.clock.set_fixed_time(moment := door.evaluate("Date.now()") / 1000)
    door.clock.pause_at(moment)


def test_a_welcome_follows_a_face_that_walks_in_and_sways_and_ends_when_it_changes(stack, engine, device, look):
    door = watching(stack, engine, device)
    for step in range(8, -1, -1):
        stand(door, "Grace", -30 * step, 1 - step / 20)
    door.evaluate("() => { let t = 0; window.swaying = setInterval(() => stand('Grace', 6 * Math.sin(++t / 3)), 100) }")
    expect(title := door.get_by_role("heading")).to_have_text("Welcome, Grace")
    door.evaluate("clearInterval(swaying)")
    stand(door, "Grace")

    # With no reply and no time to run out, only the picture can end a welcome.
    expect(title).to_have_text("Welcome, Grace")
    stop_the_clock(door)
    with delayed(door, "POST", "engines/*/identify"):
        for x, scale in ((3, 1), (13, 1.02), (10, 1.04), (-3, 1.02), (0, 1)):
            stand(door, "Grace", x, scale)
            door.clock.run_for(100)
            assert title.inner_text() == "Welcome, Grace"
        stand(door, "stranger")
        door.clock.run_for(100)
        assert title.inner_text() == "Look at the camera"
        shown = titles(door)
    door.clock.resume()
    expect(title).to_have_text("Not recognised")
    assert "Welcome, Grace" not in shown()

    # An upload's result is about the upload, whoever the camera sees.
    upload(door, ADMIRAL)
    expect(title).to_have_text("Welcome, Grace")
    assert (door.locator("video").is_visible(), door.get_by_alt_text("Your photo").is_visible()) == (False, True)
    look(door, "kiosk-upload")
    door.clock.fast_forward(3500)
    expect(door.locator("video")).to_be_visible()
    assert title.inner_text() != "Welcome, Grace"


def test_a_slow_reply_is_dropped_if_the_face_has_changed_and_a_hang_is_shown(stack, engine, device, look):
    door, held = watching(stack, engine, device), []
    title, shown = door.get_by_role("heading"), titles(door)

    def hold_a_match(route):
        reply = route.fetch()
        held.append((route, reply)) if reply.json().get("outcome") == "match" else route.fulfill(response=reply)

    def answer_late(picture):
        stand(door, "Grace")
        eventually(lambda: door.wait_for_timeout(0) or held)
        stand(door, picture)
        door.clock.fast_forward(3000)
        expect(title).to_have_text("Not answering")
        route, reply = held.pop()
        route.fulfill(response=reply)

    door.route("**/identify", hold_a_match)
    answer_late("stranger")
    expect(title).to_have_text("Not recognised")
    assert "Welcome, Grace" not in shown()
    answer_late("Grace")
    expect(title).to_have_text("Welcome, Grace")

    # The next request is never answered, and the kiosk does not look well again when Grace leaves.
    eventually(lambda: door.clock.fast_forward(200) or held)
    door.clock.fast_forward(3000)
    expect(title).to_have_text("Not answering")
    look(door, "kiosk-slow")
    stand(door, None)
    door.clock.run_for(200)
    assert title.inner_text() == "Not answering"
    door.clock.fast_forward(15_000)
    eventually(lambda: "Out of service" in shown())
    door.clock.fast_forward(3500)
    expect(title).to_have_text("Look at the camera")
    door.unroute_all(behavior="ignoreErrors")


def test_a_kiosk_takes_no_stronger_key_and_shows_no_match_while_the_server_fails(stack, engine, device, look):
    door = device(f"{stack.url}/kiosk#key={stack.key}", clock=True)
    sees(door, "only the identify scope")
    look(door, "kiosk-setup")
    assert door.evaluate("localStorage.length") == 0
    door.route("**/identify", lambda route: route.fulfill(status=502, body="<h1>Bad gateway</h1>"))
    door.get_by_label("Kiosk key").fill((key := stack.client.create_key(["identify"], [engine])).key)
    door.keyboard.press("Enter")
    sees(door, "Out of service")
    look(door, "kiosk-error")
    stack.client.revoke_key(key.id)
    door.unroute("**/identify")
    door.clock.fast_forward(3500)
    sees(door, "it was revoked")
    assert (door.context.cookies(), door.evaluate("localStorage.length")) == ([], 0)


def test_a_kiosk_drops_a_late_match_and_keeps_its_key_after_a_bad_link_or_emptied_storage(stack, engine, device):
    stack.client.enroll(ADMIRAL, engines=[engine])
    door, held = device(kiosk(stack, engine), camera=False), []
    door.route("**/identify", lambda route: held.append(route), times=1)
    with door.expect_request("**/identify"):
        upload(door, ADMIRAL)
    upload(door, ASTRONAUT)
    sees(door, "Not recognised")
    door.evaluate("""new MutationObserver(() => (window.seen += document.body.innerText))
        .observe(document, {childList: true, subtree: true})""")
    with door.expect_response("**/identify") as late:
        held[0].continue_()
    assert late.value.json()["outcome"] == "match"
    sees(door, "Ready for a photo")
    assert "Welcome" not in door.evaluate("String(window.seen)")
    door.goto(f"{stack.url}/kiosk#key=vf_cut")
    sees(door, "Set up this kiosk")
    door.evaluate("localStorage.clear()")  # As Safari does after a week.
    door.reload()
    sees(door, "Ready for a photo")


def test_a_kiosk_fuses_frames_and_searches_a_stranger_five_times_but_the_next_person_at_once(stack, engine, device):
    stack.client.enroll(ADMIRAL, engines=[engine], name="Grace")
    counting = """const append = FormData.prototype.append;
        FormData.prototype.append = function (...field) {
          append.apply(this, field);
          window.frameCount = this.getAll("image").length;
        };"""
    door = device(kiosk(stack, engine), clock=True, script=counting)
    eventually(lambda: door.get_by_text("Wait half a minute").count() or door.clock.fast_forward(500))
    for _ in range(2):
        with door.expect_response("**/identify") as refused:
            assert door.evaluate("frameCount") == 3
        assert refused.value.json()["reason"] == "too_many_tries"
    assert len(list(stack.client.audit_log(engine=engine, action="decision"))) == 5
    upload(door, ADMIRAL)
    sees(door, "Welcome, Grace")


def test_a_face_opens_a_door_once_and_a_denial_and_a_failed_order_say_so(stack, engine, device, look, tmp_path):
    name, asked = new_name(), []

    def stay(picture, seconds):
        """They sway, which would have a welcome at an engine checked again."""
        for second in range(seconds):
            stand(door, picture, 6 * (second % 2))
            door.clock.fast_forward(1000)

    with Relay(tmp_path) as relay, Broker(tmp_path) as broker, broker.subscribed(name) as heard:
        stack.client.create_door(name, engine, actions=[relay.action(name), broker.action(name, discovery=False)])
        door = watching(stack, engine, device, at=name)
        door.on("request", lambda request: asked.append(request.url))
        title, shown = door.get_by_role("heading"), titles(door)
        stand(door, "stranger")
        expect(title).to_have_text("Not recognised")
        assert (relay.orders(name), heard()) == ([], [])

        stand(door, "Grace")
        sees(door, "The door is unlocked")
        asked.clear()
        stay("Grace", 12)
        door.clock.fast_forward(600_000)
        stay("Grace", 2)
        assert (title.inner_text(), asked) == ("Welcome, Grace", [])
        (granted,) = (e.reference for e in stack.client.audit_log(door=name) if e.detail.get("access") == "granted")
        assert (len(relay.orders(name)), decisions_in(heard())) == (1, [granted])

        (grace,) = stack.client.people(engine=engine)
        eileen = stack.client.enroll(ASTRONAUT, engines=[engine], name="Eileen", access={"suspended": True})
        stand(door, "stranger")
        sees(door, "Your access is on hold")
        stop_the_clock(door)
        asked.clear()
        stay("stranger", 5)
        assert (title.inner_text(), asked) == ("Sorry, we cannot let you in", [])
        assert (len(relay.orders(name)), heard(), "Welcome, Eileen" in shown()) == (1, [], False)
        look(door, "kiosk-denied")
        assert faults_of(door) == []
        stack.client.set_access(eileen.id, engine, suspended=False)
        door.clock.fast_forward(10_000)
        door.clock.resume()
        expect(title).to_have_text("Welcome, Eileen")

        with relay.stopped():
            stand(door, "Grace")
            expect(title).to_have_text("The door did not answer")
        stay("Grace", 5)
        assert (title.inner_text(), len(relay.orders(name))) == ("The door did not answer", 2)

    stack.client.set_access(grace.id, engine, until="2020-01-01T00:00:00Z")
    at_the_engine = device(kiosk(stack, engine), camera=False, locale="es")
    at_the_engine.locator("[type=file]").set_input_files({"name": "a.jpg", "mimeType": "image/jpeg", "buffer": ADMIRAL})
    sees(at_the_engine, "Su acceso ha terminado")


def test_a_trail_that_is_handed_to_the_wall_is_known_to_have_strayed(stack, tab):
    """Or a welcome at a door would stand for good, with no one else served."""
    follow = """async () => {
      const { Trail } = await import("./pages/kiosk/scene.js");
      const glimpse = (share) => ({ width: 40, height: 40, pixels: Float32Array.from({ length: 1600 }, (_, at) =>
        128 + 100 * (share * Math.sin((at % 40) / 2) + (1 - share) * Math.sin(Math.floor(at / 40) / 2))) });
      return [(step) => 1, (step) => Math.max(1 - step / 20, 0)].map((share) => {
        const trail = new Trail(glimpse(1), [10, 10, 30, 30], 40);
        const isFollowed = [...Array(40).keys()].every((step) => trail.follow(glimpse(share(step))));
        return [isFollowed, trail.hasStrayed];
      });
    }"""
    assert tab.evaluate(follow) == [[True, False], [True, True]]
