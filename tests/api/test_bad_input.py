import json
import random

import pytest
from PIL import Image

from tests.support.calls import refusal
from tests.support.photos import ADMIRAL, ASTRONAUT, encoded
from tests.support.stack import on_one_database

GOOD = {"embedding": [1] * 128, "model": "sface"}


def embedding(values, **fields):
    return {"content": json.dumps(GOOD | {"embedding": values} | fields)}


BAD_FACES = {
    "no face": ({"files": {"image": encoded(Image.new("RGB", (300, 300), "teal"))}}, 422, "no_face"),
    "empty file": ({"files": {"image": b""}}, 400, "invalid_image"),
    "empty body": ({"content": b""}, 400, "invalid_image"),
    "truncated JPEG": ({"files": {"image": ADMIRAL[: len(ADMIRAL) * 3 // 4]}}, 400, "invalid_image"),
    "truncated PNG": ({"content": ASTRONAUT[: len(ASTRONAUT) // 2]}, 400, "invalid_image"),
    "junk": ({"files": {"image": random.Random(0).randbytes(5000)}}, 400, "invalid_image"),
    "PDF": ({"content": b"%PDF-1.7\n" + bytes(100)}, 415, "unsupported_format"),
    "too large": ({"content": ADMIRAL + bytes(26 << 20)}, 413, "too_large"),
    "not base64": ({"json": {"image": "?!"}}, 400, "invalid_image"),
    "no image": ({"json": {}}, 400, "invalid_request"),
    "wrong field": ({"files": {"photo": ADMIRAL}}, 400, "invalid_request"),
    "six images": ({"files": [("image", ADMIRAL)] * 6}, 400, "invalid_request"),
    "both": ({"json": GOOD | {"image": ""}}, 400, "invalid_request"),
    "broken JSON": ({"content": '{"embedding": [1,'}, 400, "invalid_request"),
    "deep JSON": ({"content": '{"embedding": ' + "[" * 100_000}, 400, "invalid_request"),
    "NaN": (embedding([float("nan")] + [1] * 127), 422, "invalid_embedding"),
    "infinity": (embedding([float("inf")] + [1] * 127), 422, "invalid_embedding"),
    "huge integer": (embedding([10**400] + [1] * 127), 422, "invalid_embedding"),
    "null": (embedding([None] + [1] * 127), 422, "invalid_embedding"),
    "strings": (embedding(["1"] * 128), 422, "invalid_embedding"),
    "zero": (embedding([0.0] * 128), 422, "invalid_embedding"),
    "short": (embedding([1] * 127), 422, "invalid_embedding"),
    "long": (embedding([1] * 512), 422, "invalid_embedding"),
    "empty list": (embedding([]), 422, "invalid_embedding"),
    "another model": (embedding([1] * 128, model="other"), 422, "invalid_embedding"),
    "no model": (embedding([1] * 128, model=None), 422, "invalid_embedding"),
}


@pytest.fixture(scope="module")
def engine(stack):
    return stack.new_engine()


@pytest.fixture(scope="module")
def person(stack, engine):
    return stack.client.enroll(ADMIRAL, engines=[engine]).id


@pytest.mark.parametrize("case", BAD_FACES)
def test_a_bad_face_gets_its_code_on_every_route_and_stores_nothing(stack, engine, person, case):
    request, *expected = BAD_FACES[case]
    for path in (
        f"/v1/people?engines={engine}",
        f"/v1/people/{person}/photos",
        f"/v1/engines/{engine}/identify",
        f"/v1/engines/{engine}/verify?person_id={person}",
    ):
        assert refusal(stack.http.post(path, **request)) == tuple(expected), path
    assert stack.client.engine(engine).templates == 1


@pytest.mark.parametrize(
    "fields",
    [
        {"name": "secret\0"},
        {"name": "secret" * 50},
        {"name": "secret\ud800"},
        {"name": ["secret"]},
        {"external_id": ""},
        {"attributes": {"secret": float("nan")}},
        {"attributes": {"secret": "x" * 9000}},
        {"attributes": "secret"},
        {"attributes": json.loads('{"secret":' * 17 + "1" + "}" * 17)},
        {"keep_photo": "secret"},
        {"engines": ["secret name"]},
        {"nmae": "secret"},
    ],
    ids=lambda fields: ascii(fields)[:30],
)
def test_a_bad_field_is_refused_without_being_repeated(stack, fields):
    reply = stack.http.post("/v1/people", content=json.dumps(GOOD | fields))
    assert refusal(reply) == (400, "invalid_request")
    assert "secret" not in reply.text


@pytest.mark.parametrize(
    "text", ["nothing", "%00", "%ff", "a%2Fb", "%ED%A0%80", "0" * 32, "x" * 3000], ids=lambda t: t[:9]
)
def test_an_odd_id_is_not_found(stack, engine, person, text):
    for method, path in (
        ("GET", f"/v1/engines/{text}"),
        ("POST", f"/v1/engines/{text}/identify"),
        ("GET", f"/v1/people/{text}"),
        ("DELETE", f"/v1/people/{text}"),
        ("POST", f"/v1/people/{text}/photos"),
        ("DELETE", f"/v1/people/{person}/photos/{text}"),
        ("DELETE", f"/v1/people/{person}/consents/{text}"),
        ("GET", f"/v1/people/{person}/photos/{text}"),
        ("GET", f"/v1/erasures/{text}"),
        ("DELETE", f"/v1/keys/{text}"),
    ):
        assert refusal(stack.http.request(method, path, json=GOOD)) == (404, "not_found"), path


@pytest.mark.parametrize("text", ["nothing", "a\0b"])
def test_an_odd_claim_is_not_found(stack, engine, text):
    assert refusal(stack.http.post(f"/v1/engines/{engine}/verify", json=GOOD | {"person_id": text})) == (
        404,
        "not_found",
    )


@pytest.mark.parametrize(
    ("method", "path", "content", "status"),
    [
        ("GET", "/v1/people?cursor=nonsense", None, 400),
        ("GET", "/v1/engines?cursor=%00", None, 400),
        ("GET", "/v1/people?limit=0", None, 400),
        ("GET", "/v1/people?externalid=x", None, 400),
        ("GET", "/v1/engines/office/identify", None, 405),
        ("GET", "/v1/people?external_id=%00", None, 400),
        ("POST", "/v1/people?name=x", ADMIRAL, 400),
        ("POST", "/v1/engines", "[]", 400),
        ("POST", "/v1/engines", "{", 400),
        ("POST", "/v1/engines", '{"id": "a", "threshold": NaN}', 400),
        ("POST", "/v1/engines", "x" * 100_000, 413),
        ("PUT", "/v1/engines", None, 405),
        ("GET", "/v1/nothing", None, 404),
        ("GET", "/nothing", None, 404),
    ],
    ids=lambda value: str(value)[:24],
)
def test_other_mistakes_are_problem_documents(stack, method, path, content, status):
    assert refusal(stack.http.request(method, path, content=content))[0] == status


@on_one_database
def test_a_wrong_method_is_told_every_right_one(stack):
    described = {
        path: set(map(str.upper, item)) for path, item in stack.http.get("/openapi.json").json()["paths"].items()
    }
    described["/v1/people/search"] |= described["/v1/people/{person_id}"]  # It could be an id.
    for path, right in described.items():
        for method in {"GET", "HEAD", "OPTIONS", "POST", "PUT", "PATCH", "DELETE"} - right:
            reply = stack.http.request(method, path.replace("{", "").replace("}", ""))
            assert (reply.status_code, reply.headers.get("Allow")) == (405, ", ".join(sorted(right))), (method, path)
    assert stack.http.put("/v1/people").json()["detail"] == "This route takes only GET, POST."


def test_a_body_with_no_declared_length_is_cut_off_at_the_limit(stack, engine):
    chunks = (bytes(1 << 20) for _ in range(40))
    assert refusal(stack.http.post(f"/v1/engines/{engine}/identify", content=chunks)) == (413, "too_large")


def test_a_photo_for_an_engine_of_embeddings_says_so(stack):
    reply = stack.http.post(
        f"/v1/engines/{stack.new_engine(model='m', dimension=8, threshold=1)}/identify", content=ADMIRAL
    )
    assert refusal(reply) == (400, "invalid_request")
    assert "only embeddings" in reply.json()["detail"]
