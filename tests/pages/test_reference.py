"""The API reference at /docs, whose prefilled requests must work."""

import base64

from playwright.sync_api import expect

from tests.support.pages import sees
from tests.support.photos import ADMIRAL
from tests.support.stack import on_one_database
from tests.support.vendor import Linked
from veilface.client import Client

pytestmark = on_one_database


def test_every_page_has_a_strict_policy_and_the_reference_loads_nothing_from_elsewhere(stack, tab):
    for name in ("console", "enrol", "kiosk", "docs"):
        policy = stack.http.get(f"/{name}").headers["Content-Security-Policy"]
        assert policy.startswith("default-src 'none'; script-src 'self';")
        assert "unsafe" not in policy
        assert stack.http.get(f"/pages/{name}/index.html").status_code == 404
    tab.unroute_all()
    tab.goto(f"{stack.url}/docs")
    sees(tab, "/v1/engines/{engine_id}/identify")


def test_the_references_forms_work_as_they_are_filled_in_once_a_photo_is_chosen(stack, tab):
    page, engines = tab, [stack.new_engine(), stack.new_engine()]
    # Swagger UI draws everything again at each change, so it is given only these requests.
    document, tried = stack.http.get("/openapi.json").json(), ("/v1/people", "/photos", "/identify", "/verify")
    posts = {path: each["post"] for path, each in document["paths"].items() if path.endswith(tried)}
    document["paths"] = {path: {"post": post | {"responses": {}}} for path, post in posts.items()}
    document["components"]["schemas"] = {}
    page.route("**/openapi.json", lambda route: route.fulfill(json=document))
    page.goto(f"{stack.url}/docs")
    page.locator("button.authorize").click()

    def type_in(field, value):
        """Swagger UI takes in what was typed only after a pause."""
        field.fill(value)
        page.clock.fast_forward(1000)

    type_in(page.locator(".auth-container input"), stack.key)
    page.locator(".auth-btn-wrapper .authorize").click()
    page.locator(".btn-done").click()

    def opened(path, **given):
        form = page.locator(".opblock-post", has=page.locator(f"[data-path='{path}']"))
        form.locator(".opblock-summary-control").click()
        form.locator(".try-out__btn").click()
        form.get_by_label("image", exact=True).set_input_files(
            {"name": "face.jpg", "mimeType": "image/jpeg", "buffer": ADMIRAL}
        )
        for name, value in given.items():
            type_in(form.locator(f"[data-param-name={name}][data-param-in=path] input"), value)
        return form

    def executed(form):
        with page.expect_response("**/v1/**") as reply:
            form.locator(".execute").click()
        assert reply.value.ok, reply.value.text()
        return reply.value.json()

    form = opened("/v1/people")
    first = executed(form)
    assert (first["name"], first["external_id"]) == (None, None)
    for engine in engines:
        form.locator("[data-property-name=engines] .json-schema-form-item-add").click()
        type_in(form.locator("[data-property-name=engines] [type=text]").last, engine)
    person = executed(form)
    assert person["engines"] == sorted(engines)
    executed(opened("/v1/people/{person_id}/photos", person_id=first["id"]))
    assert executed(opened("/v1/engines/{engine_id}/identify", engine_id=engines[0]))["outcome"] == "match"
    form = opened("/v1/engines/{engine_id}/verify", engine_id=engines[0])
    expect(claim := form.locator("[data-property-name=person_id] [type=text]")).to_have_value("")
    type_in(claim, person["id"])
    assert executed(form)["outcome"] == "match"


def test_every_json_example_in_the_reference_is_taken(stack):
    document, photo = stack.http.get("/openapi.json").json(), base64.b64encode(ADMIRAL).decode()
    stack.http.post("/v1/engines", json=document["components"]["schemas"]["EngineRequest"]["examples"][0])
    linked, invitation = Linked(stack), stack.client.invite(["office"]).key
    person = Client(stack.url, invitation).enroll(ADMIRAL, engines=["office"]).id
    callers = {"/v1/sign-in": stack.as_key(invitation)}
    examples = {
        (path, method): content.get("example")
        for path, operations in document["paths"].items()
        for method, operation in operations.items()
        if (content := operation.get("requestBody", {}).get("content", {}).get("application/json"))
    }
    # The first has its example in its schema, and what Swagger UI makes up for the others is taken.
    made_up = ["/v1/engines", "/v1/engines/{engine_id}/replay", "/v1/qr"]
    assert [path for (path, _), example in examples.items() if example is None] == made_up
    # What only the reader can supply.
    own = {"image": photo, "person_id": person, "other": stack.client.enroll(ADMIRAL).id}
    own["url"] = stack.client.engine(linked.engine).link.url

    def turn(item):
        """A door is made before it is used, and an engine that is being rotated or moved refuses some of the others."""
        (path, _), _ = item
        return path != "/v1/doors", path.endswith(("move", "rotate"))

    for (path, method), example in sorted(examples.items(), key=turn):
        if example is not None:
            engine = linked.engine if path.endswith(("link", "log")) else "office"
            engine = stack.new_engine() if path.endswith("move") else engine
            given = {name: value for name, value in own.items() if name in example}
            route = path.format(engine_id=engine, person_id=person, door_id="front")
            reply = callers.get(path, stack.http).request(method, route, json=example | given)
            assert reply.is_success, (path, reply.text)
