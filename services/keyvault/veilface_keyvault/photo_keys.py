"""The key pairs that seal images: one for each scheme, made when first needed.

The lattice scheme's secret key has to go to gpu-crypto, and cannot be taken back, so it shares nothing with the
hybrid scheme's, which never leaves keyvault.
"""

import logging
import os
import threading
import time
from collections.abc import Iterator
from pathlib import Path

from veilface.errors import Problem
from veilface.sealing import hybrid
from veilface.sealing.envelope import CannotOpen
from veilface.sealing.keys import SEED_BYTES, SecretKey
from veilface.sealing.schemes import RINGS, Scheme
from veilface_keyvault.keyfiles import KeyFile, KeyFolder
from veilface_keyvault.wrapping import WrappingKey

log = logging.getLogger(__name__)


class PhotoKeys:
    def __init__(self, keys_dir: Path, wrapping_key: WrappingKey) -> None:
        self._folder = KeyFolder(keys_dir / "photos", wrapping_key)
        self._creating = threading.Lock()

    def current(self, scheme: Scheme) -> KeyFile:
        with self._creating:
            keys = [key for key in self._usable() if _scheme(key) is scheme]
            if keys:
                return max(keys, key=lambda key: key.description["created_at"])
            if scheme is Scheme.HYBRID:
                public, secret = hybrid.generate()
            else:
                secret = os.urandom(SEED_BYTES)
                public = SecretKey(RINGS[scheme], secret).public.encoded
            description = {"scheme": scheme.label, "created_at": int(time.time())}
            return self._folder.get(self._folder.create(description, [public], secret))

    def decapsulate(self, key_id: str, encapsulation: bytes) -> bytes:
        """The secret key is unwrapped for this call alone."""
        key = self._folder.get(key_id)
        try:
            if _scheme(key) is not Scheme.HYBRID:
                raise CannotOpen
            return hybrid.decapsulate(self._folder.unwrap(key), encapsulation)
        except CannotOpen as error:
            raise Problem("not_found", str(error)) from None

    def lattice_secret(self, key_id: str) -> tuple[Scheme, bytes]:
        key = self._folder.get(key_id)
        if (scheme := _scheme(key)) not in RINGS:
            raise Problem("not_found", "There is no such lattice key.")
        return scheme, self._folder.unwrap(key)

    def _usable(self) -> Iterator[KeyFile]:
        """A damaged key loses its own photos. It must not also stop new ones."""
        for key_id in self._folder.ids():
            try:
                yield self._folder.get(key_id)
            except Problem as problem:
                log.error("%s", problem.detail)


def _scheme(key: KeyFile) -> Scheme:
    return Scheme[key.description["scheme"].upper()]
