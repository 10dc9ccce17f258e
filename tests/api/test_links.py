import time

import jwt
import pytest

from tests.support.calls import refusal
from tests.support.photos import ADMIRAL
from tests.support.stack import eventually
from tests.support.vendor import Linked
from veilface.faces.samples import altered
from veilface.sealing.envelope import CannotOpen
from veilface.sealing.vendors import VendorKey


def test_a_vendor_collects_photos_reports_decisions_and_is_told_of_every_change(stack):
    with Linked(stack).serving() as linked:
        person = stack.client.enroll(ADMIRAL, engines=[linked.engine])
        alias = person.consents[0].pseudonym
        eventually(linked.is_up_to_date)
        assert linked.vendor.photos == {alias: [stack.client.photo(person.id, person.photos[0].id)]}
        photo = linked.client.person(alias).photos[0].id
        with pytest.raises(CannotOpen):
            VendorKey.generate().open(
                linked.client.collect_photo(linked.engine, alias, photo), linked.engine, alias, photo
            )
        decision = {
            "id": "d1",
            "at": "2026-01-01T09:00:00Z",
            "outcome": "match",
            "person_id": alias,
            "device": "gate-2",
        }
        assert [linked.client.post_log(linked.engine, [decision]).recorded for _ in range(2)] == [1, 0]
        linked.vendor.report(None, "gate-2")
        assert [e.detail["device"] for e in stack.client.history(person.id) if e.action == "decision"] == ["gate-2"]
        stack.client.remove_photo(person.id, stack.client.add_photo(person.id, altered(ADMIRAL)).id)
        stack.client.withdraw(person.id, linked.engine)
        assert refusal(stack.http.get(f"/v1/engines/{linked.engine}/people/{alias}/photos/{photo}"))[0] == 404
        stack.client.opt_in(person.id, linked.engine)
        stack.client.erase(person.id)
        eventually(linked.is_up_to_date)
        events = list(enumerate(["opted_in", "photos_changed", "photos_changed", "withdrawn", "opted_in", "erased"], 1))
        assert (linked.accepted, linked.vendor.photos) == (events, {})
        linked.client.replay(linked.engine, 5)
        eventually(linked.is_up_to_date)
        assert (linked.accepted[6:], linked.vendor.photos) == (events[4:], {})


@pytest.mark.slow("postgresql")
def test_a_vendor_that_is_down_failing_redirecting_or_slow_loses_nothing_and_holds_up_no_other(stack):
    linked, faults = Linked(stack), [lambda: 500, lambda: 307, lambda: time.sleep(3.5) or 500]

    def tried(count):
        stack.client.change_link(linked.engine)  # So as not to wait out the back-off.
        return len(list(stack.client.deliveries(linked.engine))) >= count

    with Linked(stack).serving() as healthy:
        person = stack.client.enroll(ADMIRAL, engines=[linked.engine, healthy.engine])
        receipt = stack.client.erase(person.id)
        eventually(lambda: tried(1) and healthy.is_up_to_date())
    assert stack.client.erasure(receipt.id).unconfirmed_engines == [linked.engine]
    linked.fault = lambda event: faults.pop(0)() if faults else None
    with linked.serving():
        eventually(lambda: tried(1) and linked.is_up_to_date())
    assert linked.accepted == [(1, "opted_in"), (2, "erased")]
    log = [(d.sequence, d.status, d.error) for d in stack.client.deliveries(linked.engine)]
    assert log[0] == (1, None, "No answer: ConnectError.")
    assert log[-5:] == [
        (1, 500, "It answered 500."),
        (1, 307, "Redirects are not followed."),
        (1, None, "No answer within 3 s."),
        (1, 204, None),
        (2, 204, None),
    ]
    receipt = stack.client.wait_until_purged(receipt.id)
    key = jwt.PyJWKSet(stack.client.signing_keys().keys)[jwt.get_unverified_header(receipt.signature)["kid"]]
    assert jwt.decode(receipt.signature, key) == receipt.model_dump(mode="json", exclude={"signature"})
    assert receipt.unconfirmed_engines == []


def test_a_new_secret_signs_from_then_on(stack):
    with Linked(stack).serving() as linked:
        assert stack.client.engine(linked.engine).link.secret is None
        assert stack.client.change_link(linked.engine, new_secret=True).secret not in (None, linked.secret)
        stack.client.enroll(ADMIRAL, engines=[linked.engine])
        assert eventually(lambda: list(stack.client.deliveries(linked.engine)))[0].status == 401


def test_what_a_linked_engine_cannot_do_says_why(stack):
    linked = Linked(stack)
    good = {"url": f"http://127.0.0.1:{linked.port}", "public_key": linked.key.public}
    for change in (
        {"url": f"http://127.0.0.2:{linked.port}"},
        {"url": "ftp://127.0.0.1"},
        {"url": ""},
        {"public_key": "AAAA"},
    ):
        assert refusal(stack.http.post("/v1/engines", json={"id": "never", "link": good | change}))[0] == 400
        assert refusal(stack.http.patch(f"/v1/engines/{linked.engine}/link", json=change))[0] == 400
    for path, query in (
        (f"/v1/engines/{linked.engine}/identify", {}),
        (f"/v1/engines/{linked.engine}/import", {}),
        ("/v1/people", {"engines": linked.engine, "keep_photo": "false"}),
    ):
        assert "linked" in stack.http.post(path, content=ADMIRAL, params=query).json()["detail"]
