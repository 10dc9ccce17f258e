"""What edge does with photos that were kept: give them out, judge them, and embed them for another engine or model."""

import base64
import math
from typing import Literal

import numpy as np

from veilface import api
from veilface.errors import Problem
from veilface.faces import likeness, quality
from veilface.he.packing import Vectors, smallest_shape
from veilface.sealing import vendors
from veilface_edge.call import Call, document
from veilface_edge.export.held import Held
from veilface_edge.intake.submission import Submission
from veilface_edge.parts import BULK_SECONDS
from veilface_edge.vectors import Check
from veilface_edge.workflows import liveness, probes
from veilface_rpc.v1 import auth_pb2 as pb

Purpose = Literal["read", "collect", "compare", "export", "opt_in", "move", "scan", "merge", "review", "sign_in"]

_DAMAGED = "damaged_photo"


def read(call: Call, person_id: str, photo_id: str, purpose: Purpose, engine_id: str = "") -> bytes:
    """For `collect`, the photo is sealed to the vendor's key."""
    request = pb.ReadPhotoRequest(
        caller=call.caller, person_id=person_id, photo_id=photo_id, purpose=purpose, engine_id=engine_id
    )
    photo = opened(call, reply := call.ask(call.auth.ReadPhoto, request, "read"))
    return vendors.seal(reply.vendor_key, photo, reply.vendor_context) if purpose == "collect" else photo


def opened(call: Call, kept: pb.ReadPhotoResponse) -> bytes:
    try:
        with call.stopwatch.stage("open"):
            return call.parts.sealer.open(kept.sealed_photo, kept.context).data
    except Problem as problem:
        if problem.code != "invalid_image":
            raise
        raise Problem("unavailable", f"The stored photo is not usable. {problem.detail}", _DAMAGED) from None


def export(call: Call, person_id: str, timezone: str = "") -> Held:
    request = pb.ExportRequest(caller=call.caller, person_id=person_id, timezone=timezone)

    def whole(sent: pb.ExportRequest, timeout: float) -> list[str]:
        return [piece.json for piece in call.auth.Export(sent, timeout=timeout)]

    *history, rest = call.ask(whole, request, "read", BULK_SECONDS)
    held = api.Export.model_validate_json(rest)
    for photo in held.person.photos:
        try:
            if photo.stored:
                held.photos[photo.id] = base64.b64encode(read(call, held.person.id, photo.id, "export")).decode()
        except Problem as problem:
            if problem.code != "not_found":  # A tenant that they have left has their history, but not their photos.
                raise
    return Held(held, history)


def explain(call: Call, person_id: str, engine_id: str, door_id: str) -> api.Admission:
    request = pb.ExplainRequest(caller=call.caller, person_id=person_id, engine_id=engine_id, door_id=door_id)
    reply = call.ask(call.auth.Explain, request, "read")
    admission = api.Admission.model_validate_json(reply.admission.json)
    faults = []
    for photo_id in reply.photo_ids:
        if (judged := review(call, person_id, photo_id)).usable:  # They are matched by their nearest photo.
            return admission
        faults.append(judged.detail)
    if faults:
        detail = f"No kept photo of theirs would be enrolled today, so they may often go unrecognised. {faults[-1]}"
        advice = "They or a manager should add a sharp, well-lit photo from the front."
        admission.warnings.append(api.Obstacle(reason="poor_photo", detail=detail, advice=advice))
    return admission


def opt_in(call: Call, person_id: str, engine_id: str, terms: api.Terms) -> pb.Document:
    asked = pb.PrepareOptInRequest(caller=call.caller, person_id=person_id, engine_id=engine_id)
    prepared = call.ask(call.auth.PrepareOptIn, asked, "authorise")
    request = pb.OptInRequest(
        caller=call.caller, person_id=person_id, engine_id=engine_id, terms=document(terms, exclude_unset=True)
    )
    accepted: list[Vectors] = []
    refusal = None
    for photo in prepared.photos:
        probe = request.probes[photo.photo_id]
        # Its light and pose were judged when it was enrolled. One that was kept long ago may still let strangers in.
        vector = embed(call, photo, prepared.engine, "opt_in", engine_id, likeness.check)
        if isinstance(vector, Problem):
            refusal = vector
        # An admin may have added one while the person was in no engine, however unlike the others.
        elif not accepted or np.linalg.norm(np.array(accepted) - vector, axis=1).min() <= prepared.same_person:
            probe.CopyFrom(probes.encrypt(call, prepared.engine, vector))
            accepted.append(vector)
    if refusal and not accepted:
        detail = f"No kept photo will do for this engine, so add another. {refusal.detail}"
        raise Problem(refusal.code if refusal.status == 422 else "no_face", detail, refusal.reason)
    return call.ask(call.auth.OptIn, request, "store")


def sign_in(call: Call, sent: Submission, _: api.Request) -> pb.Document:
    if not isinstance(sent.face, bytes):
        raise Problem("invalid_request", "Signing in takes a photo, not an embedding.")
    evidence = liveness.of_enrolment(call, sent)
    request = pb.SignInRequest(caller=call.caller, evidence=evidence)
    if evidence.looks_live or not evidence.HasField("looks_live"):  # No kept photo is opened for a picture.
        request.model, distances = compare(call, sent.face, "sign_in")
        request.distances.update(distances)
    return call.ask(call.auth.SignIn, request, "store")


def compare(call: Call, photo: bytes, purpose: Purpose) -> tuple[str, dict[str, float]]:
    """With no gallery to ask: the default model, and under it the distance to each photo that the grant names."""
    engine = call.parts.vectoriser.default_engine()
    _, (vector,) = call.parts.vectoriser.read_to_enrol(photo, [engine], call.stopwatch)
    distances = {}
    for kept in call.grant.to_compare:
        other = embed(call, kept, engine, purpose)
        distances[kept.photo_id] = math.inf if isinstance(other, Problem) else round(math.dist(vector, other), 2)
    return engine.model, distances


def move(call: Call, engine_id: str, asked: api.MoveRequest) -> pb.Document:
    if asked.model not in call.parts.vectoriser.models:
        raise Problem("invalid_request", "That model is not installed. `veilface models list` shows which are.")
    step = pb.PrepareMoveRequest(caller=call.caller, engine_id=engine_id, asked=document(asked))
    prepared = call.ask(call.auth.PrepareMove, step, "store")
    request, vectors = pb.MoveRequest(caller=call.caller, engine_id=engine_id, asked=step.asked), []
    for photo in prepared.photos:
        try:
            vector = embed(call, photo, prepared.engine, "move", engine_id)
        except Problem as problem:
            if problem.code != "not_found":  # Erased a moment ago.
                raise
            continue
        if isinstance(vector, Problem):
            request.unusable_photo_ids.append(photo.photo_id)
        else:
            request.photo_ids.append(photo.photo_id)
            vectors.append(vector)
    if vectors:
        shape = smallest_shape(prepared.engine.dimension, len(vectors))
        request.ciphertexts = call.parts.encryptor(prepared.engine.key_id).block(np.array(vectors), shape).to_bytes()
    return call.ask(call.auth.Move, request, "store", BULK_SECONDS)


def review(call: Call, person_id: str, photo_id: str) -> api.PhotoReview:
    try:
        photo = read(call, person_id, photo_id, "review")
        call.parts.vectoriser.read_to_enrol(photo, [], call.stopwatch, quality.check)
    except Problem as problem:
        if not is_unusable(problem):
            raise
        return api.PhotoReview(usable=False, code=problem.code, reason=problem.reason, detail=problem.detail)
    return api.PhotoReview(usable=True)


def embed(
    call: Call, kept: pb.KeptPhoto, engine: pb.Engine, purpose: Purpose, engine_id: str = "", check: Check | None = None
) -> Vectors | Problem:
    try:
        photo = read(call, kept.person_id, kept.photo_id, purpose, engine_id)
        _, (vector,) = call.parts.vectoriser.read_to_enrol(photo, [engine], call.stopwatch, check)
    except Problem as problem:
        if not is_unusable(problem):
            raise
        return problem
    return vector


def is_unusable(problem: Problem) -> bool:
    """Whether the fault is the photo's: it is damaged, or has no face that will do."""
    return problem.status == 422 or problem.reason == _DAMAGED
