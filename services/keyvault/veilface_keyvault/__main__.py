import logging
import threading
from functools import partial

from veilface import service
from veilface.rpc.server import serving
from veilface.settings import Address
from veilface.tls import Identity
from veilface_keyvault.keyfiles import has_keys
from veilface_keyvault.rpc import CALLERS, Keyvault
from veilface_keyvault.settings import KeyvaultSettings
from veilface_keyvault.wrapping.choice import open_wrapping_key
from veilface_rpc.v1.keyvault_pb2_grpc import add_KeyvaultServiceServicer_to_server

log = logging.getLogger(__name__)


def serve(settings: KeyvaultSettings, stopping: threading.Event) -> None:
    wrapping_key = open_wrapping_key(settings, has_keys=has_keys(settings.keys_dir))
    for warning in wrapping_key.warnings:
        log.warning("%s", warning)
    keyvault = Keyvault(settings.keys_dir, wrapping_key, settings.key_lease_seconds, settings.ledger_dir)
    add = partial(add_KeyvaultServiceServicer_to_server, keyvault)
    with serving(Address(settings.host, settings.port), Identity(settings.tls_dir), add, CALLERS):
        service.ready.set()
        for _ in service.ticks_until(stopping):
            keyvault.leases.expire()


if __name__ == "__main__":
    service.run("keyvault", KeyvaultSettings, serve)
