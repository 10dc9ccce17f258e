"""Every method is called with every argument, and what it sends is held against the OpenAPI document."""

import inspect
import json
import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from types import UnionType
from typing import Literal, Union, Unpack, get_args, get_origin, get_type_hints, is_typeddict
from urllib.parse import parse_qsl, urlsplit

import pytest
from pydantic import BaseModel

from tests.compatibility.breaks import Description
from tests.support.stack import on_one_database
from veilface.client import Answer, ApiError, Client, Embedding

METHODS = {name: found for name, found in inspect.getmembers(Client, inspect.isfunction) if name[0] != "_"}
FACES = [b"photo", Embedding([1.0], "model"), Answer("x", b"photo", [[b"frame"]] * 4), [b"frame"]]


def example(hint):
    origin, inner = get_origin(hint), get_args(hint)
    if origin in (Union, UnionType):
        return example(inner[0])
    if origin is Literal:
        return inner[0]
    if origin in (Sequence, tuple):
        return [example(item) for item in inner]
    if is_typeddict(hint):
        return {name: example(field) for name, field in get_type_hints(hint).items()}
    return {} if origin is Mapping else {bytes: b"x", int: 1, float: 1.0, bool: True}.get(hint, "x")


def examples(method):
    arguments, hints = {}, get_type_hints(method)
    for name in list(inspect.signature(method).parameters)[1:]:
        is_keywords = get_origin(hints[name]) is Unpack
        arguments |= example(get_args(hints[name])[0]) if is_keywords else {name: example(hints[name])}
    if "face" not in arguments:
        return [arguments]
    return [arguments | {"face": face} for face in FACES[: len(get_args(hints["face"]))]]


def sent_by(server, methods):
    """Each request, with the method that made it."""
    server.replies = [(404, {}, {})]
    with Client(server.url, "key") as client:
        for name, method in methods.items():
            for arguments in examples(method) if name != "close" else ():
                with suppress(ApiError):
                    list(method(client, **arguments))
                yield server.requests.pop(), method


def fields_of(request):
    fields = dict(parse_qsl(urlsplit(request.target).query))
    return {*fields, *(json.loads(request.body) if request.body.startswith(b"{") else ())}


def fields_taken(description, operation):
    content = operation.get("requestBody", {}).get("content", {})
    forms = description.variants(content["application/json"]["schema"]) if "application/json" in content else []
    in_query = {parameter["name"] for parameter in operation.get("parameters", []) if parameter["in"] == "query"}
    return in_query.union(*(form.get("properties", ()) for form in forms))


def result_of(method):
    hint = get_type_hints(method)["return"]
    return get_args(hint)[0] if get_origin(hint) in (Iterator, list) else hint


def fields_answered(description, operation):
    """Those of an item, for a list. A reply that is no model has none."""
    (reply,) = (reply for status, reply in operation["responses"].items() if status.startswith("2"))
    (schema,) = description.variants(reply.get("content", {}).get("application/json", {}).get("schema", {}))
    if set(schema.get("properties", ())) == {"items", "next_cursor"}:
        (schema,) = description.variants(schema["properties"]["items"]["items"])
    return set(schema.get("properties", ()))


def gaps(document, sent):
    description, sent = Description(document), list(sent)
    for name, operation in description.operations.items():
        route = re.compile(re.sub(r"\{\w+\}", "[^/]+", name))
        calls = [(r, method) for r, method in sent if route.fullmatch(f"{r.method} {urlsplit(r.target).path}")]
        if not calls:
            yield f"{name} has no method"
            continue
        fields, taken = set().union(*(fields_of(r) for r, _ in calls)), fields_taken(description, operation)
        yield from (f"{name} cannot be sent {field}" for field in sorted(taken - fields))
        yield from (f"{name} does not take {field}" for field in sorted(fields - taken))
        results = [result for _, method in calls if issubclass(result := result_of(method) or type(None), BaseModel)]
        read = {field.alias or known for result in results for known, field in result.model_fields.items()}
        unread = fields_answered(description, operation) - read
        yield from (f"{name} loses {field}" for field in sorted(unread))


@on_one_database
def test_the_client_has_every_operation_with_every_field(stack, server):
    assert list(gaps(stack.http.get("/openapi.json").json(), sent_by(server, METHODS))) == []


@on_one_database
def test_each_kind_of_gap_is_noticed(stack, server):
    document = stack.http.get("/openapi.json").json()
    schemas = document["components"]["schemas"]
    schemas["KeyRequest"]["properties"]["colour"] = schemas["KeyRequest"]["properties"].pop("label")
    schemas["Timings"]["properties"]["slowest"] = {"type": "number"}
    assert set(gaps(document, sent_by(server, {name: m for name, m in METHODS.items() if name != "whoami"}))) == {
        "GET /v1/whoami has no method",
        "POST /v1/keys cannot be sent colour",
        "POST /v1/keys does not take label",
        "GET /v1/timings loses slowest",
    }


@pytest.mark.parametrize("name", METHODS)
def test_a_method_takes_and_gives_nothing_untyped(name):
    hints = get_type_hints(METHODS[name])
    assert {*hints, "self"} == {*inspect.signature(METHODS[name]).parameters, "return"}
    assert not re.search(r"\b(Any|object|dict)\b", repr(hints))
