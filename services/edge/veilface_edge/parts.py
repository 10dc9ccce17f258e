"""What every request shares: other services, face models, timings, strangers' tries, and what fixed cameras see."""

from concurrent.futures import ThreadPoolExecutor
from functools import lru_cache, partial
from typing import Any

import grpc
from grpc_health.v1.health_pb2 import HealthCheckRequest
from grpc_health.v1.health_pb2_grpc import HealthStub

from veilface.faces.scene import Surroundings
from veilface.he import arithmetic
from veilface.he.packing import Vectors
from veilface.runtime.rpc.channel import calling
from veilface.runtime.rpc.public_keys import fetch_encryptor
from veilface.sealing.client import Sealer
from veilface_edge.stages import Stages
from veilface_edge.tries import Tries
from veilface_edge.vectors import Vectoriser
from veilface_rpc.v1.auth_pb2_grpc import AuthServiceStub

QUICK_SECONDS, SLOW_SECONDS, BULK_SECONDS = 10, 25, 120


class Parts:
    def __init__(self, auth: grpc.Channel, keyvault: grpc.Channel, sealer: Sealer, vectoriser: Vectoriser) -> None:
        arithmetic.backend()  # A wrong setting is refused now, and not by the first probe.
        self.auth = AuthServiceStub(auth)
        self._auth_health: Any = HealthStub(auth)  # Its stubs declare no verbs.
        self.encryptor = lru_cache(maxsize=1024)(partial(fetch_encryptor, keyvault, QUICK_SECONDS))
        self._spares = ThreadPoolExecutor(1, "spares")
        self.sealer = sealer
        self.vectoriser = vectoriser
        self.tries = Tries()
        self.stages = Stages()
        # By key and engine. They outlast a connection, or to cut a camera off would make it trust its next frame.
        self.surroundings = lru_cache(maxsize=1024)(lambda *_: Surroundings())

    def encrypt(self, key_id: str, vector: Vectors) -> bytes:
        """The blank for the next one is made while auth is busy with this."""
        encryptor = self.encryptor(key_id)
        ciphertext = encryptor.vector(vector).to_bytes()
        self._spares.submit(encryptor.make_spare)
        return ciphertext

    def require_auth(self) -> None:
        """After a restart, auth answers over HTTP a moment before this channel has reconnected."""
        with calling("auth"):
            self._auth_health.Check(HealthCheckRequest(), timeout=QUICK_SECONDS)
