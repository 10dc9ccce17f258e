"""What edge can tell of whether a person is really there. Auth, which drew the challenge, gives the verdict."""

import time
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from veilface import api
from veilface.errors import Problem
from veilface.faces import liveness
from veilface.faces.scene import Glimpse, Surroundings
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


def with_answer(
    call: Call, looks: Sequence[Look], sent: Submission, engine: pb.Engine, *, fixed_camera: bool = False
) -> pb.Evidence:
    """`looks` are of the face from the front, under this engine's model."""
    found = evidence(call, looks)
    if sent.challenge and isinstance(sent.face, bytes):
        behind = Glimpse.of(sent.face, [look.box for look in looks]) if fixed_camera else None
        for step, frames in zip(STEP_FIELDS, sent.steps, strict=True):
            seen = [(frame, look) for frame in frames for look in _in_step(call, step, frame, engine)]
            found.turns.append(_turn(call, looks[0], seen, behind) or "")
        found.challenge_id = sent.challenge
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
        is_usual = _surroundings(call).are_in(glimpse, time.monotonic() if moment is None else moment)
    return [replace(look, scene_replaced=not is_usual) for look in looks]


def note_empty(call: Call, frame: bytes, refusal: Problem, moment: float | None = None) -> None:
    """Scenes are learnt from these. A face that is too close or on its side must not pass for scenery."""
    if refusal.code in ("no_face", "face_too_small"):
        in_their_scene(call, frame, [], moment)


def _in_step(call: Call, step: str, frame: bytes, engine: pb.Engine) -> list[Look]:
    try:
        return call.parts.vectoriser.look_at_attempt([frame], engine, call.stopwatch, judge=True, any_distance=True)
    except Problem as problem:
        if problem.status != 422:
            raise Problem(problem.code, f"In `{step}`: {problem.detail}", problem.reason) from None
        return []


def _turn(call: Call, front: Look, seen: Sequence[tuple[bytes, Look]], behind: Glimpse | None) -> api.Step | None:
    """A head that shakes both ways has made no turn, so that one recording fits only one challenge."""
    if any(np.linalg.norm(look.vector - front.vector) > call.grant.liveness.same_head for _, look in seen):
        return None
    turns = [liveness.turn(front.landmarks, look.landmarks) for _, look in seen]
    if len(set(turns) - {None}) > 1:
        return None
    # A moving head is often blurred, so it is enough that one of the turned frames holds up.
    for turn, (frame, look) in zip(turns, seen, strict=True):
        is_shown = turn and _is_live(call, look)
        if is_shown and (behind is None or _surroundings(call).stand_still(behind, Glimpse.of(frame, [look.box]))):
            return turn
    return None


def _surroundings(call: Call) -> Surroundings:
    return call.parts.surroundings(call.grant.key_id, call.engine.id)


def _is_live(call: Call, look: Look) -> bool:
    return look.live is not None and look.live >= call.grant.liveness.threshold
