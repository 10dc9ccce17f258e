"""Every route, as nobody, with the wrong scope, and with another engine's key. See also test_tenant_routes.py."""

import pytest

from tests.support.calls import body, face, refusal
from tests.support.photos import ADMIRAL
from tests.support.stack import on_one_database
from veilface.runtime.ids import new_id
from veilface_tools.synthetic import unit_vectors

# The scope that each route takes, and what another engine's key gets with all of SCOPES.
ROUTES = {
    ("POST", "/v1/engines"): ("admin", 403),
    ("GET", "/v1/engines"): (None, 200),
    ("GET", "/v1/engines/{engine_id}"): (None, 403),
    ("PATCH", "/v1/engines/{engine_id}"): ("manage", 403),
    ("POST", "/v1/engines/{engine_id}/recluster"): ("manage", 403),
    ("POST", "/v1/engines/{engine_id}/identify"): ("identify", 403),
    ("POST", "/v1/engines/{engine_id}/verify"): ("identify", 403),
    ("POST", "/v1/engines/{engine_id}/import"): ("enroll", 403),
    ("GET", "/v1/engines/{engine_id}/roll"): ("manage", 403),
    ("POST", "/v1/engines/{engine_id}/sync"): ("manage", 403),
    ("DELETE", "/v1/engines/{engine_id}"): ("manage", 403),
    ("GET", "/v1/engines/{engine_id}/duplicates"): ("manage", 403),
    ("DELETE", "/v1/engines/{engine_id}/duplicates/{pair_id}"): ("manage", 403),
    ("POST", "/v1/engines/{engine_id}/scan"): ("manage", 403),
    ("POST", "/v1/people/{person_id}/merge"): ("manage", 403),
    ("POST", "/v1/people"): ("enroll", 403),
    ("GET", "/v1/people"): ("enroll link desk", 200),
    ("GET", "/v1/people/{person_id}"): ("enroll link desk", 404),
    ("POST", "/v1/people/search"): ("enroll link desk", 200),
    ("PATCH", "/v1/people/{person_id}"): ("enroll", 404),
    ("DELETE", "/v1/people/{person_id}"): ("enroll", 404),
    ("POST", "/v1/people/{person_id}/photos"): ("enroll", 404),
    ("DELETE", "/v1/people/{person_id}/photos/{photo_id}"): ("enroll", 404),
    ("DELETE", "/v1/people/{person_id}/consents/{engine_id}"): ("enroll", 403),
    ("GET", "/v1/people/{person_id}/photos/{photo_id}"): ("photos", 404),
    ("GET", "/v1/people/{person_id}/photos/{photo_id}/review"): ("desk", 403),
    ("POST", "/v1/images/seal"): ("photos", 400),
    ("POST", "/v1/images/open"): ("photos", 400),
    ("GET", "/v1/erasures/{erasure_id}"): ("enroll", 404),
    ("GET", "/v1/erasures"): ("enroll", 200),
    ("GET", "/v1/signing-keys"): (None, 200),
    ("GET", "/v1/offers"): ("admin", 403),
    ("PUT", "/v1/people/{person_id}/consents/{engine_id}"): ("manage", 403),
    ("GET", "/v1/people/{person_id}/export"): ("manage", 403),
    ("GET", "/v1/people/{person_id}/history"): ("manage", 403),
    ("POST", "/v1/people/{person_id}/tokens"): ("desk", 403),
    ("POST", "/v1/invitations"): ("desk", 403),
    ("POST", "/v1/engines/{engine_id}/move"): ("manage", 403),
    ("DELETE", "/v1/engines/{engine_id}/move"): ("manage", 403),
    ("DELETE", "/v1/engines/{engine_id}/lockouts/{person_id}"): ("desk", 403),
    ("POST", "/v1/engines/{engine_id}/challenges"): ("identify", 403),
    ("DELETE", "/v1/engines/{engine_id}/challenges"): ("desk", 403),
    ("PUT", "/v1/engines/{engine_id}/exemptions/{person_id}"): ("manage", 403),
    ("DELETE", "/v1/engines/{engine_id}/exemptions/{person_id}"): ("manage", 403),
    ("PATCH", "/v1/engines/{engine_id}/link"): ("manage", 403),
    ("GET", "/v1/engines/{engine_id}/events"): ("link", 403),
    ("GET", "/v1/engines/{engine_id}/deliveries"): ("link", 403),
    ("POST", "/v1/engines/{engine_id}/replay"): ("link", 403),
    ("POST", "/v1/engines/{engine_id}/log"): ("link", 403),
    ("PUT", "/v1/engines/{engine_id}/webhook"): ("manage", 403),
    ("DELETE", "/v1/engines/{engine_id}/webhook"): ("manage", 403),
    ("PUT", "/v1/people/{person_id}/access/{engine_id}"): ("desk", 403),
    ("POST", "/v1/doors"): ("manage", 403),
    ("GET", "/v1/doors"): ("desk", 403),
    ("GET", "/v1/doors/{door_id}"): ("desk", 403),
    ("PATCH", "/v1/doors/{door_id}"): ("manage", 403),
    ("DELETE", "/v1/doors/{door_id}"): ("manage", 403),
    ("POST", "/v1/doors/{door_id}/open"): ("manage", 403),
    ("POST", "/v1/doors/{door_id}/identify"): ("identify", 404),
    ("POST", "/v1/doors/{door_id}/verify"): ("identify", 404),
    ("GET", "/v1/engines/{engine_id}/people/{person_id}/photos/{photo_id}"): ("link", 403),
    ("GET", "/v1/encryption-keys"): ("admin", 403),
    ("POST", "/v1/encryption-keys/rotate"): ("admin", 403),
    ("POST", "/v1/encryption-keys/destroy"): ("admin", 403),
    ("POST", "/v1/encryption-keys/{key_id}/abandon"): ("admin", 403),
    ("GET", "/v1/status"): ("admin", 403),
    ("GET", "/v1/timings"): ("admin", 403),
    ("GET", "/v1/audit"): ("manage", 403),
    ("GET", "/v1/audit/head"): ("admin", 403),
    ("GET", "/v1/people/{person_id}/export/page"): ("manage", 403),
    ("GET", "/v1/people/{person_id}/admission"): ("desk", 403),
    ("GET", "/v1/visits"): ("desk", 403),
    ("GET", "/v1/visits/month"): ("desk", 403),
    ("POST", "/v1/videos/{video_id}/disclosures/{person_id}"): ("photos", 404),
    ("POST", "/v1/videos/{video_id}/disclosures/{person_id}/open"): ("photos", 400),
    ("POST", "/v1/videos/{video_id}/disclosures/{person_id}/faces"): ("photos", 400),
    ("POST", "/v1/videos/faces"): ("photos", 400),
    ("POST", "/v1/videos/{video_id}/seal"): ("photos", 400),
    ("POST", "/v1/videos/{video_id}/open"): ("photos", 400),
    ("POST", "/v1/cameras"): ("manage", 403),
    ("GET", "/v1/cameras"): ("manage", 403),
    ("DELETE", "/v1/cameras/{camera_id}"): ("manage", 403),
    ("GET", "/v1/engines/{engine_id}/cameras"): ("identify", 403),
    ("GET", "/v1/engines/{engine_id}/cameras/{camera_id}/live"): ("photos", 403),
    ("GET", "/v1/engines/{engine_id}/decisions"): ("identify", 403),
    ("GET", "/v1/whoami"): (None, 200),
    ("POST", "/v1/qr"): ("desk", 403),
    ("POST", "/v1/keys"): ("manage", 403),
    ("GET", "/v1/keys"): ("manage", 403),
    ("GET", "/v1/keys/{key_id}"): ("desk", 403),
    ("GET", "/v1/holds"): ("manage", 403),
    ("POST", "/v1/sign-in"): ("admin", 403),
    ("DELETE", "/v1/keys/{key_id}"): ("desk", 403),
}
SCOPES = ["identify", "enroll", "embeddings", "distances", "photos", "link"]


@pytest.fixture(scope="module")
def ids(stack):
    engine = stack.new_engine()
    person = stack.client.enroll(ADMIRAL, engines=[engine])
    return {
        "engine_id": engine,
        "person_id": person.id,
        "photo_id": person.photos[0].id,
        "erasure_id": stack.client.erase(stack.client.enroll(ADMIRAL).id).id,
        "camera_id": stack.client.add_camera(engine).id,
        "door_id": stack.client.create_door(engine, engine).id,
        "video_id": new_id(),
        "pair_id": new_id(),
        "key_id": stack.client.create_key(["identify"], [engine]).id,
    }


def call(http, route, ids):
    method, path = route
    document = {"embedding": [1] * 128, "model": "sface", "engines": [ids["engine_id"]]}
    document = {
        "search": {"text": "name"},
        "{person_id}": {} if "disclosures" in path else {"name": "Name"},
        "replay": {"from_sequence": 1},
        "log": {"decisions": [{"id": "1", "at": "2026-01-01T00:00:00Z", "outcome": "no_match"}]},
    }.get(path.rpartition("/")[2], document)
    return http.request(method, path.format(**ids), json=document if method in ("POST", "PATCH") else None)


def test_the_table_and_the_published_description_have_the_same_routes(stack):
    nobody = stack.as_key(None)
    paths = nobody.get("/openapi.json").json()["paths"]
    assert {(method.upper(), path) for path in paths for method in paths[path] if "/v1/" in path} == set(ROUTES)
    assert [nobody.get(path).status_code for path in ("/docs", "/healthz", "/readyz")] == [200] * 3


@pytest.mark.parametrize("key", [None, "vf_wrong"])
@pytest.mark.slow("postgresql")
def test_no_route_answers_without_a_key(stack, ids, key):
    for route in ROUTES:
        reply = call(stack.as_key(key), route, ids)
        assert refusal(reply) == (401, "unauthorized"), route
        assert reply.headers["WWW-Authenticate"] == "Bearer"


@pytest.mark.slow("postgresql")
def test_no_route_answers_without_its_scope(stack, ids):
    for route, (needed, _) in ROUTES.items():
        if needed:
            others = ["manage"] if needed == "admin" else [s for s in (*SCOPES, "desk") if s not in needed.split()]
            http = stack.with_scopes(others, [ids["engine_id"]])
            assert refusal(call(http, route, ids)) == (403, "forbidden"), route


def test_another_tenant_sees_and_changes_nothing(stack, ids):
    tenant = stack.with_scopes(SCOPES, [stack.new_engine()])
    for route, (_, status) in ROUTES.items():
        reply = call(tenant, route, ids)
        assert reply.status_code == status, route
        assert not any(value in reply.text for value in ids.values())
    assert stack.client.engine(ids["engine_id"]).templates == 1


def test_another_persons_token_and_an_invitation_see_and_change_nothing(stack, ids):
    elsewhere = [stack.new_engine()]
    token = stack.client.create_token(stack.client.enroll(ADMIRAL, engines=elsewhere).id, [ids["engine_id"]])
    for key, own in ((token, ["erasures"]), (stack.client.invite(elsewhere), [])):
        allowed = {f"/v1/{path}": [200] for path in ("offers", "signing-keys", *own)}
        allowed["/v1/sign-in"] = [403, 409]
        http = stack.as_key(key.key)
        for route in ROUTES:
            reply = call(http, route, ids)
            assert reply.status_code in allowed.get(route[1], (403, 404)), route
            assert ids["person_id"] not in reply.text
    assert stack.client.engine(ids["engine_id"]).templates == 1


@on_one_database
def test_no_route_takes_a_malformed_body_or_a_field_in_its_url_for_an_empty_request(stack, ids):
    before = stack.client.audit_head().sequence
    for method, path in (route for route in ROUTES if route[0] != "GET"):
        for content in (b'{"days":1,"engines":[],}', b'{"days":1', b"[]", b"days=1&engines="):
            reply = stack.http.request(method, path.format(**ids), content=content)
            assert refusal(reply)[0] == (403 if path == "/v1/sign-in" else 400), (method, path, content)
    tokens = f"/v1/people/{ids['person_id']}/tokens"
    assert "trailing comma" in stack.http.post(tokens, content=b'{"days":1,}').json()["detail"]
    assert refusal(stack.http.post(tokens, params={"days": 1})) == (400, "invalid_request")
    assert [entry.action for entry in stack.client.audit_log(cursor=before) if entry.actor != "veilface"] == [
        "file.opened"
    ] * 4
    assert stack.http.post(tokens).status_code == 201


def test_an_embedding_takes_its_own_scope(stack, engine, rng):
    http, (vector,) = stack.with_scopes(["identify", "enroll"], [engine]), unit_vectors(rng, 1, 128)
    for path in (f"/v1/engines/{engine}/identify", f"/v1/engines/{engine}/import", "/v1/people"):
        assert refusal(http.post(path, json=body(vector))) == (403, "forbidden")
    assert http.post("/v1/people", content=ADMIRAL, params={"engines": engine}).status_code == 201


def test_a_tenant_cannot_reach_through_a_shared_person(stack, engine, rng):
    (vector,), other = unit_vectors(rng, 1, 128), stack.new_engine()
    path = f"/v1/people/{stack.client.enroll(face(vector), engines=[engine, other]).id}"
    tenant = stack.with_scopes(SCOPES, [engine])
    assert tenant.get(path).json()["engines"] == [engine]
    assert (
        refusal(tenant.post(f"{path}/photos", json=body(vector))) == refusal(tenant.delete(path)) == (403, "forbidden")
    )
    assert refusal(tenant.delete(f"{path}/consents/{other}")) == (403, "forbidden")
    receipt = tenant.delete(f"{path}/consents/{engine}").json()
    assert tenant.get(f"/v1/erasures/{receipt['id']}").status_code == 200
    assert refusal(tenant.get(path)) == (404, "not_found")


def test_a_key_is_shown_once_and_fails_once_revoked(stack, engine):
    key = stack.client.create_key(["identify"], [engine], "front door")
    assert key.key not in stack.http.get("/v1/keys", params={"limit": 1000}).text
    door = stack.as_key(key.key)
    assert door.post(f"/v1/engines/{engine}/identify", content=ADMIRAL).status_code == 200
    assert stack.client.revoke_key(key.id).revoked_at
    assert refusal(door.post(f"/v1/engines/{engine}/identify", content=ADMIRAL)) == (401, "unauthorized")


@pytest.mark.parametrize(
    ("document", "status"),
    [
        ({"scopes": []}, 400),
        ({"scopes": ["root"], "engines": ["a"]}, 400),
        ({"scopes": ["identify"]}, 400),
        ({"scopes": ["admin"], "engines": ["a"]}, 400),
        ({"scopes": ["identify"], "engines": ["missing"]}, 404),
    ],
)
def test_a_senseless_key_is_refused(stack, document, status):
    assert refusal(stack.http.post("/v1/keys", json=document))[0] == status
