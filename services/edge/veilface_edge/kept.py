"""What edge does with photos that were kept: give them out, and embed them for another engine or model."""

import base64

import numpy as np

from veilface import api
from veilface.ckks.packing import Vectors, smallest_shape
from veilface.errors import Problem
from veilface.sealing import vendors
from veilface_edge.photos import DAMAGED, open_photo
from veilface_edge.pipeline import BULK_SECONDS, Call
from veilface_edge.vectors import Engine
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
    for photo in prepared.photos:
        vector = _embed(call, photo, prepared.engine, "opt_in", engine_id)
        request.templates[photo.photo_id] = b""
        # A photo that was added while the person was in no engine has never been compared with the others.
        if vector is not None and (
            not accepted or np.linalg.norm(np.array(accepted) - vector, axis=1).min() <= prepared.same_person
        ):
            accepted.append(vector)
            request.templates[photo.photo_id] = (
                call.pipeline.encryptor(prepared.engine.key_id).vector(vector).to_bytes()
            )
    if prepared.photos and not accepted:
        raise Problem("no_face", "This engine's model finds no usable face in the kept photos. Add another.")
    return api.NewConsent.model_validate_json(call.ask(call.pipeline.auth.OptIn, request).reply_json)


def move(call: Call, engine_id: str, asked: api.MoveRequest) -> api.Move:
    if asked.model not in call.pipeline.vectoriser.models:
        raise Problem("invalid_request", "That model is not installed. `veilface models list` shows which are.")
    text = asked.model_dump_json()
    prepared = call.ask(call.pipeline.auth.PrepareMove, pb.PrepareMoveRequest(engine_id=engine_id, request_json=text))
    request, vectors = pb.MoveRequest(engine_id=engine_id, request_json=text), []
    for photo in prepared.photos:
        try:
            vector = _embed(call, photo, prepared.engine, "move", engine_id)
        except Problem as problem:
            if problem.code != "not_found":  # Erased a moment ago.
                raise
            continue
        (request.unusable_photo_ids if vector is None else request.photo_ids).append(photo.photo_id)
        vectors += [] if vector is None else [vector]
    if vectors:
        shape = smallest_shape(prepared.engine.dimension, len(vectors))
        request.ciphertexts = call.pipeline.encryptor(prepared.engine.key_id).block(np.array(vectors), shape).to_bytes()
    return api.Move.model_validate_json(call.ask(call.pipeline.auth.Move, request, seconds=BULK_SECONDS).reply_json)


def _embed(call: Call, kept: pb.KeptPhoto, engine: Engine, purpose: str, engine_id: str) -> Vectors | None:
    """None if the photo is damaged, or the model finds no face. Its quality was judged when it was enrolled."""
    try:
        photo = read(call, kept.person_id, kept.photo_id, purpose, engine_id)
        return call.pipeline.vectoriser.read(photo, [engine], call.stopwatch, enrolling=False).vectors[0]
    except Problem as problem:
        if problem.status != 422 and problem.reason != DAMAGED:
            raise
        return None
