"""Keyvault's verbs, and who may use each."""

import itertools
import json
import time
from collections.abc import Iterator
from pathlib import Path

from veilface.errors import Problem
from veilface.he.parameters import SLOTS
from veilface.runtime.loans import Loans
from veilface.sealing.schemes import Scheme
from veilface_keyvault import clustering
from veilface_keyvault.inventory import Inventory
from veilface_keyvault.nearest import nearest
from veilface_keyvault.repack import Repacker
from veilface_keyvault.witness import Witness
from veilface_keyvault.wrapping import Keyring
from veilface_rpc.v1 import keyvault_pb2 as pb
from veilface_rpc.v1.keyvault_pb2_grpc import KeyvaultServiceServicer

_GALLERIES = ("CreateKey", "GetEvaluationKeys", "GetLayoutKey", "Repack", "Cluster")
_SEARCHES = ("Nearest", "NearestAtOnce", "Route")
_RECORDS = ("GetRecordKey", "GetIdKeys", "SignReceipt", "GetSigningKeys", "Witness", "ReadLedger")
CALLERS = {
    **dict.fromkeys(("Status", "GetPublicKey"), ("auth", "edge")),
    **dict.fromkeys((*_GALLERIES, *_SEARCHES, *_RECORDS, "ListKeys", "RenewKey", "DestroyKey"), ("auth",)),
    **dict.fromkeys(("GetPhotoKey", "Decapsulate", "BorrowLatticeKey"), ("gpu-crypto",)),
}


class Keyvault(KeyvaultServiceServicer):
    def __init__(self, keys_dir: Path, wrapping_key: Keyring, loan_seconds: float, ledger_dir: Path) -> None:
        self._inventory = Inventory(keys_dir, wrapping_key)
        self._store, self._photo_keys = self._inventory.engines, self._inventory.photos
        self._witness = Witness(ledger_dir)
        self._signer = self._inventory.signer()
        self._inventory.make_essentials()
        self._wrapping_key = wrapping_key
        self._loan_seconds = loan_seconds
        self.loans = Loans(lambda key_id: (self._store.decryptor(key_id), loan_seconds), time.monotonic)

    def Status(self, request: pb.StatusRequest, _: object) -> pb.StatusResponse:
        return self._inventory.status()

    def CreateKey(self, request: pb.CreateKeyRequest, _: object) -> pb.CreateKeyResponse:
        if not request.engine_id or not 1 <= request.dimension <= SLOTS:
            raise Problem("invalid_request", f"A key needs an engine, and a dimension up to {SLOTS}.")
        return pb.CreateKeyResponse(key_id=self._store.create(request.engine_id, request.dimension))

    def GetPublicKey(self, request: pb.GetPublicKeyRequest, _: object) -> pb.GetPublicKeyResponse:
        return pb.GetPublicKeyResponse(public_key=self._store.get(request.key_id).public_key)

    def GetEvaluationKeys(self, request: pb.GetEvaluationKeysRequest, _: object) -> pb.GetEvaluationKeysResponse:
        key = self._store.get(request.key_id)
        return pb.GetEvaluationKeysResponse(
            relinearisation_keys=key.relinearisation_keys, rotation_keys=key.rotation_keys
        )

    def Nearest(self, requests: Iterator[pb.NearestRequest], _: object) -> pb.NearestResponse:
        query = next(requests, pb.NearestRequest()).query
        return nearest(self.loans.borrow, query, (request.result for request in requests))

    def NearestAtOnce(self, request: pb.NearestAtOnceRequest, _: object) -> pb.NearestAtOnceResponse:
        return pb.NearestAtOnceResponse(nearest=nearest(self.loans.borrow, request.query, request.results))

    def Repack(self, requests: Iterator[pb.RepackRequest], _: object) -> Iterator[pb.RepackResponse]:
        start = next(requests, pb.RepackRequest()).start
        yield from Repacker(self.loans, self._store, start).run(requests)

    def Cluster(self, requests: Iterator[pb.ClusterRequest], _: object) -> pb.ClusterResponse:
        start = next(requests, pb.ClusterRequest()).start
        return clustering.cluster(self.loans.borrow(start.key_id), start, requests)

    def Route(self, request: pb.RouteRequest, _: object) -> pb.RouteResponse:
        decryptor = self.loans.borrow(request.key_id)
        return pb.RouteResponse(clusters=clustering.route(decryptor, self._wrapping_key, request))

    def ListKeys(self, request: pb.ListKeysRequest, _: object) -> pb.ListKeysResponse:
        return pb.ListKeysResponse(keys=self._inventory.keys())

    def RenewKey(self, request: pb.RenewKeyRequest, _: object) -> pb.RenewKeyResponse:
        return pb.RenewKeyResponse(key_id=self._inventory.renew(request.kind))

    def DestroyKey(self, request: pb.DestroyKeyRequest, _: object) -> pb.DestroyKeyResponse:
        self._inventory.destroy(request.kind, request.key_id)
        self.loans.drop(request.key_id)
        return pb.DestroyKeyResponse()

    def GetRecordKey(self, request: pb.GetRecordKeyRequest, _: object) -> pb.GetRecordKeyResponse:
        records = self._inventory.records
        return pb.GetRecordKeyResponse(secret=records.unwrap(records.get(request.key_id)))

    def GetIdKeys(self, request: pb.GetIdKeysRequest, _: object) -> pb.GetIdKeysResponse:
        folder = self._inventory.id_keys
        return pb.GetIdKeysResponse(secrets={key.id: folder.unwrap(key) for key in folder.usable()})

    def GetLayoutKey(self, request: pb.GetLayoutKeyRequest, _: object) -> pb.GetLayoutKeyResponse:
        return pb.GetLayoutKeyResponse(secret=self.loans.borrow(request.key_id).layout_key)

    def SignReceipt(self, request: pb.SignReceiptRequest, _: object) -> pb.SignReceiptResponse:
        return pb.SignReceiptResponse(jws=self._signer.receipt(request.claims_json, is_decision=request.is_decision))

    def GetSigningKeys(self, request: pb.GetSigningKeysRequest, _: object) -> pb.GetSigningKeysResponse:
        return pb.GetSigningKeysResponse(jwks_json=map(json.dumps, self._signer.jwks()))

    def Witness(self, request: pb.WitnessRequest, _: object) -> pb.WitnessResponse:
        return self._witness.take(request)

    def ReadLedger(self, request: pb.ReadLedgerRequest, _: object) -> Iterator[pb.ReadLedgerResponse]:
        lines = self._witness.ledger()
        while batch := list(itertools.islice(lines, 500)):
            yield pb.ReadLedgerResponse(entries_json=batch)

    def GetPhotoKey(self, request: pb.GetPhotoKeyRequest, _: object) -> pb.GetPhotoKeyResponse:
        if (scheme := Scheme.named(request.scheme)) is None:
            raise Problem("invalid_request", "There is no such scheme.")
        key = self._photo_keys.current(scheme, request.for_files)
        return pb.GetPhotoKeyResponse(key_id=key.id, public_key=key.public[0])

    def Decapsulate(self, request: pb.DecapsulateRequest, _: object) -> pb.DecapsulateResponse:
        return pb.DecapsulateResponse(data_key=self._photo_keys.decapsulate(request.key_id, request.encapsulation))

    def BorrowLatticeKey(self, request: pb.BorrowLatticeKeyRequest, _: object) -> pb.BorrowLatticeKeyResponse:
        scheme, secret = self._photo_keys.lattice_secret(request.key_id)
        return pb.BorrowLatticeKeyResponse(scheme=scheme.label, secret_key=secret, seconds=self._loan_seconds)
