"""The key pairs that seal images: for each scheme, one for kept photos and one for callers' files.

The lattice scheme's secret key has to go to gpu-crypto, and cannot be taken back, so it shares nothing with the
hybrid scheme's, which never leaves keyvault.
"""

import os
import threading
import time
from pathlib import Path

from veilface.errors import Problem
from veilface.sealing import hybrid
from veilface.sealing.envelope import CannotOpen
from veilface.sealing.keys import SEED_BYTES, SecretKey
from veilface.sealing.schemes import RINGS, Scheme
from veilface_keyvault.keyfiles import Description, KeyFile, KeyFolder
from veilface_keyvault.wrapping import WrappingKey


class PhotoKeys:
    def __init__(self, keys_dir: Path, wrapping_key: WrappingKey) -> None:
        self.folder = KeyFolder(keys_dir / "photos", wrapping_key)
        self._creating = threading.Lock()

    def current(self, scheme: Scheme, for_files: bool = False) -> KeyFile:
        """Made if there is none that opens."""
        with self._creating:
            keys = [key for key in self.used_for(for_files) if _scheme(key) is scheme]
            return max(keys, key=_age) if keys else self._create(scheme, for_files, generation=0)

    def kept(self) -> list[tuple[KeyFile, bool]]:
        """The keys of kept photos, and whether each is its scheme's present one."""
        with self._creating:
            keys = sorted(self.used_for(files=False), key=_age)
        newest = {_scheme(key): key.id for key in keys}
        return [(key, key.id in newest.values()) for key in keys]

    def renew(self) -> None:
        for key, is_current in self.kept():
            if is_current:
                with self._creating:
                    self._create(_scheme(key), for_files=False, generation=_age(key)[0] + 1)

    def decapsulate(self, key_id: str, encapsulation: bytes) -> bytes:
        """The secret key is unwrapped for this call alone."""
        key = self.folder.get(key_id)
        try:
            if _scheme(key) is not Scheme.HYBRID:
                raise CannotOpen
            return hybrid.decapsulate(self.folder.unwrap(key), encapsulation)
        except CannotOpen as error:
            raise Problem("not_found", str(error)) from None

    def lattice_secret(self, key_id: str) -> tuple[Scheme, bytes]:
        key = self.folder.get(key_id)
        if (scheme := _scheme(key)) not in RINGS:
            raise Problem("not_found", "There is no such lattice key.")
        return scheme, self.folder.unwrap(key)

    def used_for(self, files: bool) -> list[KeyFile]:
        return [key for key in self.folder.usable() if (key.description.get("use") == "files") == files]

    def _create(self, scheme: Scheme, for_files: bool, generation: int) -> KeyFile:
        if scheme is Scheme.HYBRID:
            public, secret = hybrid.generate()
        else:
            secret = os.urandom(SEED_BYTES)
            public = SecretKey(RINGS[scheme], secret).public.encoded
        description = Description(scheme=scheme.label, generation=generation, created_at=int(time.time()))
        description["use"] = "files" if for_files else "photos"
        return self.folder.get(self.folder.create(description, [public], secret))


def _age(key: KeyFile) -> tuple[int, int]:
    return key.description.get("generation", 0), key.description["created_at"]


def _scheme(key: KeyFile) -> Scheme:
    return Scheme[key.description["scheme"].upper()]
