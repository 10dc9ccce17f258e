"""The main paths in Firefox, and in WebKitGTK, which has Safari's engine."""

import base64
import time

import pytest
from selenium.common.exceptions import StaleElementReferenceException
from selenium.webdriver.common.by import By
from selenium.webdriver.support.wait import WebDriverWait

from tests.support.browsers import firefox, webkit
from tests.support.photos import ADMIRAL, encoded
from tests.support.stack import on_one_database
from tests.support.videos import scene
from veilface.camera.connection import Connection
from veilface.camera.handshake import CameraKey

# Selenium's own WebKitGTK driver sets off the warning.
pytestmark = [on_one_database, pytest.mark.filterwarnings("ignore:setting remote_server_addr")]

FRAME = encoded(scene(ADMIRAL, 120, (640, 480)))

FILM = """const [picture] = arguments;
const canvas = Object.assign(document.createElement("canvas"), {width: 640, height: 480});
const pen = canvas.getContext("2d");
MediaDevices.prototype.getUserMedia = async () => {
  const still = await createImageBitmap(new Blob([Uint8Array.from(atob(picture), (byte) => byte.charCodeAt())]));
  setInterval(() => pen.drawImage(still, 0, 0), 200);
  return canvas.captureStream();
};"""

FIRST_BYTES = """const [route, key] = arguments;
const leaving = new AbortController();
return fetch(route, {headers: {Authorization: `Bearer ${key}`}, signal: leaving.signal})
  .then((reply) => reply.body.getReader().read())
  .then(({value}) => new TextDecoder().decode(value), (error) => error.name)
  .finally(() => leaving.abort());"""


class Tab:
    def __init__(self, driver):
        self.driver, self.run = driver, driver.execute_script

    def until(self, check, what):
        """A view may be drawn again between finding a control and using it."""
        try:
            return WebDriverWait(self.driver, 60, 0.2, [StaleElementReferenceException]).until(lambda _: check())
        except Exception as error:
            error.add_note(f"Waiting for {what}, on a page that says:\n{self.text()}")
            raise

    def text(self):
        return self.run("return document.body?.innerText") or ""  # It has none while it loads.

    def open(self, url):
        self.driver.get("about:blank")
        self.driver.get(url)

    def find(self, path):
        """In the open dialog, if there is one."""
        where = f"(//dialog[@open] | //body[not(//dialog[@open])])//{path}"
        return self.until(lambda: self.driver.find_element(By.XPATH, where), path)

    def press(self, name):
        path = f"*[self::button or self::a or self::label][normalize-space() = '{name}' or @aria-label = '{name}']"
        self.until(lambda: self.find(path).click() or True, name)

    def type(self, label, text):
        self.find(f"label[starts-with(., '{label}')]/input").send_keys(text)

    def sees(self, text):
        self.until(lambda: text in self.text(), text)

    def secret(self):
        secret = self.find("code[@class = 'secret']").text
        self.press("Done")
        return secret

    def give_camera(self):
        self.run(FILM, base64.b64encode(FRAME).decode())


@pytest.fixture(params=[firefox, webkit])
def tab(request, tmp_path):
    with request.param(tmp_path) as driver:
        yield Tab(driver)


def test_from_an_invitation_to_a_welcome_a_live_view_and_erasure(stack, engine, tab, tmp_path):
    is_webkit = tab.driver.name != "firefox"
    tab.open(f"{stack.url}/console#engines")
    tab.type("Your key", stack.key)
    tab.press("Sign in")
    tab.press("People")
    tab.press("Invite a person")
    if not tab.find(f"input[@value = '{engine}']").is_selected():  # As an only engine is.
        tab.press(engine)
    tab.press("Make the link")
    tab.find("canvas[@class = 'qr']")
    tab.open(tab.secret())

    (photo := tmp_path / "photo.jpg").write_bytes(ADMIRAL)
    tab.type("Your name", "Grace Hopper")
    tab.find("input[@type = 'file']").send_keys(str(photo))
    tab.press("Register with this photo")
    tab.sees("Hello, Grace Hopper")
    tab.press(engine)
    tab.sees("It can recognise you from now on")
    (person,) = stack.client.people(engine=engine)
    tab.press("Add a photo")
    tab.give_camera()
    for step in ("Use the camera", "Take the photo", "Add this photo"):
        tab.press(step)
    drawn = "return [...document.querySelectorAll('.thumbnail img')].filter((image) => image.naturalWidth).length"
    tab.until(lambda: tab.run(drawn) == 2, "two thumbnails")

    tab.open(f"{stack.url}/kiosk")
    tab.give_camera()
    tab.type("Kiosk key", stack.client.create_key(["identify"], [engine]).key)
    tab.press("Start")
    tab.sees("Welcome, Grace Hopper")

    camera = stack.http.post("/v1/cameras", json={"engine": engine}).json()
    host, port = stack.camera_address.split(":")
    tab.open(f"{stack.url}/console#cameras")
    with Connection((host, int(port)), CameraKey.parse(camera["key"])) as link:
        tab.press("Watch")
        view = tab.find("canvas")
        tab.until(lambda: link.send(FRAME, time.monotonic()) or "Grace Hopper" in tab.text(), "a decision")
        tab.until(lambda: view.get_property("width") == 640, "a frame")
        assert any(tab.run("return [...arguments[0].getContext('2d').getImageData(320, 240, 1, 1).data]", view)[:3])
        tab.press("Close")
        # Under its own type, WebKit refuses the stream that it has just drawn.
        plain = tab.run(FIRST_BYTES, f"v1/engines/{engine}/cameras/{camera['id']}/live", stack.key)
        assert plain.startswith("TypeError" if is_webkit else "--frame")

    # After a week Safari deletes what a script stored, and leaves only what no script could have.
    assert tab.run("const {length} = localStorage; localStorage.clear(); sessionStorage.clear(); return length") >= 2
    if is_webkit:
        tab.open(f"{stack.url}/remembered/nothing/here")
        lasting = {(kept["httpOnly"], kept["expiry"] > time.time() + 365 * 86_400) for kept in tab.driver.get_cookies()}
        assert (lasting, tab.run("return document.cookie")) == ({(True, True)}, "")
    tab.open(f"{stack.url}/kiosk")
    tab.sees("Pictures from this kiosk are not stored")
    tab.open(f"{stack.url}/enrol")
    tab.sees("Hello, Grace Hopper")
    tab.press("Erase me")
    tab.press("Erase everything")
    tab.sees("You have been erased")
    assert stack.http.get(f"/v1/people/{person.id}").status_code == 404
    tab.press("Sign out")
    tab.press("Sign out")
    tab.sees("You need an invitation")
