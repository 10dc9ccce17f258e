import threading
from contextlib import closing
from functools import partial

from veilface import service
from veilface.errors import Explained
from veilface.rpc.channel import connect
from veilface.rpc.server import serving
from veilface.settings import Address
from veilface.tls import Identity
from veilface.web import server
from veilface_auth.app import build
from veilface_auth.engines.models import known_models
from veilface_auth.gallery.search import Searcher
from veilface_auth.gallery.snapshots import Snapshots
from veilface_auth.gallery.worker import Worker
from veilface_auth.keys.service import adopt_admin_key
from veilface_auth.keyvault import Keyvault
from veilface_auth.matchers import Matchers
from veilface_auth.matchers.threads import ThreadMatchers
from veilface_auth.memory import use_one_heap
from veilface_auth.parts import Parts
from veilface_auth.rpc import CALLERS, Auth
from veilface_auth.settings import AuthSettings
from veilface_auth.storage.database import Database
from veilface_rpc.v1.auth_pb2_grpc import add_AuthServiceServicer_to_server


def serve(settings: AuthSettings, stopping: threading.Event) -> None:
    identity = Identity(settings.tls_dir)
    with (
        closing(Database(settings.database_url.get_secret_value())) as database,
        connect("keyvault", settings.keyvault_address, identity) as channel,
    ):
        database.migrate()
        with database.write() as connection:
            adopt_admin_key(connection, settings.admin_key_file)
        keyvault, snapshots = Keyvault(channel), Snapshots(database, _matchers(settings))
        models = known_models(settings.model_dir)
        axes = {name: model.principal_axes for name, model in models.items() if model.principal_axes is not None}
        worker = Worker(database, keyvault, snapshots, axes)
        parts = Parts(database, keyvault, snapshots, Searcher(keyvault, snapshots), worker, models)
        add = partial(add_AuthServiceServicer_to_server, Auth(parts))
        with worker.running(), serving(Address(settings.host, settings.port), identity, add, CALLERS):
            server.serve(build(parts), Address(settings.host, settings.http_port), stopping, identity)


def _matchers(settings: AuthSettings) -> Matchers:
    if settings.ray_address is None:
        return ThreadMatchers()
    url = settings.database_url.get_secret_value()
    if not url.startswith("postgres"):
        raise Explained("Ray actors read their blocks from PostgreSQL. Set VEILFACE_DATABASE_URL.")
    try:
        from veilface_auth.matchers.actors import RayMatchers
    except ImportError:
        raise Explained("VEILFACE_RAY_ADDRESS needs Veilface's `ray` extra. Install it.") from None
    return RayMatchers(settings.ray_address, settings.ray_matchers, url)


if __name__ == "__main__":
    use_one_heap()
    service.run("auth", AuthSettings, serve)
