from contextlib import closing
from functools import partial

from veilface.errors import Explained
from veilface.runtime import service
from veilface.runtime.rpc.channel import connect
from veilface.runtime.rpc.server import serving
from veilface.runtime.settings import Address, with_password
from veilface.runtime.tls import Identity
from veilface.runtime.web import server
from veilface.sealing.client import Sealer
from veilface_auth.background import repeating
from veilface_auth.credentials.limits import Limits
from veilface_auth.engines.models import known_models
from veilface_auth.gallery.matchers import Matchers
from veilface_auth.gallery.matchers.threads import ThreadMatchers
from veilface_auth.gallery.memory import use_one_heap
from veilface_auth.keyvault import Keyvault
from veilface_auth.outbound.addresses import Addresses
from veilface_auth.outbound.orders import Orders
from veilface_auth.queries.gauges import Gauges
from veilface_auth.settings import AuthSettings
from veilface_auth.storage.database import Database
from veilface_auth.transport.app import build
from veilface_auth.transport.rpc import CALLERS, AuthService
from veilface_auth.workflows import upkeep
from veilface_auth.workflows.parts import Parts
from veilface_rpc.v1.auth_pb2_grpc import add_AuthServiceServicer_to_server


def serve(settings: AuthSettings, life: service.Life) -> None:
    identity, url = (
        Identity(settings.tls_dir),
        with_password(settings.database_url, settings.database_password_file) or "",
    )
    with (
        closing(Database(url, settings.database_seconds)) as database,
        connect("keyvault", settings.keyvault_address, identity) as channel,
        connect("gpu-crypto", settings.gpu_crypto_address, identity) as gpu_crypto,
    ):
        limits = Limits(with_password(settings.redis_url, settings.redis_password_file), settings.rate_limit)
        broker = with_password(settings.mqtt_url, settings.mqtt_password_file)
        orders, models = Orders(Addresses(settings.webhook_networks), broker), known_models(settings.model_dir)
        parts = Parts(database, Keyvault(channel), _matchers(settings, url), models, limits, orders)
        upkeep.prepare(parts, settings, life.stopping)
        if life.stopping.is_set():
            return
        life.registry.register(Gauges(database))
        add = partial(add_AuthServiceServicer_to_server, AuthService(parts, sealer := Sealer(gpu_crypto)))
        with (
            parts.worker.running(),
            repeating(upkeep.chores(parts, settings, sealer)),
            serving(Address(settings.host, settings.port), identity, add, CALLERS),
        ):
            address = Address(settings.host, settings.http_port)
            server.serve(build(parts, identity), address, life, identity, is_ready=lambda: parts.snapshots.warm)


def _matchers(settings: AuthSettings, url: str) -> Matchers:
    if settings.ray_address is None:
        return ThreadMatchers()
    if not url.startswith("postgres"):
        raise Explained("Ray actors read their blocks from PostgreSQL. Set VEILFACE_DATABASE_URL.")
    try:
        from veilface_auth.gallery.matchers.actors import RayMatchers
    except ImportError:
        raise Explained("VEILFACE_RAY_ADDRESS needs Veilface's `ray` extra. Install it.") from None
    return RayMatchers(settings.ray_address, settings.ray_matchers, url)


if __name__ == "__main__":
    use_one_heap()
    service.run("auth", AuthSettings, serve)
