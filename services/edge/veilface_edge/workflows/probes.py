"""From frames to a decision, for REST and cameras alike: look, fuse, count the try, encrypt, and ask auth."""

from collections.abc import Sequence

from pydantic import Field

from veilface import api
from veilface.faces import fusion
from veilface.he.packing import Vectors
from veilface_edge.call import Call
from veilface_edge.intake.embeddings import Embedding
from veilface_edge.intake.submission import Submission
from veilface_edge.tries import Viewpoint
from veilface_edge.vectors import Look
from veilface_rpc.v1 import auth_pb2 as pb


class Attempt(api.Request):
    limit_tries: bool = Field(False, description="For a kiosk: a face that keeps failing has to wait for its next try.")


class Claim(Attempt):
    person_id: str = Field(min_length=1, max_length=64)


def attempt(call: Call, sent: Submission, asked: Attempt) -> api.Decision:
    """For a request, which brings its frames all at once. A camera gathers its looks over a visit."""
    if isinstance(sent.face, Embedding):
        if asked.limit_tries:  # A key that may send no embeddings must not reach the remembered faces with one.
            call.authorise_again()
        looks = [Look(sent.face.for_engine(call.engine))]
    else:
        looks = call.parts.vectoriser.look_at_attempt([sent.face, *sent.further_frames], call.engine, call.stopwatch)
    return decide(call, looks, asked.person_id if isinstance(asked, Claim) else None, limit_tries=asked.limit_tries)


def decide(call: Call, looks: Sequence[Look], person_id: str | None = None, *, limit_tries: bool) -> api.Decision:
    """1:1 with a `person_id`, or else 1:N. The decision has the first look's box."""
    vector = fusion.fuse([look.vector for look in looks], call.engine.same_face)

    def search() -> api.Decision:
        probe = encrypt(call, call.engine, vector)
        request = pb.DecideRequest(caller=call.caller, engine_id=call.engine.id, probe=probe, person_id=person_id)
        reply = call.ask(call.auth.Decide, request, "search")
        for stage in reply.stages:
            call.stopwatch.add(f"search_{stage.name}", stage.seconds)
        return api.Decision.model_validate_json(reply.decision.json).model_copy(update={"face": looks[0].face})

    return call.parts.tries.search(viewpoint(call), vector, search) if limit_tries else search()


def encrypt(call: Call, engine: pb.Engine, vector: Vectors) -> pb.Probe:
    with call.stopwatch.stage("encrypt"):
        probe = pb.Probe(ciphertext=call.parts.encryptor(engine.key_id).vector(vector).to_bytes())
        if engine.previous_key_id:
            probe.under_previous_key = call.parts.encryptor(engine.previous_key_id).vector(vector).to_bytes()
    return probe


def viewpoint(call: Call) -> Viewpoint:
    engine = call.engine
    return Viewpoint((call.caller.api_key, engine.id, engine.model, engine.dimension), engine.same_face)
