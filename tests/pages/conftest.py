import os
import shutil
from pathlib import Path

import av
import pytest
from playwright.sync_api import expect, sync_playwright

from tests.support.photos import ASTRONAUT, opened
from tests.support.servers import missing

expect.set_options(timeout=30_000)

SIZES = {"phone": {"width": 390, "height": 800}, "desktop": {"width": 1280, "height": 760}}


@pytest.fixture(scope="module")
def browser(tmp_path_factory):
    """Its camera plays a video of a portrait. It resolves no name but one, which is loopback without being trusted."""
    program = shutil.which("chromium") or missing("Chromium")
    # Its frames differ, but by so little that a kiosk keeps its scene whichever two it sends.
    pictures = [opened(ASTRONAUT).resize((640, 480), box=(70 + i / 5, 0, 370 + i / 5, 225)) for i in range(10)]
    frames = (av.VideoFrame.from_image(picture).to_ndarray(format="yuv420p").tobytes() for picture in pictures)
    video = tmp_path_factory.mktemp("camera") / "face.y4m"
    video.write_bytes(b"FRAME\n".join([b"YUV4MPEG2 W640 H480 F5:1 Ip C420jpeg\n", *frames]))
    flags = [
        "--use-fake-device-for-media-stream",
        f"--use-file-for-fake-video-capture={video}",
        "--host-resolver-rules=MAP door.test 127.0.0.1, MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
        "--no-proxy-server",
        "--disable-gpu",  # Where there is none, imitating one costs more than drawing directly.
        # The address bar's popups cost nearly a second for each device. The rest are from the list that this replaces.
        "--disable-features=WebUIOmniboxPopup,WebUIOmniboxAimPopup,AimEnabled,AvoidUnnecessaryBeforeUnloadCheckSync,"
        "DestroyProfileOnBrowserClose,HttpsUpgrades,HttpsFirstBalancedModeAutoEnable,LensOverlay,MediaRouter,"
        "NetworkTimeServiceQuerying,OptimizationHints,PaintHolding,PreconnectToSearch,Translate,"
        "SpareRendererForSitePerProcess",
    ]
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program, args=flags)


def devices(browser):
    """Gives a page on a device of its own. None may raise, break its policy, call elsewhere or put a key in a URL."""
    contexts, faults = [], []

    def watch(page):
        page.on("pageerror", lambda error: faults.append(error))
        page.on(
            "console",
            lambda line: faults.extend([line.text] * any(w in line.text for w in ("Content Security", "Trusted"))),
        )

    def check(request):
        url = request.url.partition("#")[0].removeprefix("blob:")
        if "vf" in url.partition("?")[2] or not url.startswith(("http://127.0.0.1:", "http://door.test:", "data:")):
            faults.append(url)

    def new(url, size="phone", camera=True, clock=False, script=None, **options):
        context = browser.new_context(viewport=SIZES[size], permissions=["camera"] * camera, **options)
        contexts.append(context)
        context.on("page", watch)
        context.on("request", check)
        if clock:
            context.clock.install()
        if script:
            context.add_init_script(script)
        page = context.new_page()
        page.goto(url)
        return page

    yield new
    for context in contexts:
        context.close()
    assert faults == []


device = pytest.fixture(devices, name="device")
lasting_device = pytest.fixture(devices, name="lasting_device", scope="module")


@pytest.fixture
def look():
    """Checks that a page fits a phone. With VEILFACE_SCREENSHOTS naming a folder, it is also drawn there four ways."""

    def look(page, name):
        before, folder = page.viewport_size, os.environ.get("VEILFACE_SCREENSHOTS")
        for size in SIZES if folder else ["phone"]:
            page.set_viewport_size(SIZES[size])
            assert page.evaluate("document.documentElement.scrollWidth") <= SIZES[size]["width"], name
            for scheme in ("dark", "light") if folder else ():
                page.emulate_media(color_scheme=scheme)
                page.screenshot(path=Path(folder, f"{name}-{size}-{scheme}.png"), full_page=name.startswith("enrol"))
        page.set_viewport_size(before)

    return look


@pytest.fixture(scope="module")
def tab(stack, lasting_device):
    """A device for each test would cost as much as many of them do."""
    return lasting_device(stack.url, "desktop", clock=True)
