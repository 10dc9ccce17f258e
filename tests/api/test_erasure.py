from tests.support.calls import body, face, matched, refusal
from veilface_tools.synthetic import unit_vectors


def test_an_erased_person_fails_the_very_next_search_and_is_then_purged(stack, engine, rng):
    vectors = unit_vectors(rng, 6, 128)
    people = [stack.client.enroll(face(v), engines=[engine], external_id=f"{engine}{v[0]}") for v in vectors]
    stack.client.wait_until_compacted(engine)
    gone = people[3]
    assert matched(stack.client.identify(engine, face(vectors[3]))) == gone.id
    receipt = stack.client.erase(gone.id)
    assert receipt.state == "unsearchable"
    assert stack.client.identify(engine, face(vectors[3])).outcome == "no_match"
    claim = stack.http.post(f"/v1/engines/{engine}/verify", json=body(vectors[3], person_id=gone.id))
    assert refusal(claim) == refusal(stack.http.get(f"/v1/people/{gone.id}")) == (404, "not_found")
    purged = stack.client.wait_until_purged(receipt.id)
    assert purged.state == "purged"
    assert stack.client.erase(gone.id) == purged
    assert matched(stack.client.identify(engine, face(vectors[4]))) == people[4].id
    again = stack.client.enroll(face(vectors[3]), engines=[engine], external_id=gone.external_id)
    assert matched(stack.client.identify(engine, face(vectors[3]))) == again.id != gone.id


def test_withdrawal_leaves_the_other_engines_alone(stack, rng):
    engines, probe = [stack.new_engine(), stack.new_engine()], face(unit_vectors(rng, 1, 128)[0])
    person = stack.client.enroll(probe, engines=engines).id
    receipt = stack.client.withdraw(person, engines[0])
    assert [matched(stack.client.identify(engine, probe)) for engine in engines] == [None, person]
    assert stack.client.person(person).engines == engines[1:]
    assert stack.client.wait_until_purged(receipt.id) == stack.client.withdraw(person, engines[0])
    assert stack.client.engine(engines[0]).blocks == 0


def test_a_person_in_no_engine_has_nothing_to_purge(stack, rng):
    person = stack.client.enroll(face(unit_vectors(rng, 1, 128)[0]))
    assert stack.client.erase(person.id).state == "purged"
