"""Every key that keyvault holds: listing, renewing and destroying them. Auth knows which are still needed."""

import os
from collections.abc import Iterator
from pathlib import Path

from veilface.errors import Problem
from veilface.sealing.schemes import Scheme
from veilface_keyvault import folder, keyfiles, signing
from veilface_keyvault.engine_keys import EngineKeys
from veilface_keyvault.folder import steady
from veilface_keyvault.keyfiles import KeyFolder
from veilface_keyvault.photo_keys import PhotoKeys
from veilface_keyvault.signing import Signer, SigningKey, WrappedSigningKey
from veilface_keyvault.wrapping import Keyring
from veilface_rpc.v1.keyvault_pb2 import ListKeysResponse, StatusResponse

Key = ListKeysResponse.Key

_WRAPPING = "wrapping-"


class Inventory:
    def __init__(self, keys_dir: Path, keyring: Keyring) -> None:
        self.engines = EngineKeys(keys_dir, keyring)
        self.photos = PhotoKeys(keys_dir, keyring)
        self._all = {name: KeyFolder(keys_dir / name, keyring) for name in keyfiles.FOLDERS}
        self._all |= {"engines": self.engines.folder, "photos": self.photos.folder}
        self.records, self.id_keys = self._all["records"], self._all["ids"]
        self._keys_dir = keys_dir
        self._keyring = keyring
        self._folders = {"engine": self.engines.folder, "photos": self.photos.folder, "records": self.records}
        self._folders |= {"files": self.photos.folder, "ids": self.id_keys}

    def signer(self) -> Signer:
        in_hsm = self._keyring if isinstance(self._keyring, SigningKey) else None
        for former in self._all["signing"].usable():
            self.remember_signer(former.public[0])
        return Signer(in_hsm or WrappedSigningKey(self._all["signing"]), self._all["verifying"])

    def remember_signer(self, public: bytes) -> None:
        signing.remember(self._all["verifying"], public)

    def make_essentials(self) -> None:
        """At start, not at first use, so that the first backup of the keys has them."""
        if not self.id_keys.usable():
            self.id_keys.create({}, [b""], os.urandom(32))
        for scheme in Scheme:
            for for_files in (False, True):
                self.photos.current(scheme, for_files)

    def status(self) -> StatusResponse:
        self._keyring.check()
        with keyfiles.changing:
            opened = {f"{name}/{key.id}.key": key.id for name, each in self._all.items() for key in each.usable()}
            damaged = [name for name in keyfiles.names_in(self._keys_dir) if name not in opened]
        warnings = [*self._keyring.warnings, *folder.warnings(self._keys_dir)]
        return StatusResponse(warnings=warnings, key_ids=opened.values(), damaged_files=damaged)

    def keys(self) -> Iterator[Key]:
        for key in self.engines.folder.usable():
            yield Key(id=key.id, kind="engine", engine_id=key.description["engine_id"])
        for key, current in self.photos.kept():
            yield Key(id=key.id, kind="photos", current=current, may_seal_files="use" not in key.description)
        for key_id in self.records.ids():
            yield Key(id=key_id, kind="records")
        for kind, keys in (("files", self.photos.used_for(files=True)), ("ids", self.id_keys.usable())):
            yield from (Key(id=key.id, kind=kind, current=True) for key in keys)
        generations = self._keyring.generations()
        for generation in generations:
            yield Key(id=f"{_WRAPPING}{generation}", kind="wrapping", current=generation == generations[-1])

    def renew(self, kind: str) -> str:
        if kind == "records":
            return self.records.create({}, [b""], os.urandom(32))
        if kind == "photos":
            self.photos.renew()
        elif kind == "wrapping":
            with steady(self._keys_dir, 0), keyfiles.changing:
                self._keyring.renew()
                self._rewrap()
        else:
            raise Problem("invalid_request", "Only records, photos and wrapping keys are renewed this way.")
        return ""

    def destroy(self, kind: str, key_id: str) -> None:
        if any(key.id == key_id and key.current for key in self.keys()):
            raise Problem("conflict", f"Key {key_id} is the one in use. Rotate it first.")
        with steady(self._keys_dir, 0), keyfiles.changing:
            if kind in self._folders:
                self._folders[kind].destroy(key_id)
            elif kind == "wrapping" and (generation := key_id.removeprefix(_WRAPPING)).isdecimal():
                # A renewal that was cut short, or passed a file by, leaves some under the old key.
                if stranded := self._rewrap():
                    raise Problem("conflict", f"{key_id} was not destroyed. {folder.does_not_open(stranded)}")
                self._keyring.destroy(int(generation))
            else:
                raise Problem("not_found", "There is no such key.")
            folder.sweep(self._keys_dir)

    def _rewrap(self) -> list[str]:
        """Gives the files that do not open."""
        data_keys = keyfiles.data_keys_in(self._keys_dir, self._keyring)
        for name, data_key in data_keys.items():
            keyfiles.write_wrapped(self._keys_dir / name, data_key, self._keys_dir / name, self._keyring)
        return [name for name in keyfiles.names_in(self._keys_dir) if name not in data_keys]
