"""The keys that gpu-crypto gets from keyvault."""

import logging
import time
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache

import grpc

from veilface.errors import Problem
from veilface.leases import Leases
from veilface.rpc.channel import calling
from veilface.sealing.envelope import CannotOpen
from veilface.sealing.keys import PublicKey, SecretKey
from veilface.sealing.schemes import RINGS, Scheme
from veilface_rpc.v1 import keyvault_pb2 as pb
from veilface_rpc.v1.keyvault_pb2_grpc import KeyvaultServiceStub

log = logging.getLogger(__name__)

_DEADLINE_SECONDS = 10


class Keyvault:
    def __init__(self, channel: grpc.Channel) -> None:
        self._stub = KeyvaultServiceStub(channel)
        self.public_key = cache(self._fetch_public_key)
        self.lattice_key = cache(self._prepare_lattice_key)
        self.leases = Leases(self._lease, time.monotonic)

    def data_key(self, key_id: str, encapsulation: bytes) -> bytes:
        request = pb.DecapsulateRequest(key_id=key_id, encapsulation=encapsulation)
        with _opening():
            return self._stub.Decapsulate(request, timeout=_DEADLINE_SECONDS).data_key

    def _fetch_public_key(self, scheme: Scheme) -> tuple[str, bytes]:
        with calling("keyvault"):
            reply = self._stub.GetPhotoKey(pb.GetPhotoKeyRequest(scheme=scheme.label), timeout=_DEADLINE_SECONDS)
        return reply.key_id, reply.public_key

    def _prepare_lattice_key(self, scheme: Scheme) -> tuple[str, PublicKey]:
        key_id, encoded = self.public_key(scheme)
        return key_id, PublicKey(RINGS[scheme], encoded)

    def _lease(self, key_id: str) -> tuple[SecretKey, float]:
        with _opening():
            reply = self._stub.LeaseLatticeKey(pb.LeaseLatticeKeyRequest(key_id=key_id), timeout=_DEADLINE_SECONDS)
        return SecretKey(RINGS[Scheme[reply.scheme.upper()]], reply.secret_key), reply.seconds


@contextmanager
def _opening() -> Iterator[None]:
    """An unknown key is the envelope's fault, like any other. Keyvault being down is not."""
    try:
        with calling("keyvault", on_behalf=True):
            yield
    except Problem as problem:
        if problem.code == "not_found":
            log.warning("an envelope names a key that keyvault cannot use for it. Is its folder whole?")
            raise CannotOpen from None
        raise Problem("unavailable", problem.detail) from None
