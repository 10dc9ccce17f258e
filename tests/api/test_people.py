import uuid
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.support.calls import body, face, matched, refusal
from tests.support.photos import ADMIRAL
from veilface_tools.synthetic import at_distance, unit_vectors


def test_one_registration_serves_the_engines_opted_in_to_and_no_other(stack):
    first, second, other = (stack.new_engine() for _ in range(3))
    fields = {"name": "김민수 [x] R&D+#", "attributes": '{"floor": 3}', "engines": [first, second, first]}
    reply = stack.http.post("/v1/people", files={"image": ADMIRAL}, data=fields)
    assert reply.status_code == 201
    person = stack.client.person(reply.json()["id"])
    assert (person.name, person.attributes, person.engines) == (fields["name"], {"floor": 3}, sorted([first, second]))
    outcomes = [matched(stack.client.identify(engine, ADMIRAL)) for engine in (first, second, other)]
    assert outcomes == [person.id, person.id, None]


@pytest.mark.parametrize("text", ["a/b?c#d", "R&D+x 50%", "' OR 1=1 --", "Sánchez"])
def test_an_external_id_is_unique_and_finds_its_person(stack, engine, rng, text):
    first, second = unit_vectors(rng, 2, 128)
    person = stack.client.enroll(face(first), engines=[engine], external_id=text)
    assert [found.id for found in stack.client.people(external_id=text)] == [person.id]
    again = stack.http.post("/v1/people", json=body(second, engines=[engine], external_id=text))
    assert refusal(again) == (409, "conflict")
    assert stack.client.engine(engine).templates == 1


def test_an_unknown_engine_leaves_nothing_behind(stack, engine, rng):
    fields = {"engines": [engine, "missing"], "external_id": engine}
    assert refusal(stack.http.post("/v1/people", json=body(unit_vectors(rng, 1, 128)[0], **fields))) == (
        404,
        "not_found",
    )
    assert not list(stack.client.people(external_id=engine))


def test_photos_are_added_up_to_the_cap_and_removed(stack, engine, rng):
    vectors = unit_vectors(rng, 6, 128)
    person = stack.client.enroll(face(vectors[0]), engines=[engine]).id
    added = [stack.client.add_photo(person, face(vector)).id for vector in vectors[1:5]]
    assert refusal(stack.http.post(f"/v1/people/{person}/photos", json=body(vectors[5]))) == (409, "conflict")
    assert matched(stack.client.identify(engine, face(vectors[1]))) == person
    stack.client.wait_until_purged(stack.client.remove_photo(person, added[0]).id)
    assert [matched(stack.client.identify(engine, face(vector))) for vector in vectors[:3]] == [person, None, person]
    assert len(stack.client.person(person).photos) == stack.client.engine(engine).templates == 4


def test_an_import_skips_known_ids_and_lists_page_by_page(stack, engine, rng):
    vectors = unit_vectors(rng, 301, 128)
    people = [{"external_id": f"{engine}-{row % 300}", "embedding": v.tolist()} for row, v in enumerate(vectors)]
    first = stack.client.import_people(engine, "sface", people[:100]).items
    second = stack.client.import_people(engine, "sface", people).items
    assert [item.status for item in second] == ["exists"] * 100 + ["created"] * 200 + ["exists"]
    ids = [item.id for item in first + second[100:]]
    for row in (0, 99, 100, 299, 300):
        assert matched(stack.client.identify(engine, face(at_distance(rng, vectors[row], 0.5)))) == ids[row]
    assert stack.client.wait_until_compacted(engine).templates == 300
    tenant, listed, cursor = stack.with_scopes(["enroll"], [engine]), [], ""
    while cursor is not None:
        page = tenant.get("/v1/people", params={"limit": 150, "cursor": cursor}).json()
        listed, cursor = listed + [person["id"] for person in page["items"]], page["next_cursor"]
    assert listed == [person.consents[0].pseudonym for person in stack.client.people(engine=engine)]
    assert len(set(listed)) == 300


def test_one_bad_row_refuses_its_whole_batch_and_is_named(stack, engine):
    people = [{"embedding": [1] * 128}, {"embedding": [0] * 128}]
    reply = stack.http.post(f"/v1/engines/{engine}/import", json={"model": "sface", "people": people})
    assert refusal(reply) == (422, "invalid_embedding")
    assert "people.1" in reply.json()["detail"]
    assert stack.client.engine(engine).templates == 0


def test_a_retry_with_its_idempotency_key_enrols_once(stack, engine):
    headers = {"Idempotency-Key": str(uuid.uuid4())}

    def send(name="Grace"):
        return stack.http.post(
            "/v1/people", files={"image": ADMIRAL}, data={"engines": engine, "name": name}, headers=headers
        )

    with ThreadPoolExecutor(4) as pool:
        replies = list(pool.map(lambda _: send(), range(4)))
    assert {(reply.status_code, reply.text) for reply in replies} == {(201, replies[0].text)}
    assert stack.client.engine(engine).templates == 1
    assert refusal(send("Another")) == (409, "conflict")
    stack.client.erase(replies[0].json()["id"])
    assert refusal(send()) == (409, "conflict")
    assert stack.client.engine(engine).templates == 0


@pytest.mark.parametrize(("path", "document"), [("/v1/engines", {"id": "once"}), ("/v1/keys", {"scopes": ["admin"]})])
def test_the_forwarded_routes_are_idempotent_too(stack, path, document):
    headers = {"Idempotency-Key": str(uuid.uuid4())}
    first, again = (stack.http.post(path, json=document, headers=headers) for _ in range(2))
    assert (again.status_code, again.json()) == (201, first.json())
    assert refusal(stack.http.post("/v1/engines", json={"id": "twice"}, headers=headers)) == (409, "conflict")


@pytest.mark.slow("sqlite")
def test_enrolments_and_erasures_at_once_across_two_engines(stack, rng):
    engines, vectors = [stack.new_engine(), stack.new_engine()], unit_vectors(rng, 30, 128)

    def live(row):
        person = stack.client.enroll(face(vectors[row]), engines=engines[:: (-1) ** row]).id
        assert matched(stack.client.identify(engines[0], face(vectors[row]))) == person
        return person if row % 3 else stack.client.wait_until_purged(stack.client.erase(person).id) and None

    with ThreadPoolExecutor(8) as pool:
        people = list(pool.map(live, range(30)))
    assert [stack.client.wait_until_compacted(engine).templates for engine in engines] == [20, 20]
    assert [matched(stack.client.identify(engines[1], face(vector))) for vector in vectors] == people
