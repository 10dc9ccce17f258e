"""A real keyvault, over real mutual TLS, in the test's own process so that the test can also hold its keys."""

from contextlib import ExitStack, contextmanager
from datetime import UTC, datetime
from functools import cache, partial

from tests.support.servers import free_port
from veilface.he.encryptor import Encryptor
from veilface.runtime.rpc.channel import connect
from veilface.runtime.rpc.server import serving
from veilface.runtime.settings import Address
from veilface.runtime.tls import Identity
from veilface_auth.gallery.matchers.matcher import Matcher
from veilface_keyvault.engine_keys import EngineKeys
from veilface_keyvault.rpc import CALLERS, Keyvault
from veilface_keyvault.wrapping.software import FileKey
from veilface_rpc.v1.keyvault_pb2_grpc import add_KeyvaultServiceServicer_to_server
from veilface_tools.embedded import certificates


class Keys:
    """Every role's half of one key pair."""

    def __init__(self, store, key_id):
        key = store.get(key_id)
        self.id = key_id
        self.encryptor = Encryptor(key_id, key.public_key)
        self.matcher = Matcher(key_id, key.relinearisation_keys, key.rotation_keys)
        self.decryptor = store.decryptor(key_id)


class Vault:
    def __init__(self, folder, keys_dir, wrapping_key):
        self.address = Address("127.0.0.1", free_port())
        self.identities = {name: Identity(folder / name) for name in ("keyvault", "auth", "edge", "gpu-crypto")}
        certificates.ensure(self.identities, datetime.now(UTC))
        self.wrapping_key = wrapping_key
        self.store = EngineKeys(keys_dir, self.wrapping_key)
        self.channels = {}
        self.keys = cache(partial(Keys, self.store))

    def new_keys(self, engine_id="test", dimension=128):
        return self.keys(self.store.create(engine_id, dimension))


@contextmanager
def running_vault(folder, keys_dir=None, wrapping_key=None):
    vault = Vault(folder, keys_dir or folder, wrapping_key or FileKey(folder / "wrapping.key"))
    keys_dir = keys_dir or folder
    add = partial(add_KeyvaultServiceServicer_to_server, Keyvault(keys_dir, vault.wrapping_key, 5, keys_dir / "ledger"))
    with serving(vault.address, vault.identities["keyvault"], add, CALLERS), ExitStack() as stack:
        for name, identity in vault.identities.items():
            vault.channels[name] = stack.enter_context(connect("keyvault", str(vault.address), identity))
        yield vault
