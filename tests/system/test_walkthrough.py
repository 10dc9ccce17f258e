"""docs/walkthrough.md, as it is written. Its comments are what it must print."""

import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from tests.support.photos import ADMIRAL
from tests.support.servers import missing
from tests.support.stack import environment, on_one_database
from veilface.faces.samples import altered

PAGE = (Path(__file__).parents[2] / "docs/walkthrough.md").read_text()
GENERATOR = Path(__file__).parents[2] / ".cache/client-generator/bin"


@pytest.fixture
def run(stack, tmp_path):
    def run(*command):
        settings = environment(VEILFACE_URL=stack.url, VEILFACE_API_KEY=stack.key, no_proxy="127.0.0.1")
        done = subprocess.run(command, cwd=tmp_path, env=settings, capture_output=True, text=True)
        assert done.returncode == 0, done.stderr
        return done.stdout.splitlines()

    (tmp_path / "first.jpg").write_bytes(ADMIRAL)
    (tmp_path / "second.jpg").write_bytes(altered(ADMIRAL))
    return run


@pytest.mark.parametrize(("language", "runner"), [("sh", ["bash", "-euo", "pipefail"]), ("python", [sys.executable])])
def test_the_walk_through_prints_what_it_says(run, language, runner):
    if not (shutil.which("curl") and shutil.which("jq")):
        missing("curl or jq")
    program = "".join(re.findall(rf"```{language}\n(.*?)```", PAGE, re.DOTALL))
    assert run(*runner, "-c", program) == re.findall(r"(?m)^# (.*)", program) != []


@on_one_database
def test_a_generated_client_walks_through_and_changes_only_what_it_is_told_to(stack, run, tmp_path):
    if not GENERATOR.exists():
        missing("openapi-python-client, which `make test` installs,")
    (tmp_path / "openapi.json").write_text(stack.http.get("/openapi.json").text)
    options = ["--path", "openapi.json", "--meta", "none", "--output-path", "generated"]
    run(GENERATOR / "openapi-python-client", "generate", *options)
    assert run(GENERATOR / "python", "-c", Path(__file__).with_name("generated_walkthrough.py").read_text()) == [
        "hall",
        "match Your Name",
        "cafe {}",
        "consent",
        "no_match match",
        "person no_match",
        "3 True",
    ]
