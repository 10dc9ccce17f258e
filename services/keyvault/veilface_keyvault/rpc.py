"""Keyvault's verbs, and who may use each."""

from collections.abc import Iterator

import grpc

from veilface.ckks.parameters import MAX_DIMENSION
from veilface.errors import Problem
from veilface_keyvault.keystore import KeyStore
from veilface_keyvault.leases import Leases
from veilface_keyvault.nearest import nearest
from veilface_keyvault.repack import Repacker
from veilface_rpc.v1 import keyvault_pb2 as pb
from veilface_rpc.v1.keyvault_pb2_grpc import KeyvaultServiceServicer

CALLERS = {
    "Status": {"auth", "edge"},
    "GetPublicKey": {"auth", "edge"},
    "CreateKey": {"auth"},
    "GetEvaluationKeys": {"auth"},
    "Nearest": {"auth"},
    "Repack": {"auth"},
}


class Keyvault(KeyvaultServiceServicer):
    def __init__(self, store: KeyStore, leases: Leases, warnings: list[str]) -> None:
        self._store = store
        self._leases = leases
        self._warnings = warnings

    def Status(self, request: pb.StatusRequest, context: grpc.ServicerContext) -> pb.StatusResponse:
        return pb.StatusResponse(warnings=self._warnings)

    def CreateKey(self, request: pb.CreateKeyRequest, context: grpc.ServicerContext) -> pb.CreateKeyResponse:
        if not request.engine_id or not 1 <= request.dimension <= MAX_DIMENSION:
            raise Problem("invalid_request", f"A key needs an engine, and a dimension up to {MAX_DIMENSION}.")
        return pb.CreateKeyResponse(key_id=self._store.create(request.engine_id, request.dimension))

    def GetPublicKey(self, request: pb.GetPublicKeyRequest, context: grpc.ServicerContext) -> pb.GetPublicKeyResponse:
        return pb.GetPublicKeyResponse(public_key=self._store.get(request.key_id).public_key)

    def GetEvaluationKeys(
        self, request: pb.GetEvaluationKeysRequest, context: grpc.ServicerContext
    ) -> pb.GetEvaluationKeysResponse:
        key = self._store.get(request.key_id)
        return pb.GetEvaluationKeysResponse(
            relinearisation_keys=key.relinearisation_keys, rotation_keys=key.rotation_keys
        )

    def Nearest(self, requests: Iterator[pb.NearestRequest], context: grpc.ServicerContext) -> pb.NearestResponse:
        query = next(requests, pb.NearestRequest()).query
        return nearest(self._leases.borrow(query.key_id), query, (request.result for request in requests))

    def Repack(
        self, requests: Iterator[pb.RepackRequest], context: grpc.ServicerContext
    ) -> Iterator[pb.RepackResponse]:
        start = next(requests, pb.RepackRequest()).start
        source, target = self._store.get(start.source_key_id), self._store.get(start.target_key_id)
        yield from Repacker(self._leases, source, target).run(requests)
