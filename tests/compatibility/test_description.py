"""Today's OpenAPI document against the released one, which is never made again."""

import json
from pathlib import Path

import pytest

from tests.compatibility.breaks import breaks
from tests.support.stack import on_one_database

ROOT = Path(__file__).parents[2]
RELEASED = (ROOT / "tests/fixtures/released/openapi.json").read_text()

# Each break that was meant, and the words in which CHANGELOG.md tells of it.
DELIBERATE = {
    "POST /v1/engines request release: has another default": "A new engine releases only `name`",
}


@on_one_database
def test_nothing_is_broken_but_what_the_changelog_tells_of(stack):
    assert set(breaks(json.loads(RELEASED), stack.http.get("/openapi.json").json())) == set(DELIBERATE)
    changelog = " ".join((ROOT / "CHANGELOG.md").read_text().split())
    assert [words for words in DELIBERATE.values() if words not in changelog] == []


def changed(place, value):
    """The released document with one value set, or with None taken out. A place starts at a path or a schema."""
    document = json.loads(RELEASED)
    node = document["paths"] | document["components"]["schemas"]
    *way, last = (int(step) if step.isdecimal() and len(step) == 1 else step for step in place.split())
    for step in way:
        node = node[step]
    if value is None:
        del node[last]
    else:
        node[last] = value
    return document


STRING, NULL = {"type": "string"}, {"type": "null"}
KEY, HOLDER = "POST /v1/keys request", "GET /v1/whoami 200"


@pytest.mark.parametrize(
    ("place", "value", "found"),
    [
        ("/v1/whoami get", None, "GET /v1/whoami: is gone"),
        ("/v1/whoami get responses 200", None, f"{HOLDER}: is gone"),
        ("/v1/whoami get operationId", "me", "GET /v1/whoami: has another name in generated clients"),
        ("/healthz get security", [{"HTTPBearer": []}], "GET /healthz: takes other credentials"),
        ("/v1/cameras get parameters 0", None, "GET /v1/cameras parameters query.limit: is gone"),
        ("/v1/cameras get parameters 0 required", True, "GET /v1/cameras parameters query.limit: is now required"),
        (
            "/v1/people post requestBody content multipart/form-data",
            None,
            "POST /v1/people request: multipart/form-data is gone",
        ),
        ("/v1/people post requestBody content application/json schema oneOf 1", None, "POST /v1/people request"),
        (
            "/v1/people/{person_id}/tokens post requestBody required",
            True,
            "POST /v1/people/{person_id}/tokens request: is now required",
        ),
        ("KeyRequest properties label", None, f"{KEY} label: is gone"),
        ("KeyRequest required", ["scopes", "label"], f"{KEY} label: is now required"),
        ("KeyRequest properties label anyOf 1", None, f"{KEY} label: no longer takes null"),
        ("KeyRequest properties label anyOf 0 maxLength", 255, f"{KEY} label: maxLength has changed"),
        ("KeyRequest properties label anyOf 0 pattern", "^a", f"{KEY} label: pattern has changed"),
        ("KeyRequest properties label anyOf 0 enum", ["a"], f"{KEY} label: enum has changed"),
        ("KeyRequest properties rate_limit anyOf 0 minimum", 1, f"{KEY} rate_limit: minimum has changed"),
        ("KeyRequest properties scopes items enum 0", None, f"{KEY} scopes[]: 'identify' is gone"),
        ("KeyRequest properties engines default", ["a"], f"{KEY} engines: has another default"),
        ("InvitationRequest properties days type", "integer", "POST /v1/invitations request days: no longer takes"),
        ("Holder properties id", None, f"{HOLDER} id: is gone"),
        ("Holder required 0", None, f"{HOLDER} id: may now be left out"),
        ("Holder properties id", {"anyOf": [STRING, NULL]}, f"{HOLDER} id: may now be null"),
        ("Holder properties scopes items type", "integer", f"{HOLDER} scopes[]: may now be integer"),
        ("StageTime properties p50_ms", None, "GET /v1/timings 200 stages[] p50_ms: is gone"),
    ],
)
def test_each_kind_of_break_is_found(place, value, found):
    reported = list(breaks(json.loads(RELEASED), changed(place, value)))
    assert reported
    assert all(line.startswith(found) for line in reported), reported


@pytest.mark.parametrize(
    ("place", "value"),
    [
        ("/v1/whoami put", {}),
        ("KeyRequest properties colour", STRING),
        ("KeyRequest required", []),
        ("KeyRequest properties label anyOf 0 maxLength", None),
        ("KeyRequest properties scopes items enum", None),
        ("KeyRequest properties rate_limit anyOf 0 type", "number"),
        ("Holder properties colour", STRING),
        ("Key properties label", STRING),
    ],
)
def test_what_only_adds_is_no_break(place, value):
    assert list(breaks(json.loads(RELEASED), changed(place, value))) == []
