"""Keyvault and auth in the test's own process, on a data folder that can be stopped, backed up and restored."""

import shutil
import subprocess
from contextlib import ExitStack, closing, contextmanager
from types import SimpleNamespace

import pytest

from tests.support.databases import ensure_sqlite
from tests.support.gallery import ADMIN, Gallery
from tests.support.servers import missing
from tests.support.vault import running_vault
from veilface import api
from veilface_auth.storage.database import Database
from veilface_auth.workflows import erase, rotate, upkeep
from veilface_auth.workflows.reseal import Resealer
from veilface_keyvault import __main__ as keyvault
from veilface_keyvault import folder
from veilface_keyvault.inventory import Inventory
from veilface_keyvault.settings import StoreSettings
from veilface_tools import backups
from veilface_tools.embedded.deployment import DataFolder

on_a_file = pytest.mark.parametrize("wrapping", ["file"], indirect=True)


def prepare_token(folder, label, monkeypatch):
    """As an HSM's administrator would. Gives keyvault's settings for it."""
    (folder / "tokens").mkdir(exist_ok=True)
    (folder / "hsm.conf").write_text(f"directories.tokendir = {folder}/tokens\n")
    (folder / "pin").write_text("user-pin\n")
    monkeypatch.setenv("SOFTHSM2_CONF", str(folder / "hsm.conf"))
    making = ["--init-token", "--free", "--label", label, "--pin", "user-pin", "--so-pin", "officer-pin"]
    subprocess.run([shutil.which("softhsm2-util") or missing("SoftHSM2"), *making], check=True, capture_output=True)
    return {"pkcs11_token": label, "pkcs11_pin_file": folder / "pin"}


class Site:
    def __init__(self, path):
        self.data = DataFolder(path)
        self.data.database.parent.mkdir(parents=True)

    @property
    def stores(self):
        return backups.Stores.of(self.data)

    @contextmanager
    def running(self):
        with folder.alone(self.data.keys), ExitStack() as exits:
            keyring = exits.enter_context(closing(keyvault._opened(StoreSettings(keys_dir=self.data.keys))))
            vault = exits.enter_context(running_vault(self.data.path / "tls", self.data.keys, keyring))
            ensure_sqlite(self.data.database)
            database = exits.enter_context(closing(Database(self.data.database_url)))
            database.migrate()
            yield Running(database, vault, Inventory(self.data.keys, keyring), self.data.admin_key)

    def files(self):
        paths = (path for path in self.data.path.rglob("*") if path.is_file() and not path.name.startswith("."))
        return {path: path.read_bytes() for path in paths if path.suffix in (".key", ".db", ".jsonl")}


class Running(Gallery):
    def __init__(self, database, vault, inventory, admin_key_file):
        self.inventory, self._settings = inventory, SimpleNamespace(admin_key_file=admin_key_file)
        super().__init__(database, vault)

    def restart(self):
        super().restart()
        upkeep._catch_up(self.parts, self._settings)

    def rotate(self, kind):
        rotate.rotate(self.parts, ADMIN, api.Rotation(kind=kind, engine="e" if kind == "engine" else None))
        if kind == "wrapping":
            return
        self.settle()
        for sealed in ("records", "photos"):
            Resealer(self.parts, None).reseal(sealed)

    def destroy(self):
        return rotate.destroy(self.parts, ADMIN, api.Destruction()).items

    def receipt(self, erasure):
        return erase.receipt(self.parts, ADMIN, erasure)

    def file_keys(self):
        """The secrets that open callers' sealed images and videos."""
        photos = self.inventory.photos.folder
        return {key.id: photos.unwrap(key) for key in photos.usable() if key.description["use"] == "files"}
