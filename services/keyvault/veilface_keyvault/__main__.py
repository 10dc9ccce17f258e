import logging
import threading
import time
from functools import partial

from veilface import service
from veilface.rpc.server import serving
from veilface.settings import Address
from veilface.tls import Identity
from veilface_keyvault.decryptor import Decryptor
from veilface_keyvault.keystore import KeyStore, stored_ids
from veilface_keyvault.leases import Leases
from veilface_keyvault.rpc import CALLERS, Keyvault
from veilface_keyvault.settings import KeyvaultSettings
from veilface_keyvault.wrapping.choice import open_wrapping_key
from veilface_rpc.v1.keyvault_pb2_grpc import add_KeyvaultServiceServicer_to_server

log = logging.getLogger(__name__)


def serve(settings: KeyvaultSettings, stopping: threading.Event) -> None:
    wrapping_key = open_wrapping_key(settings, has_keys=bool(stored_ids(settings.keys_dir)))
    for warning in wrapping_key.warnings:
        log.warning("%s", warning)
    store = KeyStore(settings.keys_dir, wrapping_key)
    leases = Leases(
        lambda key_id: Decryptor(key_id, store.unwrap(store.get(key_id))), settings.key_lease_seconds, time.monotonic
    )
    add = partial(add_KeyvaultServiceServicer_to_server, Keyvault(store, leases, wrapping_key.warnings))
    with serving(Address(settings.host, settings.port), Identity(settings.tls_dir), add, CALLERS):
        for _ in service.ticks_until(stopping):
            leases.expire()


if __name__ == "__main__":
    service.run("keyvault", KeyvaultSettings, serve)
