"""The keys that gpu-crypto gets from keyvault."""

import logging
import time
from collections.abc import Iterator
from contextlib import contextmanager
from functools import lru_cache

import grpc

from veilface.errors import Problem
from veilface.runtime.loans import Loans
from veilface.runtime.rpc.channel import calling
from veilface.sealing.envelope import CannotOpen
from veilface.sealing.keys import PublicKey, SecretKey
from veilface.sealing.schemes import RINGS, Scheme
from veilface_rpc.v1 import keyvault_pb2 as pb
from veilface_rpc.v1.keyvault_pb2_grpc import KeyvaultServiceStub

log = logging.getLogger(__name__)

_DEADLINE_SECONDS = 10
_prepared = lru_cache(maxsize=16)(PublicKey)


class Keyvault:
    def __init__(self, channel: grpc.Channel) -> None:
        self._stub = KeyvaultServiceStub(channel)
        self._last_known: dict[tuple[Scheme, bool], tuple[str, bytes]] = {}
        self.loans = Loans(self._loan, time.monotonic)

    def data_key(self, key_id: str, encapsulation: bytes) -> bytes:
        request = pb.DecapsulateRequest(key_id=key_id, encapsulation=encapsulation)
        with _opening():
            return self._stub.Decapsulate(request, timeout=_DEADLINE_SECONDS).data_key

    def public_key(self, scheme: Scheme, for_files: bool = False) -> tuple[str, bytes]:
        """Asked for each time, so that a rotation holds at once. Auth refuses a photo under a retired key."""
        request = pb.GetPhotoKeyRequest(scheme=scheme.label, for_files=for_files)
        try:
            with calling("keyvault"):
                reply = self._stub.GetPhotoKey(request, timeout=_DEADLINE_SECONDS)
            self._last_known[scheme, for_files] = reply.key_id, reply.public_key
        except Problem:
            if (scheme, for_files) not in self._last_known:
                raise
        return self._last_known[scheme, for_files]

    def lattice_key(self, scheme: Scheme, for_files: bool = False) -> tuple[str, PublicKey]:
        key_id, encoded = self.public_key(scheme, for_files)
        return key_id, _prepared(RINGS[scheme], encoded)

    def _loan(self, key_id: str) -> tuple[SecretKey, float]:
        with _opening():
            reply = self._stub.BorrowLatticeKey(pb.BorrowLatticeKeyRequest(key_id=key_id), timeout=_DEADLINE_SECONDS)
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
