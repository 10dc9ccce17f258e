"""From frames to a decision, for REST and cameras alike: look, judge, fuse, count the try, encrypt, and ask auth."""

import time
from collections.abc import Collection, Sequence
from dataclasses import replace

from pydantic import Field

from veilface import api
from veilface.errors import Problem
from veilface.faces import fusion
from veilface.he.packing import Vectors
from veilface.runtime.ids import now
from veilface_edge.call import Call, document
from veilface_edge.intake.embeddings import Embedding
from veilface_edge.intake.submission import Submission
from veilface_edge.tries import Viewpoint
from veilface_edge.vectors import Look
from veilface_edge.workflows import liveness
from veilface_rpc.v1 import auth_pb2 as pb


class Attempt(api.Request):
    limit_tries: bool = Field(False, description="For a kiosk: a face that keeps failing has to wait for its next try.")
    fixed_camera: bool = Field(
        False, description="For a kiosk that also sends empty frames: if its scene is replaced, a challenge is needed."
    )


class Claim(Attempt, api.Claim):
    pass


def attempt(call: Call, sent: Submission, asked: Attempt) -> api.Decision:
    """For a request, which brings its frames all at once. A camera gathers its looks over a visit."""
    if isinstance(sent.face, Embedding):
        if asked.limit_tries:  # A key that may send no embeddings must not reach the remembered faces with one.
            call.authorise_again()
        looks = [Look(sent.face.for_engine(call.engine))]
    elif asked.fixed_camera and liveness.is_wanted(call) and not sent.challenge:
        looks = _look_from_a_fixed_place(call, [sent.face, *sent.further_frames])
    else:
        frames, judge = [sent.face, *sent.further_frames], liveness.is_wanted(call, sent)
        looks = call.parts.vectoriser.look_at_attempt(frames, call.engine, call.stopwatch, judge=judge)
    evidence = liveness.with_answer(call, looks, sent, call.engine, fixed_camera=asked.fixed_camera)
    claim = asked if isinstance(asked, Claim) else None
    # With a replaced scene there is no search, only the demand for a challenge.
    return decide(call, looks, evidence, claim, limit_tries=asked.limit_tries and not evidence.scene_replaced)


def _look_from_a_fixed_place(call: Call, frames: Sequence[bytes]) -> list[Look]:
    looks, refusals = [], []
    for frame in frames:
        try:
            seen = call.parts.vectoriser.look_at_attempt([frame], call.engine, call.stopwatch, judge=True)
        except Problem as problem:
            if problem.status != 422:
                raise
            refusals.append(problem.with_traceback(None))
            liveness.note_empty(call, frame, problem)
        else:
            looks += liveness.in_their_scene(call, frame, seen)
    if not looks:
        raise refusals[0]
    return looks


def decide(
    call: Call,
    looks: Sequence[Look],
    evidence: pb.Evidence,
    claim: Claim | None = None,
    *,
    limit_tries: bool,
    admitted: Collection[str] = (),
) -> api.Decision:
    """1:1 with a `claim`, or else 1:N. The decision has the first look's box."""
    vector = fusion.fuse([look.vector for look in looks], call.engine.same_face)

    def search() -> api.Decision:
        request = pb.DecideRequest(
            caller=call.caller, engine_id=call.engine.id, door_id=call.grant.door_id, evidence=evidence
        )
        request.made_at = now().timestamp() - _age(call, looks[0])
        request.admitted.extend(admitted)
        if claim:
            request.person_id = claim.person_id or ""
            request.claim.CopyFrom(document(claim, set(api.Claim.model_fields) - {"person_id"}))
        request.probe.CopyFrom(encrypt(call, call.engine, vector))
        reply = call.ask(call.auth.Decide, request, "search")
        for stage in reply.stages:
            call.stopwatch.add(f"search_{stage.name}", stage.seconds)
        return api.Decision.model_validate_json(reply.decision.json).model_copy(update={"face": looks[0].face})

    if not limit_tries:
        return search()
    place = viewpoint(call)
    if evidence.scene_replaced:  # Counted apart, so that a picture of someone does not make them wait.
        place = replace(place, name=(place.name, "replaced"))
    # Whoever was asked to turn their head has had their wait.
    return call.parts.tries.search(place, vector, search, may_wait=not evidence.challenge_id)


def _age(call: Call, look: Look) -> float:
    """A camera's look may have waited out another face's search, or an outage."""
    if look.seen_at is not None:
        return time.monotonic() - look.seen_at
    return call.stopwatch.elapsed() - call.stopwatch.seconds.get("upload", 0)


def encrypt(call: Call, engine: pb.Engine, vector: Vectors) -> pb.Probe:
    with call.stopwatch.stage("encrypt"):
        probe = pb.Probe(ciphertext=call.parts.encrypt(engine.key_id, vector))
        if engine.previous_key_id:
            probe.under_previous_key = call.parts.encrypt(engine.previous_key_id, vector)
    return probe


def viewpoint(call: Call) -> Viewpoint:
    engine = call.engine
    return Viewpoint((call.caller.api_key, engine.id, engine.model, engine.dimension), engine.same_face)
