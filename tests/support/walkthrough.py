"""A walk-through page, run as it is written. Its comments are what it must print."""

import re
import shutil
import subprocess
import sys

from tests.support.photos import ADMIRAL, encoded, opened
from tests.support.servers import missing
from tests.support.stack import environment
from veilface.faces.samples import altered

LANGUAGES = ["sh", "python"]
# Too close for the liveness check.
SELFIE = encoded(opened(ADMIRAL).crop((140, 90, 390, 360)))


def as_reader(stack, folder, *command, photo=ADMIRAL):
    """The lines that a command prints, given the two photos and the two variables that the page asks for."""
    (folder / "first.jpg").write_bytes(photo)
    (folder / "second.jpg").write_bytes(altered(photo))
    settings = environment(VEILFACE_URL=stack.url, VEILFACE_API_KEY=stack.key, no_proxy="127.0.0.1")
    done = subprocess.run(command, cwd=folder, env=settings, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done.stdout.splitlines()


def walk_through(stack, folder, page, language, python=sys.executable, photo=ADMIRAL):
    if language == "sh" and not (shutil.which("curl") and shutil.which("jq")):
        missing("curl or jq")
    runner = ["bash", "-euo", "pipefail"] if language == "sh" else [python]
    program = "".join(re.findall(rf"```{language}\n(.*?)```", page.read_text(), re.DOTALL))
    printed = as_reader(stack, folder, *runner, "-c", program, photo=photo)
    promised = re.findall(r"(?m)^# (.*)", program)
    assert printed == promised != [], printed
