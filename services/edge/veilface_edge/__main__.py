import logging

from veilface.faces.liveness import Passive
from veilface.faces.trial import tried
from veilface.models.catalogue import installed
from veilface.runtime import service
from veilface.runtime.rpc.channel import connect
from veilface.runtime.settings import Address
from veilface.runtime.tls import Identity, public_context
from veilface.runtime.web import server
from veilface.sealing.client import Sealer
from veilface_edge.app import build
from veilface_edge.forwarding import AuthHttp
from veilface_edge.parts import Parts
from veilface_edge.settings import EdgeSettings
from veilface_edge.vectors import Vectoriser

log = logging.getLogger(__name__)


def serve(settings: EdgeSettings, life: service.Life) -> None:
    folders = installed(settings.model_dir)
    vectoriser = Vectoriser({name: tried(folder) for name, folder in folders.items()}, Passive.among(folders.values()))
    for warning in vectoriser.warnings():
        log.warning("%s", warning)
    identity = Identity(settings.tls_dir)
    with (
        connect("auth", settings.auth_rpc_address, identity) as auth,
        connect("keyvault", settings.keyvault_address, identity) as keyvault,
        connect("gpu-crypto", settings.gpu_crypto_address, identity) as gpu_crypto,
    ):
        parts = Parts(auth, keyvault, Sealer(gpu_crypto), vectoriser)
        app = build(parts, AuthHttp(settings.auth_http_address, identity), settings, life.stopping)
        https = public_context(settings.https_dir) if settings.https_dir else None
        if settings.welcome:
            log.info("%s", settings.welcome)
        server.serve(app, Address(settings.host, settings.port), life, https=https)


if __name__ == "__main__":
    service.run("edge", EdgeSettings, serve)
