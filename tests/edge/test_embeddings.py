"""What edge must tell auth about an embedding, since auth sees only its ciphertext."""

import pytest

from tests.support.calls import body, face, refusal
from tests.support.photos import ADMIRAL

pytestmark = pytest.mark.parametrize("stack", ["sqlite"], indirect=True)


def test_every_route_refuses_an_embedding_from_a_key_without_the_scope(stack, engine, rng):
    vector = rng.normal(size=128)
    person = stack.client.enroll(face(vector), engines=[engine]).id
    http = stack.with_scopes(["identify", "enroll"], [engine])
    for path, document in (
        ("/v1/people", body(vector, engines=[engine])),
        (f"/v1/people/{person}/photos", body(vector)),
        (f"/v1/engines/{engine}/identify", body(vector)),
        (f"/v1/engines/{engine}/verify", body(vector, person_id=person)),
        (f"/v1/engines/{engine}/import", {"model": "sface", "people": [{"embedding": vector.tolist()}]}),
    ):
        reply = http.post(path, json=document)
        assert (refusal(reply), "`embeddings` scope" in reply.text) == ((403, "forbidden"), True), path
    assert stack.client.engine(engine).templates == 1


def test_such_a_key_cannot_push_a_stranger_out_of_a_kiosks_memory(stack, engine, rng):
    http, path = stack.with_scopes(["identify"], [engine]), f"/v1/engines/{engine}/identify"

    def stranger():
        return http.post(path, content=ADMIRAL, params={"limit_tries": True}).status_code

    assert [stranger() for _ in range(5)] == [200] * 5
    for vector in rng.normal(size=(64, 128)):
        assert refusal(http.post(path, json=body(vector, limit_tries=True))) == (403, "forbidden")
    assert stranger() == 429


def test_a_retry_is_answered_again_and_another_embedding_is_a_conflict(stack, engine, rng):
    vector, other = rng.normal(size=(2, 128))
    first, again, changed = (
        stack.http.post("/v1/people", json=body(sent, engines=[engine]), headers={"Idempotency-Key": engine})
        for sent in (vector, vector, other)
    )
    assert (again.status_code, again.json()) == (201, first.json())
    assert (refusal(changed), changed.json()["reason"]) == ((409, "conflict"), "other_request")
    assert stack.client.engine(engine).templates == 1
