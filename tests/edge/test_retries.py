import hmac
import json
import math
from types import SimpleNamespace

import httpx
import numpy as np
import pytest

from veilface.errors import OTHER_REQUEST, Problem
from veilface_edge.call import Call
from veilface_edge.intake.submission import parse_submission
from veilface_edge.workflows.retries import store_once
from veilface_rpc.v1 import auth_pb2 as pb


class Auth:
    """Keeps the first fingerprint that it is sent, and refuses any other."""

    def __init__(self, stored=None, reason=OTHER_REQUEST):
        self.stored, self.reason, self.asked = stored, reason, 0

    def register(self, request, timeout):
        self.asked, self.stored = self.asked + 1, self.stored or request.caller.fingerprint
        if request.caller.fingerprint != self.stored:
            raise Problem("conflict", "Taken.", self.reason)
        return pb.Document(json="stored")

    def send(self, **body):
        request = httpx.Request("POST", "http://edge", **body)
        sent = parse_submission(request.read(), request.headers["Content-Type"], [])
        call = Call(SimpleNamespace(auth=None), pb.Caller(api_key="key", idempotency_key="once"))
        return store_once(call, self.register, pb.RegisterRequest(), sent).json


def test_a_retry_is_known_under_a_new_boundary_and_in_another_order():
    auth = Auth()
    assert auth.send(files={"image": b"photo"}, data={"name": "x", "external_id": "y"}) == "stored"
    assert auth.send(files={"image": b"photo"}, data={"external_id": "y", "name": "x"}) == "stored"
    with pytest.raises(Problem, match="Taken"):
        auth.send(files={"image": b"other"}, data={"name": "x", "external_id": "y"})
    assert auth.asked == 3


def test_a_retry_of_an_embedding_asks_once_and_another_embedding_is_refused():
    auth = Auth()
    assert [auth.send(json={"embedding": [3, 4.1], "model": "m"}) for _ in range(2)] == ["stored"] * 2
    assert auth.asked == 2
    with pytest.raises(Problem, match="Taken"):
        auth.send(json={"embedding": [3, 4.2], "model": "m"})


def test_a_conflict_of_another_kind_is_not_asked_again():
    auth = Auth(b"taken", reason=None)
    with pytest.raises(Problem, match="Taken"):
        auth.send(json={"embedding": [3, 4], "model": "m"})
    assert auth.asked == 1


@pytest.mark.parametrize("add_up", [math.fsum, np.sum, lambda squares: squares.reshape(-1, 4).sum(axis=0).sum()])
def test_a_reply_that_the_release_stored_is_found_however_its_processor_added_up(add_up):
    for vector in np.random.default_rng(0).normal(size=(200, 512)):
        scaled = vector / np.abs(vector).max()
        content = json.dumps({"name": "x"}).encode() + b'"m"' + (scaled / math.sqrt(add_up(scaled**2))).tobytes()
        auth = Auth(hmac.digest(b"key", content, "sha256"))
        assert auth.send(json={"embedding": vector.tolist(), "model": "m", "name": "x"}) == "stored"
