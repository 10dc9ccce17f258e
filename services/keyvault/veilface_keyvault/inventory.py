"""Every key that keyvault holds: listing, renewing and destroying them. Auth knows which are still needed."""

import os
from collections.abc import Iterator
from pathlib import Path

from veilface.errors import Problem
from veilface_keyvault import keyfiles
from veilface_keyvault.engine_keys import EngineKeys
from veilface_keyvault.keyfiles import KeyFolder
from veilface_keyvault.photo_keys import PhotoKeys
from veilface_keyvault.wrapping import Keyring
from veilface_rpc.v1.keyvault_pb2 import ListKeysResponse

Key = ListKeysResponse.Key

_WRAPPING = "wrapping-"


class Inventory:
    def __init__(self, keys_dir: Path, keyring: Keyring) -> None:
        self.engines = EngineKeys(keys_dir, keyring)
        self.photos = PhotoKeys(keys_dir, keyring)
        self.records = KeyFolder(keys_dir / "records", keyring)
        self.signing = KeyFolder(keys_dir / "signing", keyring)
        self._keyring = keyring
        self._folders = {"engine": self.engines.folder, "photos": self.photos.folder, "records": self.records}

    def ids(self) -> set[str]:
        return {key_id for folder in self._folders.values() for key_id in folder.ids()}

    def keys(self) -> Iterator[Key]:
        for key in self.engines.folder.usable():
            yield Key(id=key.id, kind="engine", engine_id=key.description["engine_id"])
        for key, current in self.photos.kept():
            yield Key(id=key.id, kind="photos", current=current, may_seal_files="use" not in key.description)
        for key_id in self.records.ids():
            yield Key(id=key_id, kind="records")
        generations = self._keyring.generations()
        for generation in generations:
            yield Key(id=f"{_WRAPPING}{generation}", kind="wrapping", current=generation == generations[-1])

    def renew(self, kind: str) -> str:
        if kind == "records":
            return self.records.create({}, [b""], os.urandom(32))
        if kind == "photos":
            self.photos.renew()
        elif kind == "wrapping":
            with keyfiles.changing:
                self._keyring.renew()
                self._rewrap()
        else:
            raise Problem("invalid_request", "Only records, photos and wrapping keys are renewed this way.")
        return ""

    def destroy(self, kind: str, key_id: str) -> None:
        if kind in ("photos", "wrapping") and any(key.id == key_id and key.current for key in self.keys()):
            raise Problem("conflict", f"Key {key_id} is the one in use. Rotate it first.")
        if kind in self._folders:
            self._folders[kind].destroy(key_id)
        elif kind == "wrapping" and (generation := key_id.removeprefix(_WRAPPING)).isdecimal():
            with keyfiles.changing:
                self._rewrap()  # A renewal that was cut short leaves some files under the old key.
                self._keyring.destroy(int(generation))
        else:
            raise Problem("not_found", "There is no such key.")

    def _rewrap(self) -> None:
        for folder in (*self._folders.values(), self.signing):
            folder.rewrap()
