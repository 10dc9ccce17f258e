"""Edge's part in finding and merging duplicates, which is to embed kept photos."""

import math

from veilface import api
from veilface.errors import Problem
from veilface.he.packing import Vectors
from veilface_edge.call import Call, document
from veilface_edge.parts import BULK_SECONDS
from veilface_edge.workflows import kept, probes
from veilface_rpc.v1 import auth_pb2 as pb


def scan(call: Call, engine_id: str, asked: api.ScanRequest) -> pb.Document:
    step = pb.PrepareScanRequest(caller=call.caller, engine_id=engine_id, cursor=asked.cursor or "")
    prepared = call.ask(call.auth.PrepareScan, step, "authorise")
    request = pb.ScanRequest(caller=call.caller, engine_id=engine_id)
    for photo in prepared.photos:
        sample = request.samples.add(person_id=photo.person_id, photo_id=photo.photo_id)
        if (vector := _embed(call, photo, prepared.engine, "scan", engine_id)) is not None:
            sample.probes[engine_id].CopyFrom(probes.encrypt(call, prepared.engine, vector))
    return call.ask(call.auth.Scan, request, "store", BULK_SECONDS)


def merge(call: Call, person_id: str, asked: api.MergeRequest) -> pb.Document:
    request = pb.MergeRequest(caller=call.caller, person_id=person_id, asked=document(asked))
    prepared = call.ask(call.auth.PrepareMerge, request, "authorise")
    if prepared.kept and prepared.other:
        engine = call.parts.vectoriser.default_engine()
        ours, theirs = (
            {photo.photo_id: _embed(call, photo, engine, "merge") for photo in photos}
            for photos in (prepared.kept, prepared.other)
        )
        request.model = engine.model
        for kept_id, one in ours.items():
            for other_id, other in theirs.items():
                if one is not None and other is not None:
                    request.distances.add(kept=kept_id, other=other_id, distance=round(math.dist(one, other), 2))
    request.caller.CopyFrom(call.caller)
    return call.ask(call.auth.Merge, request, "store", BULK_SECONDS)


def _embed(
    call: Call, photo: pb.KeptPhoto, engine: pb.Engine, purpose: kept.Purpose, engine_id: str = ""
) -> Vectors | None:
    try:
        vector = kept.embed(call, photo, engine, purpose, engine_id)
    except Problem as problem:
        if problem.code != "not_found":  # Erased a moment ago.
            raise
        return None
    return None if isinstance(vector, Problem) else vector
