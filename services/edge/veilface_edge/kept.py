"""What edge does with photos that were kept: give them out, judge them, and embed them for another engine or model."""

import base64
import math
from collections.abc import Sequence

import numpy as np

from veilface import api
from veilface.errors import Problem
from veilface.faces import likeness, quality
from veilface.he.packing import Vectors, smallest_shape
from veilface.sealing import vendors
from veilface_edge.photos import DAMAGED, open_photo
from veilface_edge.pipeline import BULK_SECONDS, Call
from veilface_edge.vectors import Check, Engine
from veilface_rpc.v1 import auth_pb2 as pb


def read(call: Call, person_id: str, photo_id: str, purpose: str = "read", engine_id: str = "") -> bytes:
    """For `collect`, the photo is sealed to the vendor's key."""
    request = pb.ReadPhotoRequest(person_id=person_id, photo_id=photo_id, purpose=purpose, engine_id=engine_id)
    reply = call.ask(call.pipeline.auth.ReadPhoto, request, "read")
    with call.stopwatch.stage("open"):
        photo = open_photo(call.pipeline.sealer, reply.sealed_photo, reply.context)
    return vendors.seal(reply.vendor_key, photo, reply.vendor_context) if purpose == "collect" else photo


def export(call: Call, person_id: str) -> api.Export:
    reply = call.ask(call.pipeline.auth.Export, pb.ExportRequest(person_id=person_id), "read")
    document = api.Export.model_validate_json(reply.reply_json)
    for photo in document.person.photos:
        if photo.stored:
            document.photos[photo.id] = base64.b64encode(read(call, document.person.id, photo.id, "export")).decode()
    return document


def opt_in(call: Call, person_id: str, engine_id: str, terms: api.Terms) -> api.NewConsent:
    asked = pb.PrepareOptInRequest(person_id=person_id, engine_id=engine_id)
    prepared = call.ask(call.pipeline.auth.PrepareOptIn, asked, "authorise")
    request = pb.OptInRequest(
        person_id=person_id, engine_id=engine_id, terms_json=terms.model_dump_json(exclude_unset=True)
    )
    accepted: list[Vectors] = []
    refusal = None
    for photo in prepared.photos:
        request.templates[photo.photo_id] = b""
        # Its light and pose were judged when it was enrolled. One that was kept long ago may still let strangers in.
        vector = _embed(call, photo, prepared.engine, "opt_in", engine_id, likeness.check)
        if isinstance(vector, Problem):
            refusal = vector
        # An admin may have added one while the person was in no engine, however unlike the others.
        elif not accepted or np.linalg.norm(np.array(accepted) - vector, axis=1).min() <= prepared.same_person:
            sample = call.encrypt([prepared.engine], [vector])
            request.templates[photo.photo_id] = sample.templates[prepared.engine.id]
            if not accepted:
                request.probe.CopyFrom(sample)
            accepted.append(vector)
    if refusal and not accepted:
        detail = f"No kept photo will do for this engine, so add another. {refusal.detail}"
        raise Problem(refusal.code if refusal.status == 422 else "no_face", detail, refusal.reason)
    return api.NewConsent.model_validate_json(call.ask(call.pipeline.auth.OptIn, request).reply_json)


def compare(call: Call, photo: bytes, others: Sequence[pb.KeptPhoto]) -> tuple[str, dict[str, float]]:
    """With the default model, for a person who is in no gallery."""
    name, model = next(iter(call.pipeline.vectoriser.models.items()))
    engine = Engine(model=name, dimension=model.manifest.dimension)
    (vector,) = call.pipeline.vectoriser.read_to_enrol(photo, [engine], call.stopwatch, lambda _: None).vectors
    distances = {}
    for kept in others:
        other = _embed(call, kept, engine, "compare", "", lambda _: None)
        distances[kept.photo_id] = math.inf if isinstance(other, Problem) else round(math.dist(vector, other), 2)
    return name, distances


def move(call: Call, engine_id: str, asked: api.MoveRequest) -> api.Move:
    if asked.model not in call.pipeline.vectoriser.models:
        raise Problem("invalid_request", "That model is not installed. `veilface models list` shows which are.")
    text = asked.model_dump_json()
    prepared = call.ask(call.pipeline.auth.PrepareMove, pb.PrepareMoveRequest(engine_id=engine_id, request_json=text))
    request, vectors = pb.MoveRequest(engine_id=engine_id, request_json=text), []
    for photo in prepared.photos:
        try:
            vector = _embed(call, photo, prepared.engine, "move", engine_id, lambda _: None)
        except Problem as problem:
            if problem.code != "not_found":  # Erased a moment ago.
                raise
            continue
        (request.unusable_photo_ids if isinstance(vector, Problem) else request.photo_ids).append(photo.photo_id)
        vectors += [] if isinstance(vector, Problem) else [vector]
    if vectors:
        shape = smallest_shape(prepared.engine.dimension, len(vectors))
        request.ciphertexts = call.pipeline.encryptor(prepared.engine.key_id).block(np.array(vectors), shape).to_bytes()
    return api.Move.model_validate_json(call.ask(call.pipeline.auth.Move, request, seconds=BULK_SECONDS).reply_json)


def review(call: Call, person_id: str, photo_id: str) -> api.PhotoReview:
    try:
        photo = read(call, person_id, photo_id, "review")
        call.pipeline.vectoriser.read_to_enrol(photo, [], call.stopwatch, quality.check)
    except Problem as problem:
        if not _is_unusable(problem):
            raise
        return api.PhotoReview(usable=False, code=problem.code, reason=problem.reason, detail=problem.detail)
    return api.PhotoReview(usable=True)


def _embed(
    call: Call, kept: pb.KeptPhoto, engine: Engine, purpose: str, engine_id: str, check: Check
) -> Vectors | Problem:
    try:
        photo = read(call, kept.person_id, kept.photo_id, purpose, engine_id)
        return call.pipeline.vectoriser.read_to_enrol(photo, [engine], call.stopwatch, check).vectors[0]
    except Problem as problem:
        if not _is_unusable(problem):
            raise
        return problem


def _is_unusable(problem: Problem) -> bool:
    """Whether the fault is the photo's: it is damaged, or has no face that will do."""
    return problem.status == 422 or problem.reason == DAMAGED
