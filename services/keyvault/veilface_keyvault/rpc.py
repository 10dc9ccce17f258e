"""Keyvault's verbs, and who may use each."""

import time
from collections.abc import Iterator
from pathlib import Path

import grpc

from veilface.ckks.parameters import MAX_DIMENSION
from veilface.errors import Problem
from veilface.leases import Leases
from veilface.sealing.schemes import Scheme
from veilface_keyvault import clustering
from veilface_keyvault.engine_keys import EngineKeys
from veilface_keyvault.nearest import nearest
from veilface_keyvault.photo_keys import PhotoKeys
from veilface_keyvault.repack import Repacker
from veilface_keyvault.wrapping import WrappingKey
from veilface_rpc.v1 import keyvault_pb2 as pb
from veilface_rpc.v1.keyvault_pb2_grpc import KeyvaultServiceServicer

CALLERS = {
    "Status": {"auth", "edge"},
    "GetPublicKey": {"auth", "edge"},
    "CreateKey": {"auth"},
    "GetEvaluationKeys": {"auth"},
    "Nearest": {"auth"},
    "Repack": {"auth"},
    "Cluster": {"auth"},
    "Route": {"auth"},
    "GetPhotoKey": {"gpu-crypto"},
    "Decapsulate": {"gpu-crypto"},
    "LeaseLatticeKey": {"gpu-crypto"},
}


class Keyvault(KeyvaultServiceServicer):
    def __init__(self, keys_dir: Path, wrapping_key: WrappingKey, lease_seconds: float) -> None:
        self._store = EngineKeys(keys_dir, wrapping_key)
        self._photo_keys = PhotoKeys(keys_dir, wrapping_key)
        self._wrapping_key = wrapping_key
        self._lease_seconds = lease_seconds
        self.leases = Leases(lambda key_id: (self._store.decryptor(key_id), lease_seconds), time.monotonic)

    def Status(self, request: pb.StatusRequest, context: grpc.ServicerContext) -> pb.StatusResponse:
        warnings = list(self._wrapping_key.warnings)
        if missing := len(set(request.key_ids) - set(self._store.ids())):
            warnings.append(f"Keyvault lacks the keys of {missing} engine(s), which cannot answer. Restore its folder.")
        return pb.StatusResponse(warnings=warnings)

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
        return nearest(self.leases.borrow(query.key_id), query, (request.result for request in requests))

    def Repack(
        self, requests: Iterator[pb.RepackRequest], context: grpc.ServicerContext
    ) -> Iterator[pb.RepackResponse]:
        start = next(requests, pb.RepackRequest()).start
        source, target = self._store.get(start.source_key_id), self._store.get(start.target_key_id)
        yield from Repacker(self.leases, source, target).run(requests)

    def Cluster(self, requests: Iterator[pb.ClusterRequest], context: grpc.ServicerContext) -> pb.ClusterResponse:
        start = next(requests, pb.ClusterRequest()).start
        return clustering.cluster(self.leases.borrow(start.key_id), self._wrapping_key, start, requests)

    def Route(self, request: pb.RouteRequest, context: grpc.ServicerContext) -> pb.RouteResponse:
        return pb.RouteResponse(
            clusters=clustering.route(self.leases.borrow(request.key_id), self._wrapping_key, request)
        )

    def GetPhotoKey(self, request: pb.GetPhotoKeyRequest, context: grpc.ServicerContext) -> pb.GetPhotoKeyResponse:
        if (scheme := Scheme.named(request.scheme)) is None:
            raise Problem("invalid_request", "There is no such scheme.")
        key = self._photo_keys.current(scheme)
        return pb.GetPhotoKeyResponse(key_id=key.id, public_key=key.public[0])

    def Decapsulate(self, request: pb.DecapsulateRequest, context: grpc.ServicerContext) -> pb.DecapsulateResponse:
        return pb.DecapsulateResponse(data_key=self._photo_keys.decapsulate(request.key_id, request.encapsulation))

    def LeaseLatticeKey(
        self, request: pb.LeaseLatticeKeyRequest, context: grpc.ServicerContext
    ) -> pb.LeaseLatticeKeyResponse:
        scheme, secret = self._photo_keys.lattice_secret(request.key_id)
        return pb.LeaseLatticeKeyResponse(scheme=scheme.label, secret_key=secret, seconds=self._lease_seconds)
