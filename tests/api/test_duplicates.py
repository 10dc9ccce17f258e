"""Finding two records of one person, and merging them."""

import json
from datetime import timedelta

import pytest

from tests.support.calls import face, matched, refused
from tests.support.photos import ADMIRAL, ASTRONAUT
from tests.support.stack import eventually, on_one_database
from tests.support.vendor import Linked
from veilface.client import Client
from veilface.faces.samples import altered
from veilface.runtime.ids import new_id, now
from veilface.sealing.client import Sealer
from veilface_auth.people import joining
from veilface_auth.workflows import scan
from veilface_tools.synthetic import at_distance, unit_vectors

AGAIN = altered(ADMIRAL)


@pytest.fixture
def engine(stack):
    return stack.new_engine(liveness="off")


def key_for(stack, engines, scope="manage"):
    return Client(stack.url, stack.client.create_key([scope], engines).key)


def pairs(client, engine, **filters):
    return [(pair.person_id, pair.other_id) for pair in client.duplicates(engine, **filters)]


def enrol_alike(client, engine, rng, count):
    (vector,) = unit_vectors(rng, 1, 128)
    return [client.enroll(face(at_distance(rng, vector, 0.2)), engines=[engine]).id for _ in range(count)]


def test_enrolment_lists_pairs_until_one_leaves_or_they_are_dismissed(stack, engine, rng):
    manager = key_for(stack, [engine])
    first, second, third = enrol_alike(manager, engine, rng, 3)
    enrol_alike(manager, engine, rng, 1)
    assert sorted(pairs(manager, engine)) == sorted([(first, second), (first, third), (second, third)])
    assert not {first, second, third} & {each for pair in pairs(stack.client, engine) for each in pair}
    manager.withdraw(third, engine)
    (twins,) = manager.duplicates(engine)
    assert refused(stack.client.dismiss_duplicate, stack.new_engine(), twins.id)[0] == "not_found"
    manager.dismiss_duplicate(engine, twins.id)
    assert (pairs(manager, engine), pairs(manager, engine, dismissed=True)) == ([], [(first, second)])
    assert refused(manager.merge, first, second) == ("different_person", "dismissed")
    manager.erase(second)
    assert not pairs(manager, engine, dismissed=True)


def test_a_scan_finds_whom_no_enrolment_searched_for_and_makes_no_decision(stack, rng, monkeypatch):
    monkeypatch.setattr(scan, "_BATCH", 2)
    manager = key_for(stack, [engine := stack.new_engine(verify_only=True)])
    people = [manager.enroll(photo, engines=[engine]).id for photo in (ADMIRAL, ASTRONAUT, AGAIN)]
    unkept = manager.enroll(ASTRONAUT, engines=[engine], keep_photo=False).id
    enrol_alike(manager, engine, rng, 2)
    assert refused(list, manager.scan_for_duplicates(engine))[0] == "forbidden"
    manager.change_engine(engine, verify_only=False)
    assert not pairs(manager, engine)
    steps = list(manager.scan_for_duplicates(engine))
    assert [(step.photos, step.found, step.people_without_photo) for step in steps] == [(2, 2, None), (1, 0, 3)]
    assert set(pairs(manager, engine)) == {(people[0], people[2]), (people[1], unkept)}
    assert refused(list, manager.scan_for_duplicates(engine, "nonsense"))[0] == "invalid_request"
    done = [(entry.action, entry.detail.get("purpose")) for entry in manager.audit_log(engine=engine)]
    assert (done.count(("photo.read", "scan")), done.count(("duplicates.scanned", None))) == (3, 2)
    assert ("decision", None) not in done
    assert not manager.person(people[0]).consents[0].last_used_at
    # The engine's own finding does, where one record has no photo to compare.
    assert len(manager.merge(unkept, people[1]).person.photos) == 2


def test_a_merged_record_has_all_that_both_had_and_is_erased_whole(stack, engine):
    client, gym, soon = stack.client, stack.new_engine(liveness="off"), now() + timedelta(days=9)
    kept = client.enroll(ADMIRAL, engines=[engine], name="Grace", consent={"release": ["name", "attributes"]})
    terms = {"release": ["external_id", "attributes.floor"], "expires_at": soon}
    other = client.enroll(AGAIN, engines=[engine, gym], external_id=(card := new_id()), consent=terms)
    token, own = (Client(stack.url, client.create_token(person.id).key) for person in (other, kept))
    client.set_access(kept.id, gym, until=soon)
    client.set_access(other.id, gym, until=soon + timedelta(days=1), suspended=True)
    visit = client.verify(engine, other.id, ADMIRAL)
    photo = client.photo(other.id, other.photos[0].id)

    merged = client.merge(kept.id, other.id)
    person = merged.person
    assert (person.id, person.name, person.external_id) == (kept.id, "Grace", card)
    assert person.engines == sorted([engine, gym])
    consent = next(consent for consent in person.consents if consent.engine == engine)
    assert (consent.release, consent.expires_at) == (["attributes.floor"], soon)
    assert [(access.until, access.suspended) for access in person.access] == [(soon, True)]
    assert {notice.code for notice in merged.notices} == {"consent_narrowed", "access_narrowed"}
    assert client.photo(kept.id, other.photos[0].id) == photo
    assert [(each.people, each.templates) for each in map(client.engine, (engine, gym))] == [(1, 2), (1, 1)]
    assert (matched(client.identify(engine, AGAIN)), client.identify(gym, AGAIN).outcome) == (kept.id, "denied")
    assert not pairs(client, engine)
    assert client.merge(kept.id, other.id).person.id == kept.id
    assert refused(client.erase, other.id) == ("not_found", "merged")
    assert refused(token.person, "me")[0] == "unauthorized"

    export = own.export("me")
    assert len(export.photos) == 2
    for history in (export.history, own.history("me"), key_for(stack, [engine]).history(kept.id)):
        assert visit.id in [entry.reference for entry in history]
    client.wait_until_purged(client.erase(kept.id).id)
    assert [(each.people, each.templates) for each in map(client.engine, (engine, gym))] == [(0, 0), (0, 0)]


def test_what_would_be_lost_must_be_chosen_and_a_failure_loses_nothing(stack, engine, rng, monkeypatch):
    client, cards, (vector,) = stack.client, [new_id(), new_id()], unit_vectors(rng, 1, 128)
    kept, other = (
        client.enroll(face(vector), engines=[engine], name=name, external_id=card, attributes=attributes).id
        for name, card, attributes in (("One", cards[0], {}), ("Two", cards[1], {"team": "night"}))
    )
    added = [client.add_photo(person, face(at_distance(rng, vector, 0.4))).id for person in (kept, other) * 2]
    sides = {"name_from": "other", "external_id_from": "kept", "attributes_from": "kept"}
    for unsaid in sides:
        assert refused(client.merge, kept, other, **sides | {unsaid: None}) == ("conflict", "details_differ")
    assert refused(client.merge, kept, other, **sides) == ("conflict", "too_many_photos")
    assert refused(client.merge, kept, other, **sides, erase_photos=[new_id()])[0] == "not_found"
    assert refused(client.merge, kept, kept)[0] == "invalid_request"

    before = [client.person(person) for person in (kept, other)]
    with monkeypatch.context() as patched:
        patched.setattr(joining, "note", lambda *_: 1 / 0)
        refused(client.merge, kept, other, **sides, erase_photos=[added[1]])
    assert [client.person(person) for person in (kept, other)] == before

    merged = client.merge(kept, other, **sides, erase_photos=[added[1]])
    assert (merged.person.name, merged.person.external_id, merged.person.attributes) == ("Two", cards[0], {})
    assert (len(merged.person.photos), client.engine(engine).templates) == (5, 5)
    assert client.wait_until_purged(merged.erasures[0].id).photo_id == added[1]
    assert merged.erasures[0].id in [receipt.id for receipt in client.export(kept).erasures]
    assert (
        refused(client.enroll, face(vector), engines=[engine], external_id=cards[1], unless_erased=True)[0] == "erased"
    )


def test_a_lapsed_consent_is_neither_renewed_nor_spread_by_a_merge(stack, engine, rng, advance):
    kept, other = enrol_alike(stack.client, engine, rng, 2)
    stack.client.opt_in(other, engine, expires_at=now() + timedelta(seconds=30))
    advance(seconds=31)
    assert refused(stack.client.merge, kept, other) == ("conflict", "consent_lapsed")
    eventually(lambda: not pairs(stack.client, engine))
    stack.client.withdraw(other, engine)
    person = stack.client.merge(kept, other, even_if_unlike=True).person
    assert (person.engines, person.erases_at) == ([engine], None)


def test_only_an_admin_merges_unlike_faces_or_people_who_are_anothers_too(stack, engine, rng):
    client, manager, elsewhere = stack.client, key_for(stack, [engine]), stack.new_engine()
    kept, unlike, alike = (manager.enroll(photo, engines=[engine]).id for photo in (ADMIRAL, ASTRONAUT, AGAIN))
    assert refused(manager.merge, kept, unlike) == ("different_person", None)
    assert refused(manager.merge, kept, *enrol_alike(manager, engine, rng, 1)) == ("different_person", "not_compared")
    assert refused(manager.merge, kept, unlike, even_if_unlike=True)[0] == "forbidden"
    assert refused(manager.merge, kept, client.enroll(AGAIN, engines=[elsewhere]).id)[0] == "not_found"
    real = {given: next(client.people(id=given)).id for given in (kept, unlike, alike)}
    client.set_access(real[alike], elsewhere, suspended=True)
    assert [refused(manager.merge, *ids)[0] for ids in ((kept, alike), (alike, kept))] == ["forbidden"] * 2
    client.opt_in(real[unlike], elsewhere)
    assert refused(manager.merge, kept, unlike)[0] == "forbidden"
    assert len(client.merge(real[kept], real[unlike], even_if_unlike=True).person.photos) == 2
    assert real[unlike] not in json.dumps([entry.model_dump() for entry in manager.history(kept)])


def test_a_face_that_came_on_a_managers_word_enters_no_other_engine(stack, engine):
    manager, elsewhere = key_for(stack, [engine]), stack.new_engine()
    kept, other = (manager.enroll(photo, engines=[engine], keep_photo=photo is AGAIN).id for photo in (ADMIRAL, AGAIN))
    manager.merge(kept, other)
    assert refused(stack.client.opt_in, next(stack.client.people(id=kept)).id, elsewhere)[0] == "conflict"


@on_one_database
def test_a_rotation_does_not_put_back_a_photo_as_it_was_sealed_before_the_merge(stack, engine, monkeypatch):
    kept, other = (stack.client.enroll(photo, engines=[engine]) for photo in (ADMIRAL, AGAIN))
    photo, reseal, merged = stack.client.photo(other.id, other.photos[0].id), Sealer.reseal, []

    def merging_meanwhile(sealer, envelope, context):
        if other.id.encode() in context:
            merged.append(stack.client.merge(kept.id, other.id))
        return reseal(sealer, envelope, context)

    monkeypatch.setattr(Sealer, "reseal", merging_meanwhile)
    stack.client.rotate("photos")
    stack.client.wait_until_rotated()
    assert merged
    assert stack.client.photo(kept.id, other.photos[0].id) == photo


def test_a_held_registration_is_answered_by_a_merge(stack, engine):
    manager = key_for(stack, [engine])
    owner = manager.enroll(ADMIRAL, engines=[engine])
    Client(stack.url, manager.invite([engine]).key).enroll(AGAIN, engines=[engine], name="Grace")
    (hold,) = manager.holds()
    person = manager.merge(hold.resembles, hold.person_id).person
    assert (person.id, person.name, person.engines, person.held) == (owner.id, "Grace", [engine], [])
    assert not list(manager.holds())


def test_a_vendor_ends_up_with_both_photos_under_the_kept_id(stack):
    with Linked(stack).serving() as linked:
        kept, other = (stack.client.enroll(photo, engines=[linked.engine]) for photo in (ADMIRAL, AGAIN))
        eventually(linked.is_up_to_date)
        told = []
        linked.fault = lambda event: told.append((event["type"], event["data"].get("merged_into")))
        stack.client.merge(kept.id, other.id)
        eventually(linked.is_up_to_date)
    pseudonym = kept.consents[0].pseudonym
    assert told == [("person.photos_changed", None), ("person.withdrawn", pseudonym)]
    assert {person: len(photos) for person, photos in linked.vendor.photos.items()} == {pseudonym: 2}


@on_one_database
def test_the_commands(stack, engine):
    kept, other = (stack.client.enroll(p, engines=[engine], name=n).id for p, n in ((ADMIRAL, "One"), (AGAIN, "Two")))
    assert "2 photos, and found 0 new pairs" in stack.run("duplicates", "scan", engine).stdout
    pair, *row = stack.run("duplicates", "list", engine).stdout.splitlines()[-1].split()
    assert row == [kept, "One", other, "Two"]
    assert stack.run("duplicates", "dismiss", engine, pair).returncode == 0
    assert "Give --name-from," in stack.run("duplicates", "merge", kept, other).stderr
    merged = stack.run("duplicates", "merge", kept, other, "--name-from", "other", "--even-if-unlike", "--json")
    assert json.loads(merged.stdout)["person"]["name"] == "Two"
