"""What a manager and a desk cannot reach by a detour: a key, a link, an invitation, a policy or a shared person."""

import pytest

from tests.support.calls import refused
from tests.support.photos import ADMIRAL, ASTRONAUT
from tests.support.stack import on_one_database
from tests.support.tenants import Tenant, relay
from veilface.client import Client
from veilface.faces.samples import altered

pytestmark = pytest.mark.slow("postgresql")

FORBIDDEN, FROM_A_DESK, NOT_FOUND = ("forbidden", None), ("forbidden", "desk_token"), ("not_found", None)
EVERYTHING = ["name", "external_id", "attributes"]


@pytest.fixture
def north(stack):
    return Tenant(stack)


@pytest.fixture
def south(stack):
    return Tenant(stack)


def share(owner, other, **terms):
    """One of the owner's people, whom an admin opts in to the other's engine, as each of the two knows them."""
    person = owner.enrol()
    return person, other.manager.person(
        owner.stack.client.opt_in(owner.real_id(person), other.engine, **terms).pseudonym
    )


@on_one_database
def test_no_one_makes_a_credential_that_reaches_further_than_their_own(north, south):
    person, both = north.enrol(), [north.engine, south.engine]
    assert refused(north.manager.create_key, ["admin"]) == FORBIDDEN
    assert refused(north.manager.create_key, ["identify"], both) == FORBIDDEN
    assert (
        refused(north.manager.create_key, ["identify"], door=south.manager.create_door(south.word, south.engine).id)
        == NOT_FOUND
    )
    for maker in (north.manager, north.desk):
        assert refused(maker.invite, both) == refused(maker.create_token, person.id, both) == FORBIDDEN
        assert refused(north.link(person, maker).opt_in, "me", south.engine) == FORBIDDEN


@on_one_database
def test_only_an_admin_turns_pseudonyms_off(north):
    assert refused(north.manager.change_engine, north.engine, pseudonyms=False) == FORBIDDEN
    assert north.manager.change_engine(north.engine, pseudonyms=True, lockout_seconds=9).lockout_seconds == 9


def test_a_key_or_an_invitation_that_tenants_share_shows_each_only_those_who_joined_it(stack, north, south):
    both = [north.engine, south.engine]
    keys = [stack.client.create_key(["enroll"], both), stack.client.invite(both)]
    for key, photo in zip(keys, (ADMIRAL, ASTRONAUT), strict=True):
        north.client(key).enroll(photo, engines=[north.engine], name="Name")
    assert [len(list(each.manager.people())) for each in (north, south)] == [2, 0]
    assert south.desk.search_people("name").items == []
    assert refused(north.manager.revoke_key, keys[0].id) == NOT_FOUND


def test_a_tenant_cannot_release_anothers_details_to_itself(stack, north, south):
    second = stack.new_engine(release=EVERYTHING)
    manager = north.client(stack.client.create_key(["manage"], [north.engine, second]))
    _, person = share(south, north)
    manager.change_engine(north.engine, release=EVERYTHING)
    link = north.client(manager.create_token(person.id, [second]))
    for client in (manager, link):
        for engine in (north.engine, second):
            assert refused(client.opt_in, person.id, engine, release=["attributes.team"]) == FORBIDDEN
            assert client.opt_in(person.id, engine).release == ["name"]
        told = client.person(person.id)
        assert (told.name, told.external_id, told.attributes) == (f"{south.word} name", None, {})
    stack.client.opt_in(north.real_id(person), north.engine, release=EVERYTHING)
    assert manager.person(person.id).attributes == {"team": f"{south.word} team"}


def test_a_link_that_a_tenant_kept_does_not_outlast_a_withdrawal_by_someone_who_is_anothers(north, south):
    for person in (share(south, north)[1], share(north, south)[0]):
        link = north.link(person)
        assert link.photo("me", person.photos[0].id)
        link.withdraw("me", north.engine)
        assert refused(link.photo, "me", person.photos[0].id) == NOT_FOUND
        assert refused(link.opt_in, "me", north.engine) == FORBIDDEN
        assert link.person("me").photos == north.manager.export(person.id).person.photos == []


@on_one_database
def test_a_tenants_own_leaver_comes_back_with_its_link(north):
    link = north.link(north.enrol(), north.desk)
    link.withdraw("me", north.engine)
    assert link.opt_in("me", north.engine).engine == north.engine


def test_nothing_that_a_tenant_has_or_makes_changes_whom_anothers_door_lets_in(stack, north, south, advance):
    person, _ = share(north, south, expires_at="2100-01-01T00:00Z")
    photo, key = person.photos[0].id, north.client(north.manager.create_key(["enroll"], [north.engine]))
    stack.client.change_engine(south.engine, consent_days=1)
    stack.client.opt_in(north.real_id(person), south.engine)
    for _ in ("in force", "lapsed"):
        for client in (north.manager, key, north.link(person)):
            assert refused(client.erase, person.id) == refused(client.remove_photo, person.id, photo) == FORBIDDEN
            assert refused(client.add_photo, person.id, altered(ADMIRAL)) == FORBIDDEN
            assert refused(client.change_person, person.id, attributes={"team": "night"}) == FORBIDDEN
        advance(days=2)
    north.desk.set_access(person.id, north.engine, suspended=True)
    stack.client.opt_in(north.real_id(person), south.engine)
    assert [each.manager.identify(each.engine, ADMIRAL).outcome for each in (north, south)] == ["denied", "match"]


def test_details_stay_while_a_person_could_take_them_to_anothers_door_by_themselves(stack, north, south):
    person = north.enrol()
    token = stack.client.create_token(north.real_id(person), [south.engine])
    assert refused(north.manager.change_person, person.id, attributes={"team": "night"}) == FORBIDDEN
    assert refused(north.manager.change_person, person.id, external_id=f"{north.word}-card") == FORBIDDEN
    row = {"external_id": person.external_id, "attributes": {"team": "night"}}
    stack.as_key(north.keys["manage"].key).post(
        f"/v1/engines/{north.engine}/sync", json={"rows": [row]}
    ).raise_for_status()
    assert north.manager.change_person(person.id, name="Name").attributes == person.attributes
    stack.client.revoke_key(token.id)
    assert north.manager.change_person(person.id, attributes={}).attributes == {}


def test_what_an_admin_registered_is_the_sites_until_a_tenant_rewrites_it(stack, north, south):
    real = [
        stack.client.enroll(photo, engines=[north.engine], attributes={"floor": 1}) for photo in (ADMIRAL, ASTRONAUT)
    ]
    north.manager.change_person(real[1].consents[0].pseudonym, attributes={"note": north.word})
    known = [stack.client.opt_in(person.id, south.engine).pseudonym for person in real]
    assert [south.manager.person(each).attributes for each in known] == [{"floor": 1}, {}]


def assert_shows_no_photo(client, photo_id):
    assert refused(client.photo, "me", photo_id) == refused(client.export, "me") == FROM_A_DESK


@on_one_database
def test_a_desks_link_shows_and_changes_no_photo(north):
    person = north.enrol()
    link = north.link(person, north.desk)
    assert_shows_no_photo(link, person.photos[0].id)
    assert (
        refused(link.add_photo, "me", ADMIRAL) == refused(link.remove_photo, "me", person.photos[0].id) == FROM_A_DESK
    )
    assert north.keys["manage"].id not in {entry.actor for entry in link.history("me")}
    assert link.erase("me").erased == "person"


@on_one_database
def test_a_desks_invitation_shows_no_photo_to_whoever_registers_or_signs_in_with_it(stack, north):
    invitation = north.client(north.desk.invite([north.engine]))
    person = invitation.enroll(ADMIRAL, engines=[north.engine])
    first, later = Client(stack.url, person.token), north.client(invitation.sign_in(altered(ADMIRAL)))
    for client in (first, later):
        assert_shows_no_photo(client, person.photos[0].id)
    assert first.add_photo("me", altered(ADMIRAL)).stored
    assert refused(later.add_photo, "me", ADMIRAL) == FROM_A_DESK


@on_one_database
def test_a_managers_invitation_shows_the_photo_and_another_tenant_cannot_end_its_sign_in(stack, north, south):
    invitation = north.client(north.manager.invite([north.engine]))
    person = invitation.enroll(ADMIRAL, engines=[north.engine])
    theirs = stack.client.opt_in(north.real_id(person), south.engine).pseudonym
    south.desk.revoke_key(south.desk.create_token(theirs).id)
    link = north.client(invitation.sign_in(altered(ADMIRAL)))
    assert link.photo("me", person.photos[0].id)
    assert link.person("me").engines == [north.engine]


def test_a_managers_log_has_its_own_keys_and_links_and_stands_in_for_others(stack, north, south):
    person, _ = share(north, south)
    own, theirs = north.manager.create_token(person.id), stack.client.create_token(north.real_id(person))
    north.client(own).photo("me", person.photos[0].id)
    north.client(theirs).opt_in("me", north.engine)
    actors = {entry.action: entry.actor for entry in north.manager.audit_log()}
    assert actors == {
        "engine.created": "site",
        "key.created": north.keys["manage"].id,
        "person.registered": north.keys["manage"].id,
        "consent.granted": north.keys["manage"].id,
        "photo.read": own.id,
        "consent.renewed": "person",
    }
    assert list(north.manager.audit_log(actor=theirs.id)) == []
    about = north.manager.audit_log(reference=person.photos[0].id, person_id=person.id)
    assert [entry.action for entry in about] == ["person.registered", "photo.read"]


@on_one_database
def test_a_receipt_says_that_another_vendor_has_not_confirmed_but_not_which(stack, north):
    with relay(status=500) as url:
        other, person = Tenant(stack, url), north.enrol()
        stack.client.opt_in(real_id := north.real_id(person), other.engines[1])
        stack.client.withdraw(real_id, other.engines[1])
        receipt = north.manager.erase(person.id)
        assert receipt.unconfirmed_engines == ["(another)"]
        assert stack.client.erasure(receipt.id).unconfirmed_engines == [other.engines[1]]
