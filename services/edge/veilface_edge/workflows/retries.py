"""Idempotency-Key. Auth never sees a face, so edge gives it a fingerprint by which to know a request again."""

import hmac
import json
from collections.abc import Callable, Iterator

from veilface.errors import OTHER_REQUEST, Problem
from veilface_edge.call import Call
from veilface_edge.intake.embeddings import Embedding
from veilface_edge.intake.submission import Submission
from veilface_rpc.v1 import auth_pb2 as pb

Enrolment = pb.RegisterRequest | pb.AddPhotoRequest


def store_once(call: Call, verb: Callable[..., pb.Document], request: Enrolment, sent: Submission) -> pb.Document:
    """Asks once, unless auth has a reply under this idempotency key for another fingerprint."""
    request.caller.CopyFrom(call.caller)
    for content in _contents(sent):
        request.caller.fingerprint = fingerprint(call, content)
        try:
            return call.ask(verb, request, "store")
        except Problem as problem:
            if problem.reason != OTHER_REQUEST:
                raise
            conflict = problem.with_traceback(None)
    raise conflict


def fingerprint(call: Call, content: bytes) -> bytes:
    """Keyed, so that the stored value cannot confirm a guessed photo."""
    return hmac.digest(call.caller.api_key.encode(), content, "sha256") if call.caller.idempotency_key else b""


def _contents(sent: Submission) -> Iterator[bytes]:
    """The request as it was sent, whatever its multipart boundary or its order of fields; then as it used to be."""
    fields = json.dumps(sent.fields, sort_keys=True).encode()
    if isinstance(sent.face, Embedding):
        fields += json.dumps(sent.face.model).encode()
        yield fields + sent.face.numbers.tobytes()
        # Earlier releases stored the fingerprint of the unit vector, whose last bits depend on the order in which
        # a processor sums the norm. Their replies outlast an upgrade by up to a day.
        yield from (fields + sent.face.unit(norm_error).tobytes() for norm_error in sorted(range(-8, 9), key=abs))
    else:
        yield fields + b"\0" + sent.face
