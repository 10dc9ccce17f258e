"""Auth's calls to keyvault. Any failure is `unavailable`, never an answer."""

from collections.abc import Iterator, Sequence

import grpc

from veilface.rpc.channel import calling
from veilface_rpc.v1 import keyvault_pb2 as pb
from veilface_rpc.v1.keyvault_pb2_grpc import KeyvaultServiceStub

_STATUS_SECONDS = 2
DEADLINE_SECONDS = 15


class Keyvault:
    def __init__(self, channel: grpc.Channel) -> None:
        self._stub = KeyvaultServiceStub(channel)

    def warnings(self, key_ids: Sequence[str]) -> list[str]:
        with calling("keyvault"):
            return list(self._stub.Status(pb.StatusRequest(key_ids=key_ids), timeout=_STATUS_SECONDS).warnings)

    def create_key(self, engine_id: str, dimension: int) -> str:
        request = pb.CreateKeyRequest(engine_id=engine_id, dimension=dimension)
        with calling("keyvault"):
            return self._stub.CreateKey(request, timeout=DEADLINE_SECONDS).key_id

    def evaluation_keys(self, key_id: str) -> pb.GetEvaluationKeysResponse:
        with calling("keyvault"):
            return self._stub.GetEvaluationKeys(pb.GetEvaluationKeysRequest(key_id=key_id), timeout=DEADLINE_SECONDS)

    def nearest(self, requests: Iterator[pb.NearestRequest]) -> Sequence[pb.NearestResponse.Candidate]:
        with calling("keyvault"):
            return self._stub.Nearest(requests, timeout=DEADLINE_SECONDS).candidates

    def repack(self, requests: Iterator[pb.RepackRequest]) -> list[pb.RepackResponse]:
        with calling("keyvault"):
            return list(self._stub.Repack(requests, timeout=DEADLINE_SECONDS))
