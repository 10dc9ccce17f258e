"""The enrolment page and the kiosk."""

import json

from playwright.sync_api import expect

from tests.support.pages import MARKUP, press, sees, upload
from tests.support.photos import ADMIRAL, ASTRONAUT, encoded, opened
from tests.support.stack import eventually, on_one_database
from veilface.runtime.ids import now

pytestmark = on_one_database

NOTICE = "We use your face only to open the front door.\nYou can switch this off whenever you like."


def invitation(stack, *engines):
    return f"{stack.url}/enrol#invitation={stack.client.invite(engines).key}"


def kiosk(stack, engine):
    return f"{stack.url}/kiosk#key={stack.client.create_key(['identify'], [engine]).key}"


def test_from_an_invitation_to_a_match_then_withdrawal_refusal_and_erasure(stack, device, look):
    office = stack.client.create_engine("head-office", purpose="Entry", notice=NOTICE, notice_version="3").id
    canteen = stack.client.create_engine("cafeteria", purpose="Paying for lunch", consent_days=365, release=[]).id
    link = stack.run("people", "invite", "-e", office, "-e", canteen).stdout.strip()
    phone = device(link)
    phone.get_by_label("Your name").fill("Eileen Collins")
    assert "#" not in phone.url
    look(phone, "enrol-start")
    phone.keyboard.press("Tab")  # To the camera's button, and then each next step has the focus.
    phone.keyboard.press("Enter")
    expect(phone.get_by_role("button", name="Take the photo")).to_be_focused()
    look(phone, "enrol-camera")
    phone.keyboard.press("Enter")
    expect(phone.get_by_role("button", name="Register with this photo")).to_be_focused()
    phone.keyboard.press("Enter")
    sees(phone, "Hello, Eileen Collins")
    sees(phone, "only to open the front door")
    sees(phone, "not been recognised anywhere")
    look(phone, "enrol-registered")
    assert stack.client.engine(office).people == 0
    expect(switch := press(phone, office, "switch")).to_be_checked()
    (person,) = stack.client.people(engine=office)
    assert [(consent.engine, consent.notice_version) for consent in person.consents] == [(office, "3")]

    door = device(kiosk(stack, office), "desktop")
    sees(door, "Welcome, Eileen Collins")
    look(door, "kiosk-match")
    phone.goto("about:blank")
    phone.goto(link)
    expect(phone.locator("li", has=phone.locator("time"), has_text=office).first).to_be_visible()
    look(phone, "enrol-manage")
    sees(device(link), "This link no longer works")

    expect(press(phone, office, "switch")).not_to_be_checked()
    sees(door, "Not recognised")
    look(door, "kiosk-refusal")
    door.close()
    with phone.expect_download() as download:
        press(phone, "Download my data")
    assert list(json.loads(download.value.path().read_text())["photos"]) == [person.photos[0].id]
    press(phone, "Erase me")
    expect(phone.get_by_role("button", name="Cancel")).to_be_focused()
    look(phone, "enrol-confirm")
    press(phone, "Erase everything")
    sees(phone, "You have been erased")
    expect(switch).to_be_hidden()
    assert stack.http.get(f"/v1/people/{person.id}").status_code == 404
    phone.reload()
    sees(phone, "Download the receipt")
    look(phone, "enrol-erased")
    secrets = [link.partition("=")[2], phone.evaluate("localStorage['veilface.token']")]
    assert not any(secret in log.read_text() for secret in secrets for log in (stack.data.path / "logs").iterdir())


def test_a_refused_camera_offers_upload_a_poor_photo_is_explained_and_markup_stays_text(stack, device, look):
    engine = stack.new_engine(purpose=MARKUP, notice=MARKUP)
    phone = device(invitation(stack, engine), camera=False)
    press(phone, "Use the camera")
    sees(phone, "The camera is blocked")
    look(phone, "enrol-blocked")
    phone.get_by_label("Your name").fill(MARKUP)
    poor = {
        "could not find a face": opened(ADMIRAL).crop((0, 0, 99, 99)),
        "too dark": opened(ADMIRAL).point(lambda v: v // 6),
    }
    for advice, picture in poor.items():
        upload(phone, encoded(picture))
        press(phone, "Register with this photo")
        sees(phone, advice)
    look(phone, "enrol-poor")
    # The server registers them, and its reply is lost.
    phone.route("**/v1/people", lambda route: route.fetch() and route.abort(), times=1)
    upload(phone, ADMIRAL)
    press(phone, "Register with this photo")
    sees(phone, "did not answer")
    press(phone, "Register with this photo")
    expect(phone.get_by_role("heading", level=1)).to_have_text(f"Hello, {MARKUP}")
    expect(press(phone, engine, "switch")).to_be_checked()
    press(phone, "Add a photo")
    upload(phone, ADMIRAL)
    press(phone, "Add this photo")
    sees(phone, "added this photo already")

    door = device(kiosk(stack, engine), camera=False)
    sees(door, "The camera is blocked")
    look(door, "kiosk-blocked")
    upload(door, ADMIRAL)
    expect(door.get_by_role("heading")).to_have_text(f"Welcome, {MARKUP}")
    assert [page.locator("main b, img[src=x]").count() for page in (phone, door)] == [0, 0]


def test_without_https_each_page_says_so_and_takes_an_upload(stack, engine, device, look):
    phone = device(invitation(stack, engine).replace("127.0.0.1", "door.test"))
    sees(phone, "served over HTTPS")
    look(phone, "enrol-http")
    upload(phone, ADMIRAL)
    press(phone, "Register with this photo")
    expect(press(phone, engine, "switch")).to_be_checked()
    door = device(kiosk(stack, engine).replace("127.0.0.1", "door.test"))
    sees(door, "served over HTTPS")
    upload(door, ADMIRAL)
    sees(door, "You are recognised")


def test_a_kiosk_takes_no_stronger_key_and_shows_no_match_while_the_server_fails(stack, engine, device, look):
    door = device(f"{stack.url}/kiosk#key={stack.key}")
    sees(door, "only the identify scope")
    look(door, "kiosk-setup")
    assert door.evaluate("localStorage.length") == 0
    door.route("**/identify", lambda route: route.fulfill(status=502, body="<h1>Bad gateway</h1>"))
    door.get_by_label("Kiosk key").fill((key := stack.client.create_key(["identify"], [engine])).key)
    door.keyboard.press("Enter")
    sees(door, "Out of service")
    look(door, "kiosk-error")
    stack.client.revoke_key(key.id)
    door.unroute("**/identify")
    sees(door, "unknown or revoked")
    assert door.evaluate("localStorage.length") == 0


def test_the_enrolment_page_explains_a_missing_link_and_recovers_from_a_failure(stack, engine, device, look):
    phone, held = device(f"{stack.url}/enrol/"), []
    sees(phone, "You need an invitation")
    look(phone, "enrol-empty")
    phone.route("**/v1/offers*", lambda route: held.append(route))
    with phone.expect_request("**/v1/offers*"):
        phone.goto(invitation(stack, engine))
    sees(phone, "Loading")
    look(phone, "enrol-loading")
    held[0].abort()
    sees(phone, "did not answer")
    look(phone, "enrol-error")
    phone.unroute("**/v1/offers*")
    press(phone, "Try again")
    sees(phone, "Register your face")


def test_a_switch_shows_what_the_server_holds_and_agrees_only_to_what_was_shown(stack, device):
    engine = stack.new_engine(notice="First", notice_version="1", consent_days=1)
    person = stack.client.enroll(ADMIRAL)
    phone = device(f"{stack.url}/enrol#token={stack.client.create_token(person.id, [engine]).key}")
    sees(phone, "would last 1 day")
    stack.http.patch(f"/v1/engines/{engine}", json={"notice": "Second", "notice_version": "2"}).raise_for_status()
    press(phone, engine, "switch")
    sees(phone, "The notice has changed")
    sees(phone, "Second")
    stack.http.patch(f"/v1/engines/{engine}", json={"consent_days": 3650}).raise_for_status()
    phone.route("**/consents/*", lambda route: route.fetch() and route.abort())
    expect(press(phone, engine, "switch")).to_be_checked()
    (consent,) = stack.client.person(person.id).consents
    assert (consent.notice_version, (consent.expires_at - consent.granted_at).days < 2) == ("2", True)
    phone.route("**/people/me?*", lambda route: route.abort(), times=1)
    expect(switch := press(phone, engine, "switch")).to_have_text("Unknown")
    switch.click()
    expect(switch).to_have_text("Off")
    assert stack.client.person(person.id).consents == []

    other = stack.client.enroll(ADMIRAL, name="Other")
    phone.goto(f"{stack.url}/enrol#token={stack.client.create_token(other.id).key}")
    press(phone, "Open this link")
    sees(phone, "Hello, Other")


def test_someone_who_leaves_before_the_reply_is_told_that_they_are_registered(stack, engine, device):
    phone = device(invitation(stack, engine), camera=False)
    phone.route("**/v1/people", lambda route: route.fetch() and route.abort())
    upload(phone, ADMIRAL)
    press(phone, "Register with this photo")
    sees(phone, "did not answer")
    phone.reload()
    sees(phone, "probably registered")


def test_a_kiosk_drops_a_late_match_and_keeps_its_key_after_a_bad_link(stack, engine, device):
    stack.client.enroll(ADMIRAL, engines=[engine])
    door, held = device(kiosk(stack, engine), camera=False), []
    door.route("**/identify", lambda route: held.append(route), times=1)
    with door.expect_request("**/identify"):
        upload(door, ADMIRAL)
    upload(door, ASTRONAUT)
    sees(door, "Not recognised")
    door.evaluate("""new MutationObserver(() => (window.seen += document.body.innerText))
        .observe(document, {childList: true, subtree: true})""")
    with door.expect_response("**/identify") as late:
        held[0].continue_()
    assert late.value.json()["outcome"] == "match"
    sees(door, "Ready for a photo")
    assert "Welcome" not in door.evaluate("String(window.seen)")
    door.goto(f"{stack.url}/kiosk#key=vf_cut")
    sees(door, "Set up this kiosk")
    door.reload()
    sees(door, "Ready for a photo")


def test_a_kiosk_fuses_frames_and_searches_a_stranger_five_times_but_the_next_person_at_once(stack, engine, device):
    stack.client.enroll(ADMIRAL, engines=[engine], name="Grace")
    door = device(f"{stack.url}/kiosk")
    door.add_init_script("""const append = FormData.prototype.append;
        FormData.prototype.append = function (...field) {
          append.apply(this, field);
          window.frameCount = this.getAll("image").length;
        };""")
    door.goto("about:blank")
    door.goto(kiosk(stack, engine))
    sees(door, "Wait half a minute")
    for _ in range(2):
        with door.expect_response("**/identify") as refused:
            assert door.evaluate("frameCount") == 3
        assert refused.value.json()["reason"] == "too_many_tries"
    assert len(list(stack.client.audit_log(engine=engine, action="decision"))) == 5
    upload(door, ADMIRAL)
    sees(door, "Welcome, Grace")


def test_after_a_lapse_the_page_says_when_they_will_be_erased_and_lets_them_renew(stack, device, advance):
    engine = stack.new_engine(consent_days=1)
    person = stack.client.enroll(ADMIRAL, engines=[engine]).id
    stack.client.change_engine(engine, consent_days=None)
    advance(days=1)
    assert (eventually(lambda: stack.client.person(person).erases_at) - now()).days == 29
    phone = device(f"{stack.url}/enrol#token={stack.client.create_token(person).key}")
    sees(phone, "you will be erased on")
    expect(press(phone, engine, "switch")).to_be_checked()
    expect(phone.get_by_text("you will be erased on")).to_have_count(0)
    assert (stack.client.person(person).erases_at, stack.client.identify(engine, ADMIRAL).outcome) == (None, "match")
