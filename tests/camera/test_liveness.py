"""What an engine's liveness means for its cameras."""

import time

import pytest

from tests.camera.test_link import connect, listening
from tests.support.calls import refused
from tests.support.heads import captures, needs_heads
from tests.support.stack import eventually, on_one_database
from veilface.camera.records import Refused

pytestmark = [needs_heads, on_one_database]


def decisions(stack, engine):
    return [entry.detail for entry in stack.client.audit_log(engine=engine, action="decision")]


def show(link, frame):
    link.wait_for_room()
    link.send(frame, time.monotonic())


@pytest.mark.parametrize(("kind", "outcome"), [("live", "match"), ("print", "not_live")])
def test_a_camera_tells_a_person_from_their_print(stack, engine, kind, outcome):
    stack.client.enroll(captures("live", "0003")[0], engines=[engine])
    with listening(stack.http, engine) as following:
        with connect(stack, stack.client.add_camera(engine)) as link:
            eventually(lambda: show(link, captures(kind, "0003")[1]) or decisions(stack, engine))
        decision = following()
    assert (decision["outcome"], bool(decision["person"])) == (outcome, kind == "live")
    assert {detail.get("check") for detail in decisions(stack, engine)} == {None if kind == "live" else "passive"}


def test_a_connected_camera_follows_its_engines_mode(stack):
    engine, printed = stack.new_engine(liveness="off"), captures("print", "0003")[1]
    camera = stack.client.add_camera(engine)

    def comes_to(outcome):
        return show(link, printed) or outcome in [detail["outcome"] for detail in decisions(stack, engine)]

    with connect(stack, camera) as link:
        eventually(lambda: comes_to("no_match"))
        stack.client.change_engine(engine, liveness="passive")
        eventually(lambda: comes_to("not_live"))
        stack.client.change_engine(engine, liveness="challenge")
        with pytest.raises(Refused, match="demands a challenge"):
            eventually(lambda: show(link, printed))
    with pytest.raises(Refused, match="demands a challenge"):
        connect(stack, camera)
    assert refused(stack.client.add_camera, engine)[0] == "forbidden"
