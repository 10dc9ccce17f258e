"""A camera at default settings, and what is put in front of it."""

import time

from PIL import Image

from tests.camera.test_link import connect, listening
from tests.support.photos import ADMIRAL, encoded, opened
from tests.support.rooms import captures, emptied
from tests.support.stack import eventually, on_one_database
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


def test_a_crowd_that_hides_the_whole_scene_is_let_through(stack, engine):
    room = emptied(captures("0001_00_00_02")[0])
    one, other = captures("0013_01_07_03")[0], captures("0015_01_05_03")[0]

    def crowd(step):
        picture = Image.new("RGB", (1100, 480))
        picture.paste(other, (480 + 40 * step, 0))
        picture.paste(one)
        return picture

    stack.client.enroll(encoded(one), engines=[engine], name="Visitor")
    camera = stack.client.add_camera(engine)

    def outcomes():
        return {entry.detail["outcome"] for entry in stack.client.audit_log(action="decision", actor=camera.id)}

    with connect(stack, camera) as link:
        show(link, room, *[crowd(0)] * 4)
        assert eventually(outcomes) == {"not_live"}
        eventually(lambda: show(link, crowd(0), crowd(5)) or "match" in outcomes())
