"""docs/walkthrough.md, as it is written. Its comments are what it must print."""

import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from tests.support.photos import ADMIRAL
from tests.support.servers import missing
from tests.support.stack import environment
from veilface.samples import altered

PAGE = (Path(__file__).parents[2] / "docs/walkthrough.md").read_text()


@pytest.mark.parametrize(("language", "runner"), [("sh", ["bash", "-euo", "pipefail"]), ("python", [sys.executable])])
def test_the_walk_through_prints_what_it_says(stack, tmp_path, language, runner):
    if not (shutil.which("curl") and shutil.which("jq")):
        missing("curl or jq")
    program = "".join(re.findall(rf"```{language}\n(.*?)```", PAGE, re.DOTALL))
    (tmp_path / "first.jpg").write_bytes(ADMIRAL)
    (tmp_path / "second.jpg").write_bytes(altered(ADMIRAL))
    settings = environment(VEILFACE_URL=stack.url, VEILFACE_API_KEY=stack.key, no_proxy="127.0.0.1")
    done = subprocess.run([*runner, "-c", program], cwd=tmp_path, env=settings, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    assert done.stdout.splitlines() == re.findall(r"(?m)^# (.*)", program) != []
