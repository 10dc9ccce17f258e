import logging
import threading
from contextlib import suppress
from functools import partial

from veilface.errors import Explained, Problem
from veilface.files import write_private
from veilface.he import arithmetic
from veilface.runtime import service
from veilface.runtime.ledger import Ledger
from veilface.runtime.rpc.server import serving
from veilface.runtime.settings import Address
from veilface.runtime.tls import Identity
from veilface_keyvault import folder, keyfiles
from veilface_keyvault.folder import steady
from veilface_keyvault.rpc import CALLERS, Keyvault
from veilface_keyvault.settings import KeyvaultSettings
from veilface_keyvault.wrapping import Keyring
from veilface_keyvault.wrapping.choice import open_wrapping_key
from veilface_rpc.v1.keyvault_pb2_grpc import add_KeyvaultServiceServicer_to_server

log = logging.getLogger(__name__)

_CHECK_SECONDS = 1


def serve(settings: KeyvaultSettings, life: service.Life) -> None:
    arithmetic.backend()  # A wrong setting is refused now, and not by the first search.
    with folder.alone(settings.keys_dir):
        wrapping_key = _opened(settings)
        keyvault = Keyvault(settings.keys_dir, wrapping_key, settings.key_lease_seconds, settings.ledger)
        add = partial(add_KeyvaultServiceServicer_to_server, keyvault)
        with serving(Address(settings.host, settings.port), Identity(settings.tls_dir), add, CALLERS):
            # On a thread of its own, so that an HSM that hangs cannot keep a loan from ending.
            threading.Thread(target=_follow_readiness, args=(wrapping_key, life), daemon=True).start()
            for _ in service.ticks_until(life.stopping):
                keyvault.loans.expire()


def _opened(settings: KeyvaultSettings) -> Keyring:
    has_keys = keyfiles.has_keys(settings.keys_dir)
    wrapping_key = open_wrapping_key(settings, has_keys=has_keys)
    if has_keys and not keyfiles.data_keys_in(settings.keys_dir, wrapping_key):
        raise Explained(
            "None of the stored keys opens with this wrapping key. Use the token or the file that wrapped them, "
            "or bring them to this one with `veilface keys move`."
        )
    # Every release that has a records key has a ledger. The new one must not pass for the one that was lost.
    if any(settings.keys_dir.glob("records/*.key")) and not (ledger := Ledger(settings.ledger)).path.exists():
        write_private(ledger.gap_marker, b"")
    with suppress(Problem), steady(settings.keys_dir, 0):
        folder.sweep(settings.keys_dir)
    for warning in wrapping_key.warnings:
        log.warning("%s", warning)
    return wrapping_key


def _follow_readiness(wrapping_key: Keyring, life: service.Life) -> None:
    while True:
        try:
            wrapping_key.check()
            life.ready.set()
        except Problem as problem:
            if life.ready.is_set():
                log.error("%s", problem.detail)
            life.ready.clear()
        if life.stopping.wait(_CHECK_SECONDS):
            return


if __name__ == "__main__":
    service.run("keyvault", KeyvaultSettings, serve)
