from concurrent.futures import ThreadPoolExecutor

from tests.support.calls import body, face, matched, refusal
from tests.support.photos import ADMIRAL
from veilface import api
from veilface.client import Client
from veilface_tools.synthetic import unit_vectors

SCOPES = ["identify", "enroll", "embeddings", "photos"]


def tenant(stack, *engines, **options):
    return Client(stack.url, stack.client.create_key(SCOPES, engines, **options).key)


def test_two_engines_share_no_id_or_time_and_each_sees_only_what_was_released(stack):
    engines = [stack.new_engine(release=["name", "attributes.floor"]), stack.new_engine(release=[])]
    details = {"name": "Grace", "external_id": engines[0], "attributes": {"floor": 3, "pay": 9}}
    person = stack.client.enroll(ADMIRAL, engines=engines, **details)
    keys = [tenant(stack, engine) for engine in engines]
    seen = [key.identify(engine, ADMIRAL).person for key, engine in zip(keys, engines, strict=True)]
    assert [(p.name, p.external_id, p.attributes) for p in seen] == [("Grace", None, {"floor": 3}), (None, None, {})]
    assert {p.id for p in seen} == {consent.pseudonym for consent in person.consents}
    records = [next(key.people()) for key in keys]
    assert [(r.id, r.name, r.attributes) for r in records] == [(p.id, p.name, p.attributes) for p in seen]
    assert len({value for r in (*records, person) for value in (r.id, r.photos[0].id)}) == 6
    assert records[0].created_at.microsecond == records[0].consents[0].granted_at.hour == 0
    assert list(keys[0].people(external_id=engines[0])) == []
    assert keys[0].photo(records[0].id, records[0].photos[0].id) == stack.client.photo(person.id, person.photos[0].id)
    assert matched(keys[1].verify(engines[1], seen[1].id, ADMIRAL)) == seen[1].id
    theirs = keys[1]._http
    assert refusal(theirs.get(f"/v1/people/{seen[0].id}"))[0] == 404
    assert (
        refusal(theirs.post(f"/v1/engines/{engines[1]}/verify", content=ADMIRAL, params={"person_id": seen[0].id}))[0]
        == 404
    )
    assert person.id not in keys[1].withdraw(seen[1].id, engines[1]).model_dump_json()


def test_a_key_is_told_the_name_alone_by_default_and_never_more_than_the_present_policy(stack, engine, rng):
    probe, key = face(unit_vectors(rng, 1, 128)[0]), tenant(stack, engine)
    details = {"name": "Grace", "external_id": engine, "attributes": {"floor": 3, "pay": 9}}
    person = stack.client.enroll(probe, engines=[engine], **details).id

    def told():
        first, second = (
            (p.name, p.external_id, p.attributes) for p in (key.identify(engine, probe).person, next(key.people()))
        )
        assert first == second
        return first

    assert told() == ("Grace", None, {})
    stack.client.change_engine(engine, release=["name", "external_id", "attributes.floor"])
    assert told() == ("Grace", None, {})
    stack.client.opt_in(person, engine, release=["name", "external_id", "attributes"])
    assert told() == ("Grace", engine, {"floor": 3})
    stack.client.change_engine(engine, release=[])
    assert (told(), list(key.people(external_id=engine))) == ((None, None, {}), [])


def test_no_notice_import_or_cursor_gives_a_real_id_away(stack, engine, rng):
    key, vectors = tenant(stack, engine), unit_vectors(rng, 3, 128)
    items = key.import_people(engine, "sface", [{"embedding": vector.tolist()} for vector in vectors]).items
    again = key.enroll(face(vectors[0]), engines=[engine])
    assert again.notices[0].person_id == items[0].id
    first = key._http.get("/v1/people", params={"limit": 2}).json()
    second = key._http.get("/v1/people", params={"cursor": first["next_cursor"]}).json()
    assert [p["id"] for p in first["items"] + second["items"]] == [*(item.id for item in items), again.id]
    assert not any(person.id in str([first, second, again]) for person in stack.client.people(engine=engine))


def test_an_engine_can_use_real_ids(stack, rng):
    engine, probe = stack.new_engine(pseudonyms=False), face(unit_vectors(rng, 1, 128)[0])
    assert stack.client.enroll(probe, engines=[engine]).id == matched(tenant(stack, engine).identify(engine, probe))


def test_the_key_that_registered_someone_who_left_can_only_erase_them(stack, engine):
    key = tenant(stack, engine)
    person = key.enroll(ADMIRAL, engines=[engine], name="Grace", attributes={"a": 1}, consent=api.Terms(release=[]))
    assert key.person(person.id).attributes == {"a": 1}
    key.withdraw(person.id, engine)
    assert (key.person(person.id).name, key.person(person.id).attributes) == (None, {})
    assert refusal(key._http.get(f"/v1/people/{person.id}/photos/{person.photos[0].id}"))[0] == 404
    assert key.erase(person.id).person_id == person.id


def test_each_key_has_its_own_rate_limit_and_a_request_counts_once(stack, engine, rng):
    limited, (vector,) = tenant(stack, engine, rate_limit=3), unit_vectors(rng, 1, 128)
    limited.enroll(face(vector), engines=[engine])
    limited.identify(engine, face(vector))
    limited.engine(engine)
    for reply in (
        limited._http.get("/v1/engines"),
        limited._http.post(f"/v1/engines/{engine}/identify", json=body(vector)),
    ):
        assert (*refusal(reply), reply.json()["reason"]) == (429, "rate_limited", "key_limit")
        assert 1 < int(reply.headers["Retry-After"]) <= 60
    assert tenant(stack, engine).identify(engine, face(vector)).outcome == "match"


def test_failed_verifications_lock_one_person_out_and_a_match_forgets_them(stack, rng):
    engine, vectors = stack.new_engine(lockout_attempts=2, verify_only=True), unit_vectors(rng, 2, 128)
    victim, other = (stack.client.enroll(face(vector), engines=[engine]).id for vector in vectors)

    def attempt(row):
        return stack.http.post(f"/v1/engines/{engine}/verify", json=body(vectors[row], person_id=victim))

    assert [attempt(row).json()["outcome"] for row in (1, 0, 1, 1)] == ["no_match", "match", "no_match", "no_match"]
    assert (*refusal(reply := attempt(0)), reply.json()["reason"]) == (429, "rate_limited", "locked_out")
    assert matched(stack.client.verify(engine, other, face(vectors[1]))) == other
    assert stack.http.delete(f"/v1/engines/{engine}/lockouts/{victim}").status_code == 204
    assert attempt(0).json()["outcome"] == "match"
    assert refusal(stack.http.post(f"/v1/engines/{engine}/identify", json=body(vectors[0]))) == (403, "forbidden")
    assert "already_enrolled" not in str(stack.client.enroll(face(vectors[0]), engines=[engine]).notices)


def test_guesses_sent_at_once_get_no_more_answers_than_the_lock_out_allows(stack, rng):
    engine, vectors = stack.new_engine(lockout_attempts=5), unit_vectors(rng, 2, 128)
    guess = body(vectors[1], person_id=stack.client.enroll(face(vectors[0]), engines=[engine]).id)
    with ThreadPoolExecutor(12) as pool:
        replies = list(pool.map(lambda _: stack.http.post(f"/v1/engines/{engine}/verify", json=guess), range(24)))
    assert sorted(reply.status_code for reply in replies) == [200] * 5 + [429] * 19
