"""Every route, with a valid request, as each tenant's manager and desk."""

import base64
from datetime import timedelta

import pytest

from tests.support.photos import ADMIRAL, ASTRONAUT
from tests.support.stack import on_one_database
from tests.support.tenants import Tenant, relay
from veilface.api import batches
from veilface.faces.samples import altered
from veilface.runtime.ids import new_id, now

# The statuses for another tenant's manager, its desk, the engine's own desk, and its own manager. They are called in
# this order, so what ends something comes last.
ROUTES = {
    "GET /v1/whoami": (200, 200, 200, 200),
    "GET /v1/signing-keys": (200, 200, 200, 200),
    "POST /v1/qr": (200, 200, 200, 200),
    "GET /v1/offers": (403, 403, 403, 403),
    "POST /v1/sign-in": (403, 403, 403, 403),
    "GET /v1/status": (403, 403, 403, 403),
    "GET /v1/timings": (403, 403, 403, 403),
    "GET /v1/encryption-keys": (403, 403, 403, 403),
    "POST /v1/encryption-keys/rotate": (403, 403, 403, 403),
    "POST /v1/encryption-keys/destroy": (403, 403, 403, 403),
    "POST /v1/encryption-keys/{key_id}/abandon": (403, 403, 403, 403),
    "GET /v1/audit": (200, 403, 403, 200),
    "GET /v1/audit/head": (403, 403, 403, 403),
    "POST /v1/engines": (403, 403, 403, 403),
    "GET /v1/engines": (200, 200, 200, 200),
    "GET /v1/engines/{engine_id}": (403, 403, 200, 200),
    "PATCH /v1/engines/{engine_id}": (403, 403, 403, 200),
    "POST /v1/engines/{engine_id}/recluster": (403, 403, 403, 409),  # It has too few templates.
    "POST /v1/engines/{engine_id}/move": (403, 403, 403, 200),
    "DELETE /v1/engines/{engine_id}/move": (403, 403, 403, 200),
    "POST /v1/engines/{engine_id}/identify": (403, 403, 403, 200),
    "POST /v1/engines/{engine_id}/verify": (403, 403, 403, 200),
    "POST /v1/engines/{engine_id}/import": (403, 403, 403, 200),
    "GET /v1/engines/{engine_id}/roll": (403, 403, 403, 200),
    "POST /v1/engines/{engine_id}/sync": (403, 403, 403, 200),
    "POST /v1/engines/{engine_id}/challenges": (403, 403, 403, 201),
    "DELETE /v1/engines/{engine_id}/challenges": (403, 403, 204, 204),
    "DELETE /v1/engines/{engine_id}/lockouts/{person_id}": (403, 403, 204, 204),
    "PUT /v1/engines/{engine_id}/exemptions/{person_id}": (403, 403, 403, 204),
    "DELETE /v1/engines/{engine_id}/exemptions/{person_id}": (403, 403, 403, 204),
    "PUT /v1/engines/{engine_id}/webhook": (403, 403, 403, 200),
    "GET /v1/engines/{engine_id}/events": (403, 403, 403, 200),
    "GET /v1/engines/{engine_id}/deliveries": (403, 403, 403, 200),
    "POST /v1/engines/{engine_id}/replay": (403, 403, 403, 202),
    "PATCH /v1/engines/{engine_id}/link": (403, 403, 403, 200),
    "POST /v1/engines/{engine_id}/log": (403, 403, 403, 200),
    "GET /v1/engines/{engine_id}/people/{person_id}/photos/{photo_id}": (403, 403, 403, 200),
    "POST /v1/cameras": (403, 403, 403, 201),
    "GET /v1/cameras": (200, 403, 403, 200),
    "GET /v1/engines/{engine_id}/cameras": (403, 403, 403, 200),
    "GET /v1/engines/{engine_id}/cameras/{camera_id}/live": (403, 403, 403, 404),  # It is not connected.
    "GET /v1/engines/{engine_id}/decisions": (403, 403, 403, 200),
    "POST /v1/doors": (403, 403, 403, 201),
    "GET /v1/doors": (200, 200, 200, 200),
    "GET /v1/doors/{door_id}": (404, 404, 200, 200),
    "PATCH /v1/doors/{door_id}": (404, 403, 403, 200),
    "POST /v1/doors/{door_id}/open": (404, 403, 403, 200),
    "POST /v1/doors/{door_id}/identify": (404, 403, 403, 200),
    "POST /v1/doors/{door_id}/verify": (404, 403, 403, 200),
    "GET /v1/visits": (404, 404, 200, 200),
    "GET /v1/visits/month": (403, 403, 200, 200),
    "POST /v1/keys": (403, 403, 403, 201),
    "GET /v1/keys": (200, 403, 403, 200),
    "GET /v1/keys/{key_id}": (404, 404, 404, 200),
    "POST /v1/invitations": (403, 403, 201, 201),
    "GET /v1/holds": (200, 403, 403, 200),
    "POST /v1/people": (403, 403, 403, 201),
    "GET /v1/people": (200, 200, 200, 200),
    "POST /v1/people/search": (200, 200, 200, 200),
    "GET /v1/people/{person_id}": (404, 404, 200, 200),
    "PATCH /v1/people/{person_id}": (404, 403, 403, 200),
    "POST /v1/people/{person_id}/tokens": (404, 404, 201, 201),
    "GET /v1/people/{person_id}/admission": (404, 404, 200, 200),
    "PUT /v1/people/{person_id}/access/{engine_id}": (403, 403, 200, 200),
    "PUT /v1/people/{person_id}/consents/{engine_id}": (404, 403, 403, 200),
    "GET /v1/people/{person_id}/history": (404, 403, 403, 200),
    "GET /v1/people/{person_id}/export": (404, 403, 403, 200),
    "GET /v1/people/{person_id}/export/page": (404, 403, 403, 200),
    "POST /v1/people/{person_id}/photos": (404, 403, 403, 201),
    "GET /v1/people/{person_id}/photos/{photo_id}": (404, 403, 403, 200),
    "GET /v1/people/{person_id}/photos/{photo_id}/review": (404, 404, 200, 200),
    "GET /v1/erasures": (200, 403, 403, 200),
    "GET /v1/erasures/{erasure_id}": (404, 403, 403, 200),
    # A sealed file is no tenant's: whoever has it, and the `photos` scope, can open it.
    "POST /v1/images/seal": (200, 403, 403, 200),
    "POST /v1/images/open": (200, 403, 403, 200),
    "POST /v1/videos/faces": (200, 403, 403, 200),
    "POST /v1/videos/{video_id}/seal": (200, 403, 403, 200),
    "POST /v1/videos/{video_id}/open": (200, 403, 403, 200),
    "POST /v1/videos/{video_id}/disclosures/{person_id}": (404, 403, 403, 200),
    "POST /v1/videos/{video_id}/disclosures/{person_id}/open": (404, 403, 403, 200),
    "POST /v1/videos/{video_id}/disclosures/{person_id}/faces": (404, 403, 403, 200),
    "POST /v1/engines/{engine_id}/scan": (403, 403, 403, 200),
    "GET /v1/engines/{engine_id}/duplicates": (403, 403, 403, 200),
    "DELETE /v1/engines/{engine_id}/duplicates/{pair_id}": (403, 403, 403, 204),
    "POST /v1/people/{person_id}/merge": (404, 403, 403, 200),
    "DELETE /v1/engines/{engine_id}/webhook": (403, 403, 403, 204),
    "DELETE /v1/cameras/{camera_id}": (404, 403, 403, 200),
    "DELETE /v1/keys/{key_id}": (404, 404, 404, 200),
    "DELETE /v1/doors/{door_id}": (404, 403, 403, 204),
    "DELETE /v1/people/{person_id}/photos/{photo_id}": (404, 403, 403, 200),
    "DELETE /v1/people/{person_id}/consents/{engine_id}": (403, 403, 403, 200),
    "DELETE /v1/people/{person_id}": (404, 403, 403, 200),
    "DELETE /v1/engines/{engine_id}": (403, 403, 403, 200),
}
FIRST_TO_END = list(ROUTES).index("DELETE /v1/engines/{engine_id}/duplicates/{pair_id}")
OF_A_VENDOR = ("/link", "/log", "{engine_id}/people/{person_id}/photos/{photo_id}")


def furnish(tenant):
    """One of everything, by the ids that its manager knows."""
    manager, engine, word = tenant.manager, tenant.engine, tenant.word
    manager.set_webhook(engine, tenant.url + word)
    person, other = tenant.enrol(engines=tenant.engines), manager.enroll(altered(ADMIRAL), engines=[engine])
    tenant.enrol(ASTRONAUT), tenant.enrol(altered(ASTRONAUT))
    (pair,) = (each for each in manager.duplicates(engine) if each.person_id != person.id)
    assert tenant.client(tenant.desk.invite([engine], **tenant.details())).enroll(ASTRONAUT, engines=[engine]).held
    door = manager.create_door(f"{word}-door", engine, actions=[{"type": "http", "url": tenant.url + word}]).id
    manager.open_door(door)
    ids = {"engine_id": engine, "door_id": door, "person_id": person.id, "photo_id": person.photos[0].id}
    ids |= {"other_id": other.id, "pair_id": pair.id, "video_id": new_id()}
    http, region = tenant.stack.as_key(tenant.keys["manage"].key), batches.pack([b"label", ADMIRAL])
    sealed = batches.unpack(http.post(f"/v1/videos/{ids['video_id']}/seal", content=region).content, 1)
    (collected,) = tenant.client(manager.create_key(["link"], tenant.engines[1:])).people()
    return ids | {
        "vendor": {"engine_id": tenant.engines[1], "person_id": collected.id, "photo_id": collected.photos[0].id},
        "camera_id": manager.add_camera(engine, word).id,
        "key_id": manager.create_key(["identify"], [engine], word).id,
        "erasure_id": manager.erase(tenant.enrol(engines=[]).id).id,
        "image": http.post("/v1/images/seal", content=ADMIRAL).content,
        "region": batches.pack([b"label", *sealed]),
    }


def arguments(route, tenant, ids):
    engine, person, word = tenant.engine, ids["person_id"], tenant.word
    photo, decided = base64.b64encode(ADMIRAL).decode(), {"id": "1", "at": now().isoformat(), "outcome": "no_match"}
    between = {"since": (now() - timedelta(days=1)).isoformat(), "until": (now() + timedelta(days=1)).isoformat()}
    endings = {
        "POST /v1/engines": {"id": f"{word}-more"},
        "PATCH /v1/engines/{engine_id}": {"lockout_seconds": 5},
        "POST /v1/engines/{engine_id}/move": {"model": "sface"},
        "/rotate": {"kind": "engine", "engine": engine},
        "/destroy": {},
        "/qr": {"text": "text"},
        "/sign-in": {"image": photo},
        "/identify": {"image": photo},
        "/verify": {"image": photo, "person_id": person},
        "/import": {"model": "sface", "people": [{"embedding": [1] * 128, "name": word}]},
        "/sync": {"rows": [{"external_id": f"{word}-listed"}]},
        "PUT /v1/engines/{engine_id}/webhook": {"url": tenant.url + word},
        "/replay": {"from_sequence": 1},
        "/link": {"new_secret": True},
        "/log": {"decisions": [decided]},
        "POST /v1/cameras": {"engine": engine},
        "POST /v1/doors": {"id": f"{word}-{new_id()}", "engine": engine},
        "PATCH /v1/doors/{door_id}": {"label": word},
        "GET /v1/visits": {"door": ids["door_id"], **between},
        "/month": {"engine": engine, "month": f"{now():%Y-%m}"},
        "POST /v1/keys": {"scopes": ["manage"], "engines": [engine]},
        "/invitations": {"engines": [engine]},
        "POST /v1/people": {"embedding": [1, -1] * 64, "model": "sface", "engines": [engine]},
        "/search": {"text": "name"},
        "PATCH /v1/people/{person_id}": {"name": "name"},
        "/admission": {"door": ids["door_id"]},
        "/access/{engine_id}": {"suspended": False, "from": "2020-01-01T00:00Z"},
        "/photos": {"image": photo},
        "/merge": {"other": ids["other_id"], "attributes_from": "kept"},
        "/images/seal": ADMIRAL,
        "/images/open": ids["image"],
        "/faces": batches.pack([ADMIRAL]),
        "{video_id}/seal": batches.pack([b"label", ADMIRAL]),
        "{video_id}/open": ids["region"],
        "{person_id}/open": ids["region"],
    }
    sent = next((sent for ending, sent in endings.items() if route.endswith(ending)), None)
    return {"content" if isinstance(sent, bytes) else "params" if route.startswith("GET") else "json": sent}


def call(key, route, tenant, ids):
    """The status, and all of the reply as text."""
    method, path = route.split()
    path = path.format(**ids | (ids["vendor"] if route.endswith(OF_A_VENDOR) else {}))
    with tenant.stack.as_key(key.key) as http, http.stream(method, path, **arguments(route, tenant, ids)) as reply:
        body = b"" if "event-stream" in reply.headers.get("Content-Type", "") else reply.read()
        return reply.status_code, f"{reply.headers} {body.decode(errors='replace')}"


def wrong_statuses(replies, column):
    return {route: text[-300:] for route, (status, text) in replies.items() if status != ROUTES[route][column]}


def leaks(replies, secrets):
    return {route: found for route, (_, text) in replies.items() if (found := [s for s in secrets if s in text])}


def secrets_of(tenant):
    """With the real ids of all the site's people and photos, and the admin's key."""
    admin = tenant.stack.client
    real = {each.id for person in admin.people() for each in (person, *person.photos)}
    return {tenant.word, tenant.url, admin.whoami().id} | tenant.ids_known() | real


@pytest.fixture
def tenants(stack):
    with relay() as one, relay() as other:
        yield Tenant(stack, one), Tenant(stack, other)


@on_one_database
def test_every_published_route_is_listed(stack):
    paths = stack.http.get("/openapi.json").json()["paths"]
    assert {f"{method.upper()} {path}" for path in paths for method in paths[path] if "/v1/" in path} == set(ROUTES)


@pytest.mark.slow("postgresql")
def test_a_manager_runs_its_own_engines_and_another_tenant_learns_and_changes_nothing(stack, tenants):
    own, other = tenants
    ids = furnish(own)
    secrets, before = secrets_of(own), stack.client.audit_head().sequence
    for column, key in enumerate(other.keys.values()):
        replies = {route: call(key, route, own, ids) for route in ROUTES}
        assert wrong_statuses(replies, column) == {}
        assert leaks(replies, secrets - {ids["video_id"]}) == {}  # Its own log has the id that it sent.
    done = {entry.action for entry in stack.client.audit_log(cursor=before)}
    assert done == {"file.sealed", "file.opened", "video.sealed", "video.opened"}
    real = secrets - own.ids_known() - {own.word, own.url} | {stack.client.whoami().id, other.word}
    for column, scope in ((2, "desk"), (3, "manage")):
        replies = {route: call(own.keys[scope], route, own, ids) for route in ROUTES}
        assert wrong_statuses(replies, column) == {}
        assert leaks(replies, real) == {}


@pytest.mark.slow("postgresql")
def test_a_person_in_both_tenants_engines_shows_neither_anything_of_the_other(stack, tenants):
    first, second = tenants
    theirs, ids = furnish(first), furnish(second)
    person = first.enrol(engines=first.engines, name="A name that both are told")
    real_id = first.real_id(person)
    stack.client.opt_in(real_id, second.engine)
    themselves = stack.client.create_token(real_id)
    first.client(themselves).opt_in("me", second.engine)
    first.desk.set_access(person.id, first.engine, until="2999-01-01T00:00Z")
    first.manager.photo(person.id, person.photos[0].id), first.link(person).export("me")
    call(first.keys["manage"], "POST /v1/doors/{door_id}/verify", first, theirs | {"person_id": person.id})

    (shared,) = second.manager.search_people("both").items
    ids |= {"person_id": shared.id, "photo_id": shared.photos[0].id}
    made = [maker.create_token(shared.id) for maker in (second.manager, second.desk)]
    made += [second.manager.create_key(["identify", "enroll", "photos", "link"], second.engines)]
    made += [second.desk.invite([second.engine]), *reversed(second.keys.values())]
    secrets, answered = secrets_of(first) | {themselves.id}, 0
    for routes in (list(ROUTES)[:FIRST_TO_END], list(ROUTES)[FIRST_TO_END:]):
        for key in made:
            replies = {route: call(key, route, second, ids) for route in routes}
            assert leaks(replies, secrets) == {}
            assert max(status for status, _ in replies.values()) < 500
            answered += sum(shared.id in text for _, text in replies.values())
    assert answered > 20
    after = first.manager.person(person.id)
    assert (after.name, after.engines, after.photos) == (person.name, person.engines, person.photos)
