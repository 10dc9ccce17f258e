"""docs/walkthrough.md, as it is written, and with a generated client."""

from functools import partial
from pathlib import Path

import pytest

from tests.support.servers import missing
from tests.support.stack import on_one_database
from tests.support.walkthrough import LANGUAGES, SELFIE, as_reader, walk_through

PAGE = Path(__file__).parents[2] / "docs/walkthrough.md"
GENERATOR = Path(__file__).parents[2] / ".cache/client-generator/bin"


@pytest.mark.parametrize("language", LANGUAGES)
def test_the_walk_through_prints_what_it_says_even_of_a_close_selfie(stack, tmp_path, language):
    walk_through(stack, tmp_path, PAGE, language, photo=SELFIE)


@on_one_database
def test_a_generated_client_walks_through_and_changes_only_what_it_is_told_to(stack, tmp_path):
    run = partial(as_reader, stack, tmp_path)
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
