"""Firefox and WebKitGTK under WebDriver. Each driver is named, so Selenium Manager, which downloads, never runs."""

import os
import shutil
import socket
import subprocess
from contextlib import contextmanager

from selenium import webdriver
from selenium.webdriver.common.proxy import Proxy

from tests.support.servers import missing

# Beyond what geckodriver turns off by itself.
QUIET_FIREFOX = {
    "browser.region.network.url": "",
    "datareporting.policy.dataSubmissionEnabled": False,
    "dom.ipc.processPrelaunch.enabled": False,
    "dom.push.connection.enabled": False,
    "media.gmp-manager.updateEnabled": False,
    "network.proxy.allow_bypass": False,
    "network.proxy.failover_direct": False,
    "network.trr.mode": 5,
}


def _program(name):
    return shutil.which(name) or missing(name)


def _environment(home, **more):
    return {"PATH": os.environ["PATH"], "HOME": str(home), "TMPDIR": str(home), "LANG": "C.UTF-8"} | more


@contextmanager
def _nowhere():
    """A proxy, for all but loopback, that refuses every connection."""
    with socket.socket() as holder:
        holder.bind(("127.0.0.1", 0))
        address = f"127.0.0.1:{holder.getsockname()[1]}"
        yield Proxy({"httpProxy": address, "sslProxy": address, "noProxy": ["127.0.0.1"]})


@contextmanager
def _display():
    command = [_program("Xvfb"), "-displayfd", "1", "-nolisten", "tcp", "-screen", "0", "1024x768x24"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, text=True) as server:
        try:
            yield f":{int(server.stdout.readline())}"
        finally:
            server.terminate()


@contextmanager
def firefox(home):
    options = webdriver.FirefoxOptions()
    options.binary_location = shutil.which("firefox-esr") or _program("firefox")
    options.add_argument("-headless")
    for name, value in QUIET_FIREFOX.items():
        options.set_preference(name, value)
    service = webdriver.FirefoxService(_program("geckodriver"), env=_environment(home))
    with _nowhere() as options.proxy, webdriver.Firefox(options, service) as driver:
        yield driver


@contextmanager
def webkit(home):
    options, program = webdriver.WebKitGTKOptions(), _program("WebKitWebDriver")
    with _nowhere() as options.proxy, _display() as display:
        # Without a graphics card, compositing takes most of the time.
        variables = _environment(home, DISPLAY=display, WEBKIT_DISABLE_COMPOSITING_MODE="1", NO_AT_BRIDGE="1")
        with webdriver.WebKitGTK(options, webdriver.WebKitGTKService(program, env=variables)) as driver:
            yield driver
