"""Auth's calls to keyvault. Any failure is `unavailable`, never an answer."""

import itertools
import json
from collections.abc import Callable, Iterator, Sequence, Set
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import partial
from typing import Literal, TypeVar

import grpc

from veilface.he.encryptor import Encryptor
from veilface.runtime.key_cache import KeyCache
from veilface.runtime.rpc.channel import calling
from veilface.runtime.rpc.public_keys import fetch_encryptor
from veilface_rpc.v1 import keyvault_pb2 as pb
from veilface_rpc.v1.keyvault_pb2_grpc import KeyvaultServiceStub

BRIEF_SECONDS = 4
DEADLINE_SECONDS = 15
CLUSTER_SECONDS = 900
# So few are all scored at about the same moment, and nothing is gained by streaming them.
_BLOCKS_AT_ONCE = 16

T = TypeVar("T")
R = TypeVar("R")


@dataclass(frozen=True)
class EvaluationKeys:
    """They cannot decrypt."""

    key_id: str
    relinearisation: bytes = field(compare=False, repr=False)
    rotation: bytes = field(compare=False, repr=False)


class Keyvault:
    def __init__(self, channel: grpc.Channel) -> None:
        self._stub = KeyvaultServiceStub(channel)
        self._channel = channel
        self._evaluation_keys = KeyCache[EvaluationKeys]()
        self._encryptors = KeyCache[Encryptor]()

    def evaluation_keys(self, key_id: str) -> EvaluationKeys:
        return self._evaluation_keys.get(key_id, partial(self._fetch_evaluation_keys, key_id))

    def encryptor(self, key_id: str) -> Encryptor:
        return self._encryptors.get(key_id, partial(fetch_encryptor, self._channel, DEADLINE_SECONDS, key_id))

    def forget_keys_but(self, key_ids: Set[str]) -> None:
        self._evaluation_keys.keep_only(key_ids)
        self._encryptors.keep_only(key_ids)

    def status(self) -> pb.StatusResponse:
        return _ask(self._stub.Status, pb.StatusRequest())

    def create_key(self, engine_id: str, dimension: int) -> str:
        request = pb.CreateKeyRequest(engine_id=engine_id, dimension=dimension)
        return _ask(self._stub.CreateKey, request, DEADLINE_SECONDS).key_id

    def nearest(
        self, query: pb.NearestRequest.Query, results: Iterator[pb.NearestRequest]
    ) -> Sequence[pb.NearestResponse.Candidate]:
        if query.blocks <= _BLOCKS_AT_ONCE:
            whole = pb.NearestAtOnceRequest(query=query, results=(request.result for request in results))
            return _ask(self._stub.NearestAtOnce, whole, DEADLINE_SECONDS).nearest.candidates
        parts = itertools.chain([pb.NearestRequest(query=query)], results)
        return _streamed(self._stub.Nearest, parts, DEADLINE_SECONDS).candidates

    def cluster(self, requests: Iterator[pb.ClusterRequest]) -> pb.ClusterResponse:
        return _streamed(self._stub.Cluster, requests, CLUSTER_SECONDS)

    def route(self, request: pb.RouteRequest) -> Sequence[int]:
        return _ask(self._stub.Route, request, DEADLINE_SECONDS).clusters

    def repack(self, requests: Iterator[pb.RepackRequest], ciphertexts: int) -> Iterator[pb.RepackResponse]:
        # Ten times what each takes, or a large step on a busy machine would fail for ever.
        with _guarded(requests) as guarded, calling("keyvault"):
            yield from self._stub.Repack(guarded, timeout=DEADLINE_SECONDS + ciphertexts / 32)

    def keys(self) -> Sequence[pb.ListKeysResponse.Key]:
        return _ask(self._stub.ListKeys, pb.ListKeysRequest(), DEADLINE_SECONDS).keys

    def renew_key(self, kind: str) -> str:
        return _ask(self._stub.RenewKey, pb.RenewKeyRequest(kind=kind), DEADLINE_SECONDS, on_behalf=True).key_id

    def destroy_key(self, kind: str, key_id: str) -> None:
        _ask(self._stub.DestroyKey, pb.DestroyKeyRequest(kind=kind, key_id=key_id), DEADLINE_SECONDS, on_behalf=True)

    def record_key(self, key_id: str) -> bytes:
        return _ask(self._stub.GetRecordKey, pb.GetRecordKeyRequest(key_id=key_id)).secret

    def id_keys(self) -> dict[str, bytes]:
        return dict(_ask(self._stub.GetIdKeys, pb.GetIdKeysRequest()).secrets)

    def layout_key(self, key_id: str) -> bytes:
        return _ask(self._stub.GetLayoutKey, pb.GetLayoutKeyRequest(key_id=key_id)).secret

    def sign(self, claims_json: str, kind: Literal["receipt", "decision"]) -> str:
        return _ask(
            self._stub.SignReceipt, pb.SignReceiptRequest(claims_json=claims_json, is_decision=kind == "decision")
        ).jws

    def signing_keys(self) -> list[dict[str, str]]:
        """The present one first."""
        return [json.loads(jwk) for jwk in _ask(self._stub.GetSigningKeys, pb.GetSigningKeysRequest()).jwks_json]

    def witness(self, request: pb.WitnessRequest) -> pb.WitnessResponse:
        return _ask(self._stub.Witness, request)

    def ledger(self) -> Iterator[Sequence[str]]:
        with calling("keyvault", on_behalf=True):
            for reply in self._stub.ReadLedger(pb.ReadLedgerRequest(), timeout=CLUSTER_SECONDS):
                yield reply.entries_json

    def _fetch_evaluation_keys(self, key_id: str) -> EvaluationKeys:
        keys = _ask(self._stub.GetEvaluationKeys, pb.GetEvaluationKeysRequest(key_id=key_id), DEADLINE_SECONDS)
        return EvaluationKeys(key_id, keys.relinearisation_keys, keys.rotation_keys)


def _ask(verb: Callable[..., R], request: object, seconds: float = BRIEF_SECONDS, *, on_behalf: bool = False) -> R:
    with calling("keyvault", on_behalf=on_behalf):
        return verb(request, timeout=seconds)


def _streamed(verb: Callable[..., R], requests: Iterator[T], seconds: float) -> R:
    with _guarded(requests) as guarded:
        return _ask(verb, guarded, seconds)


@contextmanager
def _guarded(requests: Iterator[T]) -> Iterator[Iterator[T]]:
    """gRPC reads the requests on a thread of its own, and would swallow what they raise.

    The stream just ends instead. Keyvault refuses a short one, and the caller gets the first fault.
    """
    faults: list[Exception] = []

    def guarded() -> Iterator[T]:
        try:
            yield from requests
        except Exception as error:
            faults.append(error)

    try:
        yield guarded()
    finally:
        if faults:
            raise faults.pop()
