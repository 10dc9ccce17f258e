"""A camera at default settings, and what is put in front of it."""

import time

import pytest
from PIL import Image

from tests.camera.test_link import connect, listening
from tests.support.heads import answer, client_of, failures, folded_views, rigged, searches, views
from tests.support.photos import ADMIRAL, encoded, opened
from tests.support.rooms import captures, emptied
from tests.support.stack import eventually, on_one_database
from veilface.client import ApiError
from veilface_edge.cameras import receiver

pytestmark = on_one_database

PICTURE = opened(ADMIRAL).resize((640, 600))


def examined():
    return receiver._frames.labels("examined")._value.get()


def show(link, *pictures):
    """Each in turn, once the one before has been taken up."""
    for picture in pictures:
        before = examined()
        link.send(encoded(picture, quality=90), time.monotonic())
        eventually(lambda before=before: examined() > before)


def test_a_picture_that_replaces_the_scene_opens_nothing_and_a_person_who_walks_in_does(stack, engine):
    office = captures("0001_00_00_02")
    stack.client.enroll(ADMIRAL, engines=[engine])
    stack.client.enroll(encoded(office[0]), engines=[engine], name="Visitor")
    assert stack.client.identify(engine, encoded(PICTURE, quality=90)).outcome == "match", "the passive check misses it"
    camera = stack.client.add_camera(engine)
    with listening(stack.http, engine) as following:
        with connect(stack, camera) as link:
            show(link, *[emptied(office[0])] * 2)
        # To cut a camera off does not make it trust what it sees next.
        with connect(stack, camera) as link:
            show(link, *[PICTURE] * 4)
        refused = following()
        assert (refused["outcome"], refused["liveness"], refused["person"]) == ("not_live", "failed", None)
        with connect(stack, camera) as link:
            show(link, *office[5:9])
            assert following()["person"]["name"] == "Visitor"
    checks = {entry.detail.get("check") for entry in stack.client.audit_log(action="decision", actor=camera.id)}
    assert checks == {"scene", None}


def test_a_kiosks_replaced_scene_is_audited_before_a_challenge_is_asked_for(stack, engine):
    kiosk, counted = client_of(stack, [engine]), failures("scene")
    with pytest.raises(ApiError, match="No face"):
        kiosk.identify(engine, encoded(emptied(captures("0001_00_00_02")[0])), fixed_camera=True)
    with searches() as search, pytest.raises(ApiError) as refused:
        kiosk.identify(engine, encoded(PICTURE), fixed_camera=True)
    (entry,) = stack.client.audit_log(engine=engine, action="decision")
    assert (refused.value.reason, search.called) == ("challenge_required", False)
    assert (entry.detail["outcome"], entry.detail["check"], failures("scene")) == ("not_live", "scene", counted + 1)


def test_at_a_kiosk_a_folded_picture_does_not_pass_for_a_head_that_turns(stack, engine):
    kiosk, head = client_of(stack, [engine]), views("03-1")
    with pytest.raises(ApiError, match="No face"):
        kiosk.identify(engine, encoded(emptied(captures("0001_00_00_02")[0])), fixed_camera=True)

    def liveness(seen, **how):
        return kiosk.identify(engine, answer(rigged(kiosk, engine), seen), **how).liveness

    assert liveness(folded_views(head["front"])) == "passed", "it has parallax"
    assert liveness(folded_views(head["front"]), fixed_camera=True) == "failed"
    assert liveness(head, fixed_camera=True) == "passed"


def test_a_crowd_that_hides_the_whole_scene_is_let_through(stack, engine):
    room = emptied(captures("0001_00_00_02")[0])
    people = [captures(series)[0] for series in ("0013_01_07_03", "0015_01_05_03", "0007_01_05_03")]
    one = people[0]

    def crowd(step):
        picture = Image.new("RGB", (1700, 480))
        for place, person in enumerate(people):
            picture.paste(person.crop((80, 0, 560, 480)), (610 + (place - 1) * (380 + 46 * step), 0))
        return picture

    stack.client.enroll(encoded(one), engines=[engine], name="Visitor")
    camera = stack.client.add_camera(engine)

    def outcomes():
        return {entry.detail["outcome"] for entry in stack.client.audit_log(action="decision", actor=camera.id)}

    with connect(stack, camera) as link:
        show(link, room, *[crowd(0)] * 4)
        assert eventually(outcomes) == {"not_live"}
        eventually(lambda: show(link, crowd(0), crowd(5)) or "match" in outcomes())
