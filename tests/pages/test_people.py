"""A person's page."""

import json

from playwright.sync_api import expect

from tests.pages.network import delayed, lost
from tests.support.access import Keyboard
from tests.support.pages import MARKUP, invitation, kiosk, own_page, press, sees, send, upload
from tests.support.photos import ADMIRAL, ASTRONAUT, encoded, opened
from tests.support.stack import eventually, on_one_database
from tests.support.tenants import Tenant
from veilface.faces.samples import altered
from veilface.runtime.ids import now

pytestmark = on_one_database

NOTICE = "We use your face only to open the front door.\nYou can switch this off whenever you like."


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

    expect(press(phone, office, "switch")).not_to_be_checked()
    sees(door, "Not recognised")
    look(door, "kiosk-refusal")
    door.close()
    with phone.expect_download() as download:
        press(phone, "Download it as JSON")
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
    press(phone, "Sign out")
    sees(phone, "no longer see this receipt")
    expect(phone.get_by_text("You stay registered")).to_have_count(0)


def test_a_refused_camera_offers_upload_a_poor_photo_is_explained_and_markup_stays_text(stack, device, look):
    engine = stack.new_engine(purpose=MARKUP, notice=MARKUP, liveness="off")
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


def test_without_https_each_page_says_so_and_takes_an_upload(stack, device, look):
    engine = stack.new_engine(liveness="off")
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
    phone = device(own_page(stack, person.id, [engine]))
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
    phone.goto(own_page(stack, other.id))
    press(phone, "Open this link")
    sees(phone, "Hello, Other")


def test_after_a_lapse_the_page_says_when_they_will_be_erased_and_lets_them_renew(stack, device, advance):
    engine = stack.new_engine(consent_days=1)
    person = stack.client.enroll(ADMIRAL, engines=[engine]).id
    stack.client.change_engine(engine, consent_days=None)
    advance(days=1)
    assert (eventually(lambda: stack.client.person(person).erases_at) - now()).days == 29
    phone = device(own_page(stack, person))
    sees(phone, "you will be erased on")
    expect(press(phone, engine, "switch")).to_be_checked()
    expect(phone.get_by_text("you will be erased on")).to_have_count(0)
    assert (stack.client.person(person).erases_at, stack.client.identify(engine, ADMIRAL).outcome) == (None, "match")


def test_a_used_link_lets_in_its_own_face_and_a_browser_keeps_it_until_signed_out(stack, engine, device, look):
    phone = device(link := invitation(stack, engine))
    phone.get_by_label("Your name").fill("Grace")
    with lost(phone, "POST", "people"):
        send(phone, ADMIRAL, "Register with this photo")
        sees(phone, "did not answer")
    phone.reload()
    sees(phone, "Welcome back")

    tablet = device(link)
    send(tablet, ASTRONAUT, "Open my page")
    sees(tablet, "does not look like")
    look(tablet, "enrol-return")
    assert "Grace" not in tablet.content()
    send(tablet, altered(ADMIRAL), "Open my page")
    sees(tablet, "Hello, Grace")
    expect(press(tablet, engine, "switch")).to_be_checked()
    assert [person.name for person in stack.client.people(engine=engine)] == ["Grace"]

    # As Safari does after a week.
    for address in (f"{stack.url}/enrol", link):
        tablet.evaluate("localStorage.clear(), sessionStorage.clear()")
        tablet.goto("about:blank")
        tablet.goto(address)
        sees(tablet, "Hello, Grace")
    assert tablet.evaluate("document.cookie") == ""

    press(tablet, "Sign out")
    sees(tablet, "You stay registered")
    press(tablet.get_by_role("dialog"), "Sign out")
    sees(tablet, "You need an invitation")
    assert (tablet.context.cookies(), tablet.evaluate("localStorage.length")) == ([], 0)

    (person,) = stack.client.people(engine=engine)
    stack.client.revoke_key(next(key.id for key in stack.client.keys(person_id=person.id) if key.label))
    tablet.goto(link)
    sees(tablet, "This link no longer works")


def test_a_second_record_of_a_face_is_held_and_tells_nothing_of_the_first(stack, engine, device, look):
    owner = stack.client.enroll(ADMIRAL, engines=[engine], name="Grace", external_id="staff-1906")
    replies = []

    def note(route):
        replies.append((reply := route.fetch()).body())
        route.fulfill(response=reply)

    # The owner's own photo, as someone else might have it, and then the owner again on another day.
    for photo in (ADMIRAL, altered(ADMIRAL)):
        phone = device(invitation(stack, engine))
        phone.route("**/v1/**", note)
        send(phone, photo, "Register with this photo")
        expect(switch := press(phone, engine, "switch")).to_have_text("Waiting")
        sees(phone, "has to check your registration")
        look(phone, "enrol-held")
        assert stack.client.identify(engine, ADMIRAL).person.id == owner.id
        assert [hold.resembles for hold in stack.client.holds() if hold.engine == engine] == [owner.id]
        with phone.expect_download():
            press(phone, "Download my data")
        switch.click()
        expect(switch).to_have_text("Off")
        phone.unroute_all(behavior="wait")
        phone.close()
    assert [told for told in (owner.id, "Grace", "staff-1906") if told.encode() in b"".join(replies)] == []
    stack.client.erase(owner.id)
    assert stack.client.identify(engine, ADMIRAL).outcome == "no_match"


def test_photos_are_one_persons_and_told_apart_and_what_was_sent_cannot_be_cancelled(stack, engine, device, look):
    person = stack.client.enroll(ADMIRAL, engines=[engine]).id
    phone = device(own_page(stack, person, [engine]))
    expect(press(phone, engine, "switch")).to_have_text("Off")
    dialog = phone.get_by_role("dialog")

    def cannot_be_cancelled():
        press(dialog, "Cancel")
        sees(dialog, "can no longer be cancelled")
        for _ in range(3):
            phone.keyboard.press("Escape")
            expect(dialog).to_be_visible()

    # Nothing has been sent while the browser asks for the camera.
    phone.evaluate("() => { navigator.mediaDevices.getUserMedia = () => new Promise(() => {}) }")
    press(phone, "Add a photo")
    press(dialog, "Use the camera")
    press(dialog, "Cancel")
    expect(dialog).to_have_count(0)

    press(phone, "Add a photo")
    send(phone, ASTRONAUT, "Add this photo")
    sees(dialog, "does not look like")
    with delayed(phone, "POST", "people/me/photos"):
        send(phone, altered(ADMIRAL), "Add this photo")
        cannot_be_cancelled()
        look(phone, "enrol-sending")
    expect(dialog).to_have_count(0)
    expect(thumbnails := phone.locator("li img")).to_have_count(2)
    look(phone, "enrol-photos")
    sizes = thumbnails.evaluate_all(
        "all => Promise.all(all.map(i => i.decode().then(() => [i.naturalWidth, i.naturalHeight])))"
    )
    kept = stack.client.person(person).photos
    assert sizes == [list(opened(stack.client.photo(person, photo.id)).size) for photo in kept]
    assert sizes[0] != sizes[1]

    press(phone, "Erase me")
    held = []
    phone.route("**/v1/people/me", lambda route: held.append(route), times=1)
    press(dialog, "Erase everything")
    cannot_be_cancelled()
    held[0].fetch()
    held[0].abort()
    sees(dialog, "did not answer")
    press(dialog, "Erase everything")
    sees(phone, "You have been erased")


def test_a_page_follows_a_second_device_says_when_it_cannot_and_lists_visits(stack, engine, device, look, advance):
    person = stack.client.enroll(ADMIRAL, engines=[engine]).id
    for pause in (0, 4, 4, 120, 4):
        advance(seconds=pause)
        stack.client.identify(engine, ADMIRAL)
    phone, tablet = (device(own_page(stack, person, [engine]), clock=True) for _ in range(2))
    visits = phone.locator("section", has_text="Where you were recognised").get_by_role("listitem")
    expect(visits).to_have_count(2)
    expect(switch := phone.get_by_role("switch")).to_be_checked()
    switch.focus()
    expect(press(tablet, engine, "switch")).not_to_be_checked()
    phone.clock.fast_forward(3000)
    expect(switch).to_have_text("Off")
    expect(switch).to_be_focused()

    with delayed(phone, "GET", "people/me?*"):
        with phone.expect_request("**/people/me?*"):
            phone.clock.fast_forward(3000)
        phone.clock.fast_forward(5000)
        sees(phone, "may be out of date")
        expect(switch).to_have_text("Unknown")
        look(phone, "enrol-stale")
    expect(switch).to_have_text("Off")
    expect(phone.get_by_text("may be out of date")).to_have_count(0)

    press(tablet, "Erase me")
    press(tablet, "Erase everything")
    sees(tablet, "You have been erased")
    phone.clock.fast_forward(3000)
    sees(phone, "You have been erased")


def test_a_name_corrected_after_a_failed_send_is_used_or_they_are_told_that_it_was_not(stack, engine, device, look):
    def try_as(name):
        phone.get_by_label("Your name").fill(name)
        press(phone, "Register with this photo")

    before = len(list(stack.client.people()))
    phone = device(invitation(stack, engine))
    upload(phone, ADMIRAL)
    phone.route("**/v1/people", lambda route: route.abort(), times=1)
    try_as("Garce")
    sees(phone, "did not answer")
    try_as("Grace")
    sees(phone, "Hello, Grace")
    expect(phone.get_by_role("alert")).to_have_count(0)

    phone.goto(invitation(stack, engine))
    sees(phone, "signed in with another link")
    upload(phone, ASTRONAUT)
    phone.route("**/v1/people", lambda route: route.abort(), times=1)
    try_as("Ellen")
    sees(phone, "did not answer")
    with lost(phone, "POST", "people"), phone.expect_event("requestfailed"):
        try_as("Eilen")
    sees(phone, "did not answer")
    try_as("Eileen")
    sees(phone, "Hello, Eileen")
    sees(phone, "its photo was kept")
    look(phone, "enrol-earlier-try")
    assert len(list(stack.client.people())) == before + 2


def test_a_refused_photo_and_then_an_expired_link_is_not_called_a_registration(stack, engine, device, look, advance):
    phone = device(f"{stack.url}/enrol#invitation={stack.client.invite([engine], days=0.001).key}")
    send(phone, encoded(opened(ADMIRAL).crop((0, 0, 99, 99))), "Register with this photo")
    sees(phone, "could not find a face")
    advance(days=0.001)
    send(phone, ADMIRAL, "Register with this photo")
    sees(phone, "has expired or was withdrawn")
    sees(phone, "ask for a new invitation")
    expect(phone.get_by_text("probably registered")).to_have_count(0)
    look(phone, "enrol-expired")


def test_a_tenants_link_shows_access_corrects_a_name_and_exports_and_a_desks_has_no_photos(stack, device, look):
    gym, faults = Tenant(stack), []
    person = gym.enrol()
    gym.desk.set_access(person.id, gym.engine, until="2020-01-02T12:00:00Z")
    keys = Keyboard(phone := device(f"{stack.url}/enrol#token={gym.manager.create_token(person.id).key}"), faults)
    sees(phone, "Your access here ended on Jan 2, 2020")
    expect(phone.get_by_alt_text("Your photo")).to_be_visible()
    keys.inspect("Ask the front desk")
    look(phone, "enrol-access")
    keys.press("Correct my name")
    phone.get_by_label("Your name").fill(MARKUP)
    keys.inspect("Correct my name")
    keys.press("Save")
    sees(phone, f"Hello, {MARKUP}")
    with phone.expect_download() as saved:
        keys.press("Download my data")
    assert saved.value.suggested_filename == "veilface-export.html"
    assert "&lt;img src=x" in saved.value.path().read_text()

    gym.desk.set_access(person.id, gym.engine, until=None, suspended=True)
    phone.goto(f"{stack.url}/enrol#token={gym.desk.create_token(person.id).key}")
    press(phone, "Open this link")
    for text in ("Your access here is on hold", "Hidden with this link"):
        sees(phone, text)
    press(phone, "Add a photo")
    send(phone, altered(ADMIRAL), "Add this photo")
    sees(phone.get_by_role("dialog"), "This link is from a front desk")
    press(phone, "Cancel")
    expect(phone.get_by_role("button", name="Add a photo")).to_have_count(0)
    press(phone, "Download my data")
    expect(phone.get_by_role("alert").last).to_contain_text("Ask a manager")
    assert (phone.locator("main img").count(), len(gym.manager.person(person.id).photos), faults) == (0, 1, [])
