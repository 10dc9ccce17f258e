import logging
from functools import partial

from veilface.runtime import service
from veilface.runtime.rpc.channel import connect
from veilface.runtime.rpc.server import serving
from veilface.runtime.settings import Address
from veilface.runtime.tls import Identity
from veilface_gpucrypto.backends.choice import choose
from veilface_gpucrypto.keyvault import Keyvault
from veilface_gpucrypto.rpc import CALLERS, GpuCrypto
from veilface_gpucrypto.settings import GpuCryptoSettings
from veilface_rpc.v1.gpucrypto_pb2_grpc import add_GpuCryptoServiceServicer_to_server

log = logging.getLogger(__name__)


def serve(settings: GpuCryptoSettings, life: service.Life) -> None:
    backend = choose(settings.crypto_backend, settings.crypto_threads)
    log.info("photos are sealed with %s; the lattice back end is %s", settings.photo_scheme, backend.description)
    identity = Identity(settings.tls_dir)
    with connect("keyvault", settings.keyvault_address, identity) as channel:
        keyvault = Keyvault(channel)
        servicer = GpuCrypto(backend, keyvault, settings.photo_scheme)
        add = partial(add_GpuCryptoServiceServicer_to_server, servicer)
        with serving(Address(settings.host, settings.port), identity, add, CALLERS):
            life.ready.set()
            for _ in service.ticks_until(life.stopping):
                keyvault.loans.expire()
                if servicer.fault:
                    raise servicer.fault


if __name__ == "__main__":
    service.run("gpu-crypto", GpuCryptoSettings, serve)
