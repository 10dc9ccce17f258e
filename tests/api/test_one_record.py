"""One person, one record: a second record of a face is held, and a used invitation leads back to the first."""

import sqlite3
from contextlib import closing
from datetime import timedelta

import httpx

from tests.support.calls import matched, refusal, refused
from tests.support.photos import ADMIRAL, ASTRONAUT
from tests.support.stack import eventually, on_one_database
from veilface.client import Client
from veilface.faces.samples import altered
from veilface.runtime.ids import now


def invited(stack, engine, photo, **fields):
    """Gives the invitation's client, the person, and the person's own client."""
    invitation = Client(stack.url, stack.client.invite([engine]).key)
    person = invitation.enroll(photo, **fields)
    return invitation, person, Client(stack.url, person.token)


def wait_until_uses_are_written(stack, engine):
    """They are written in order."""
    later = stack.client.create_key(["identify"], [engine])
    Client(stack.url, later.key).whoami()
    eventually(lambda: stack.client.key(later.id).last_used_at)


def holds_at(stack, engine):
    return [(hold.person_id, hold.resembles) for hold in stack.client.holds() if hold.engine == engine]


def test_a_second_record_is_in_no_search_and_is_told_nothing_of_the_first(stack, engine):
    owner = stack.client.enroll(ADMIRAL, name="Owner", engines=[engine])
    _, at_once, first = invited(stack, engine, altered(ADMIRAL), engines=[engine])
    _, later, second = invited(stack, engine, ADMIRAL)
    assert (at_once.engines, at_once.held, at_once.notices[0].code) == ([], [engine], "held")
    assert [refused(second.opt_in, "me", engine) for _ in range(2)] == [("conflict", "held")] * 2
    assert holds_at(stack, engine) == [(at_once.id, owner.id), (later.id, owner.id)]
    assert matched(stack.client.identify(engine, ADMIRAL)) == owner.id
    assert refused(stack.client.verify, engine, later.id, ADMIRAL)[0] == "not_found"
    assert (stack.client.engine(engine).people, stack.client.engine(engine).templates) == (1, 1)
    assert [entry.action for entry in second.history("me")].count("consent.held") == 1
    for told in (at_once, first.export("me"), second.export("me")):
        assert not any(secret in told.model_dump_json() for secret in (owner.id, "Owner"))
    assert [check.level for check in stack.client.status().checks if check.name == "holds"] == ["warning"]
    first.withdraw("me", engine)
    stack.client.erase(later.id)
    assert (holds_at(stack, engine), first.person("me").held) == ([], [])
    assert invited(stack, engine, ASTRONAUT, engines=[engine])[1].engines == [engine]


def test_an_operator_lets_a_twin_in_on_the_twins_own_terms(stack, engine):
    stack.client.enroll(ADMIRAL, engines=[engine])
    _, twin, own = invited(stack, engine, ADMIRAL)
    end = now() + timedelta(days=1)
    assert refused(own.opt_in, "me", engine, purpose="My own words")[0] == "forbidden"
    assert refused(own.opt_in, "me", engine, release=[], expires_at=end)[1] == "held"
    consent = stack.client.opt_in(twin.id, engine)
    assert (consent.release, consent.expires_at, holds_at(stack, engine)) == ([], end, [])
    assert stack.client.identify(engine, ADMIRAL).outcome == "ambiguous"
    assert own.opt_in("me", engine, remove_end=True).expires_at is None
    assert refused(own.add_photo, "me", altered(ADMIRAL)) == ("conflict", "needs_operator")


@on_one_database
def test_letting_in_never_records_more_than_the_person_agreed_to(stack, engine):
    stack.client.enroll(ADMIRAL, engines=[engine])
    (_, silent, _), (_, careful, own) = (
        invited(stack, engine, ADMIRAL, engines=[engine]),
        invited(stack, engine, ADMIRAL),
    )
    refused(own.opt_in, "me", engine)
    own.withdraw("me", engine)
    assert [refused(own.opt_in, "me", engine, **terms)[1] for terms in ({"release": []}, {})] == ["held"] * 2
    stack.client.change_engine(engine, purpose="Marketing", release=["name", "attributes"])
    consent = stack.client.opt_in(silent.id, engine)
    assert (consent.purpose, consent.release) == ("Face authentication", ["name"])
    (hold,) = (hold for hold in stack.client.holds() if hold.engine == engine)
    assert stack.client.opt_in(careful.id, engine, hold=hold.id, expires_at=now() + timedelta(days=1)).release == []
    own.withdraw("me", engine)
    assert refused(stack.client.opt_in, careful.id, engine, hold=hold.id)[0] == "conflict"
    assert own.person("me").engines == []


@on_one_database
def test_a_face_is_held_while_a_lapsed_record_of_it_could_be_renewed(stack, engine, advance):
    _, first, own = invited(stack, engine, ADMIRAL, engines=[engine], keep_photo=False)
    own.opt_in("me", engine, expires_at=now() + timedelta(hours=1))
    advance(hours=2)
    eventually(lambda: stack.client.engine(engine).templates == 0)
    assert invited(stack, engine, ADMIRAL, engines=[engine])[1].held == [engine]
    own.opt_in("me", engine)
    assert matched(stack.client.identify(engine, ADMIRAL)) == first.id


@on_one_database
def test_only_an_admin_ends_a_hold_or_a_refusal_and_coming_back_is_checked_too(stack, engine):
    _, person, own = invited(stack, engine, ADMIRAL, engines=[engine])
    own.withdraw("me", engine)
    other = stack.client.enroll(ADMIRAL, engines=[engine])
    assert refused(own.opt_in, "me", engine)[1] == "held"
    stack.client.erase(other.id)
    own.withdraw("me", engine)
    assert refused(own.opt_in, "me", engine)[1] == "held"
    stack.client.withdraw(person.id, engine)
    assert (own.person("me").held, own.person("me").refused, holds_at(stack, engine)) == ([], [engine], [])
    own.withdraw("me", engine)
    assert refused(own.opt_in, "me", engine) == ("conflict", "refused")
    assert stack.client.identify(engine, ADMIRAL).outcome == "no_match"
    stack.client.opt_in(person.id, engine)
    assert (matched(stack.client.identify(engine, ADMIRAL)), own.person("me").refused) == (person.id, [])


def test_a_used_invitation_signs_in_only_its_own_face_until_a_token_is_revoked(stack, engine, advance):
    unused = Client(stack.url, stack.client.invite([engine]).key)
    assert refused(unused.sign_in, ADMIRAL)[0] == "conflict"
    invitation, person, own = invited(stack, engine, ADMIRAL, engines=[engine])
    own.withdraw("me", engine)
    advance(days=8)
    assert refused(lambda: list(invitation.offers())) == ("unauthorized", "invitation_used")
    assert refused(invitation.photo, "me", person.photos[0].id)[0] == "unauthorized"
    assert refused(invitation.sign_in, ASTRONAUT)[0] == "different_person"
    token = invitation.sign_in(altered(ADMIRAL))
    first = next(key for key in stack.client.keys(person_id=person.id) if key.scopes == ["self"])
    assert (token.engines, token.expires_at, token.id != first.id) == ([engine], first.expires_at, True)
    assert Client(stack.url, token.key).person("me").id == person.id
    stack.client.revoke_key(token.id)
    assert refused(invitation.sign_in, ADMIRAL) == ("unauthorized", None)


@on_one_database
def test_signing_in_ends_after_ten_failures_and_needs_a_kept_photo_and_a_person(stack, engine, advance):
    invitation, person, _ = invited(stack, engine, ADMIRAL)
    assert [refused(invitation.sign_in, ASTRONAUT)[0] for _ in range(9)] == ["different_person"] * 9
    assert invitation.sign_in(ADMIRAL).person_id == person.id
    assert refused(invitation.sign_in, ASTRONAUT)[0] == "different_person"
    advance(days=1)
    assert refused(invitation.sign_in, ADMIRAL) == ("conflict", "needs_private_link")
    stack.client.erase(person.id)
    assert refused(invitation.sign_in, ADMIRAL) == ("unauthorized", None)
    invitation, _, _ = invited(stack, engine, ADMIRAL, keep_photo=False)
    assert refused(invitation.sign_in, ADMIRAL) == ("conflict", "needs_private_link")


@on_one_database
def test_an_invitation_that_an_earlier_release_used_signs_no_one_in(stack, engine):
    key = stack.client.invite([engine])
    (invitation := Client(stack.url, key.key)).enroll(ADMIRAL)
    wait_until_uses_are_written(stack, engine)
    with closing(sqlite3.connect(stack.data.database)) as database, database:
        database.execute("UPDATE api_keys SET last_used_at = NULL")
    assert refused(invitation.enroll, ADMIRAL)[0] == "unauthorized"
    wait_until_uses_are_written(stack, engine)
    assert refused(invitation.sign_in, ADMIRAL) == ("unauthorized", None)


def test_an_admin_finds_what_an_id_stands_for_and_no_one_else_does(stack, engine):
    person = stack.client.enroll(ADMIRAL, engines=[engine, other := stack.new_engine()])
    pseudonyms = {consent.engine: consent.pseudonym for consent in person.consents}
    for given in (person.id, *pseudonyms.values()):
        assert [found.id for found in stack.client.people(id=given)] == [person.id]
    key = stack.client.create_key(["enroll"], [engine])
    assert stack.client.key(key.id).last_used_at is None
    tenant = Client(stack.url, key.key)
    assert [len(list(tenant.people(id=given))) for given in (pseudonyms[engine], pseudonyms[other], "x")] == [1, 0, 0]
    eventually(lambda: stack.client.key(key.id).last_used_at)
    invitation = stack.client.invite([engine], name="Invitee")
    assert stack.client.key(invitation.id).invitee == "Invitee"
    assert stack.client.revoke_key(invitation.id).invitee is None


def test_engines_cannot_differ_only_in_case(stack, engine):
    reply = stack.http.post("/v1/engines", json={"id": engine.upper()})
    assert refusal(reply) == (409, "conflict")
    assert engine in reply.json()["detail"]


@on_one_database
def test_a_remembered_credential_goes_only_back_to_a_page_and_opens_nothing_by_itself(stack, engine):
    key, route = stack.client.create_key(["identify"], [engine]).key, "/remembered/veilface-kiosk-1"
    with httpx.Client(base_url=stack.url, trust_env=False) as browser:
        cookie = browser.put(route, headers={"Authorization": f"Bearer {key}"}).headers["Set-Cookie"].lower()
        assert ["httponly" in cookie, "samesite=strict" in cookie, "path=" in cookie] == [True, True, False]
        assert browser.get(route, headers={"Veilface-Page": "1"}).text == key
        assert browser.get(route).status_code == 400
        assert browser.get("/v1/whoami", headers={"Cookie": f"veilface-kiosk-1={key}"}).status_code == 401
        browser.delete(route)
        assert browser.get(route, headers={"Veilface-Page": "1"}).text == ""
        over_tls = browser.put(route, headers={"Authorization": f"Bearer {key}", "Origin": "https://door.test"})
        assert "Secure" in over_tls.headers["Set-Cookie"]
