"""Someone in front of a page's camera, who does as its prompts say. The page's time passes only as they wait."""

import base64
import itertools
import time

from tests.support.heads import OTHER_WAY
from tests.support.photos import encoded

TICK_MS, REACTION_MS = 300, 900

# The camera starts black. `show` resolves once the page's video has the picture, and `told` once no request is out.
_CAMERA = """if (navigator.mediaDevices) {
  const canvas = Object.assign(document.createElement("canvas"), { width: 640, height: 480 });
  const [pen, bitmaps, sent, send] = [canvas.getContext("2d"), {}, [], fetch];
  window.show = async (name) => {
    bitmaps[name] ??= await createImageBitmap(new Blob([Uint8Array.fromBase64(PICTURES[name])]));
    const video = document.querySelector("video");
    for (let frames = 0; frames < 2; frames++)
      await new Promise((shown) => (video.requestVideoFrameCallback(shown), pen.drawImage(bitmaps[name], 0, 0)));
  };
  navigator.mediaDevices.getUserMedia = async () => {
    window.stream = canvas.captureStream();
    pen.fillRect(0, 0, 640, 480);
    return stream;
  };
  window.fetch = (...request) => {
    const reply = send(...request);
    sent.push(reply.then((each) => each.clone().text()).catch(() => {}));
    return reply;
  };
  window.told = async () => {
    while (sent.length) await sent.pop();
    return (document.querySelector("[aria-live=assertive] h2") ?? document.querySelector("h1"))?.textContent ?? "";
  };
}"""


def camera_of(pictures):
    """A script that gives a page a camera, in which a `Visitor` can show each of these."""
    files = {name: encoded(picture.resize((640, 480)), quality=95) for name, picture in pictures.items()}
    return f"const PICTURES = { {name: base64.b64encode(file).decode() for name, file in files.items()} }; {_CAMERA}"


def obeying(title):
    return next((way for way in OTHER_WAY if title.startswith(f"Turn {way}")), "front")


def contrary(title):
    return OTHER_WAY.get(obeying(title), "front")


class Visitor:
    def __init__(self, page):
        self.page, self.titles, self.requests, self._shown, self._since = page, [], [], None, 0
        page.on("request", lambda request: self.requests.append(request.url.rpartition("/")[2]))
        page.clock.set_fixed_time(moment := page.evaluate("Date.now()") / 1000)
        page.clock.pause_at(moment)

    def show(self, picture):
        if picture != self._shown:
            self._shown = picture
            self.page.evaluate("name => show(name)", picture)

    def wait(self, seconds, tick_ms=TICK_MS):
        for _ in range(seconds * 1000 // tick_ms):
            self._tick(None, tick_ms)

    def until(self, title, manner=None):
        """`manner` gives the picture with which they answer a prompt, once they have had time to react."""
        # A busy browser can take longer over a photo, in real time, than the page's minute takes here.
        ticks, patient_until = itertools.count(), time.monotonic() + 20
        while next(ticks) < 60_000 // TICK_MS or time.monotonic() < patient_until:
            if self._tick(manner, TICK_MS, unless=title) == title:
                return
        raise AssertionError(f"{title} never came, after {self.titles}")

    def _tick(self, manner, ms, unless=None):
        title = self.page.evaluate("told()")
        if self.titles[-1:] != [title]:
            self.titles, self._since = [*self.titles, title], 0
        if title != unless:
            if manner and self._since >= REACTION_MS:
                self.show(manner(title))
            self.page.clock.fast_forward(ms)
            self._since += ms
        return title
