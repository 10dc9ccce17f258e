"""What edge can tell of whether a person is really there. Auth, which drew the challenge, gives the verdict."""

import time
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from veilface import api
from veilface.errors import Problem
from veilface.faces import liveness
from veilface.faces.scene import Glimpse
from veilface_edge.call import Call
from veilface_edge.intake.submission import STEP_FIELDS, Submission
from veilface_edge.vectors import Look
from veilface_rpc.v1 import auth_pb2 as pb


def is_wanted(call: Call, sent: Submission | None = None) -> bool:
    """A challenge that is answered is judged, even where none was needed."""
    return call.grant.liveness.mode != "off" or bool(sent and sent.challenge)


def evidence(call: Call, looks: Sequence[Look]) -> pb.Evidence:
    """Every frame must pass, or a picture could ride along with a live face."""
    if any(look.live is None for look in looks):
        return pb.Evidence()
    return pb.Evidence(
        looks_live=all(_is_live(call, look) for look in looks),
        scene_replaced=any(look.scene_replaced for look in looks),
    )


def with_answer(call: Call, looks: Sequence[Look], sent: Submission, engine: pb.Engine) -> pb.Evidence:
    """`looks` are of the face from the front, under this engine's model."""
    found = evidence(call, looks)
    if sent.challenge:
        found.challenge_id = sent.challenge
        steps = zip(STEP_FIELDS, sent.steps, strict=True)
        found.turns.extend(_turn(call, looks[0], step, frames, engine) or "" for step, frames in steps)
    return found


def of_enrolment(call: Call, sent: Submission) -> pb.Evidence:
    """For someone who comes by themselves, with an invitation."""
    if not (isinstance(sent.face, bytes) and is_wanted(call, sent)):
        return pb.Evidence()
    vectoriser = call.parts.vectoriser
    looks = vectoriser.look_at_attempt([sent.face], engine := vectoriser.default_engine(), call.stopwatch, judge=True)
    return with_answer(call, looks, sent, engine)


def in_their_scene(call: Call, frame: bytes, looks: Sequence[Look], moment: float | None = None) -> list[Look]:
    """For a kiosk or a camera: the faces of a frame, marked if the frame does not show its usual surroundings."""
    with call.stopwatch.stage("liveness"):
        glimpse = Glimpse.of(frame, [look.box for look in looks])
        surroundings = call.parts.surroundings(call.grant.key_id, call.engine.id)
        is_usual = surroundings.are_in(glimpse, time.monotonic() if moment is None else moment)
    return [replace(look, scene_replaced=not is_usual) for look in looks]


def note_empty(call: Call, frame: bytes, refusal: Problem, moment: float | None = None) -> None:
    """Scenes are learnt from these. A face that is too close or on its side must not pass for scenery."""
    if refusal.code in ("no_face", "face_too_small"):
        in_their_scene(call, frame, [], moment)


def _turn(call: Call, front: Look, step: str, frames: Sequence[bytes], engine: pb.Engine) -> api.Step | None:
    """A head that shakes both ways has made no turn, so that one recording fits only one challenge."""
    try:
        looks = call.parts.vectoriser.look_at_attempt(frames, engine, call.stopwatch, judge=True, any_distance=True)
    except Problem as problem:
        if problem.status != 422:
            raise Problem(problem.code, f"In `{step}`: {problem.detail}", problem.reason) from None
        return None
    if any(np.linalg.norm(look.vector - front.vector) > call.grant.liveness.same_head for look in looks):
        return None
    turns = [(liveness.turn(front.landmarks, look.landmarks), _is_live(call, look)) for look in looks]
    if len({turn for turn, _ in turns if turn}) > 1:
        return None
    # A moving head is often blurred, so it is enough that one of the turned frames looks live.
    return next((turn for turn, is_live in turns if turn and is_live), None)


def _is_live(call: Call, look: Look) -> bool:
    return look.live is not None and look.live >= call.grant.liveness.threshold
