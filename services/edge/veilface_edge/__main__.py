import logging
import threading

from veilface import service
from veilface.models.catalogue import installed
from veilface.rpc.channel import connect
from veilface.settings import Address
from veilface.tls import Identity
from veilface.web import server
from veilface_edge.app import build
from veilface_edge.faces.model import FaceModel
from veilface_edge.forwarding import AuthHttp
from veilface_edge.pipeline import Pipeline
from veilface_edge.settings import EdgeSettings
from veilface_edge.vectors import NO_MODEL, Vectoriser

log = logging.getLogger(__name__)


def serve(settings: EdgeSettings, stopping: threading.Event) -> None:
    models = {name: FaceModel(folder) for name, folder in installed(settings.model_dir).items()}
    if not models:
        log.warning("%s", NO_MODEL)
    identity = Identity(settings.tls_dir)
    with (
        connect("auth", settings.auth_rpc_address, identity) as auth,
        connect("keyvault", settings.keyvault_address, identity) as keyvault,
    ):
        app = build(Pipeline(auth, keyvault, Vectoriser(models)), AuthHttp(settings.auth_http_address, identity))
        server.serve(app, Address(settings.host, settings.port), stopping)


if __name__ == "__main__":
    service.run("edge", EdgeSettings, serve)
