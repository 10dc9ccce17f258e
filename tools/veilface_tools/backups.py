"""Backing up a deployment's data and its keys, as two files, and putting them back.

Nothing is replaced until what takes its place has been shown to open.
"""

import json
import os
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Self

import charset_normalizer

from veilface.errors import Explained
from veilface.files import replacing, sync, write_private
from veilface.runtime import ledger
from veilface.runtime.ids import new_id, now
from veilface.runtime.ledger import Ledger, read_lines
from veilface.runtime.settings import DatabaseSettings, read_settings
from veilface_auth.workflows import back_up as data_backup
from veilface_keyvault import folder
from veilface_keyvault.custody import backup as keys_backup
from veilface_keyvault.custody import moving
from veilface_keyvault.settings import StoreSettings
from veilface_tools.embedded.deployment import DataFolder

# Longer than any one change to the keys takes.
_PATIENCE_SECONDS = 60
_SIGNATURE = re.compile(r"eyJ[\w-]*\.[\w-]*\.[\w-]*", re.ASCII)


@dataclass(frozen=True, repr=False)
class Stores:
    database_url: str
    keys: StoreSettings

    @classmethod
    def of(cls, data: DataFolder) -> Self:
        """The folder's own, unless the environment names others."""
        keys = read_settings(StoreSettings, keys_dir=os.environ.get("VEILFACE_KEYS_DIR") or data.keys)
        return cls(read_settings(DatabaseSettings).connection_url() or data.database_url, keys)

    def back_up(self, data_file: Path, keys_file: Path | None, *, overwrite: bool = False) -> None:
        """The data first: while no key can be destroyed, those of a moment later still open it."""
        with replacing(data_file, overwrite=overwrite) as data:
            if keys_file is None:
                data_backup.dump(self.database_url, data)
                return
            with (
                replacing(keys_file, overwrite=overwrite) as keys,
                folder.steady(self.keys.keys_dir, _PATIENCE_SECONDS),
            ):
                needed = data_backup.dump(self.database_url, data)
                keys_backup.write(self.keys, keys, needed)
                sync(data)  # A full disk must show before either old file is replaced.

    def restore(
        self,
        data_file: Path,
        keys_file: Path | None,
        ledgers: Sequence[Path] = (),
        receipts: Sequence[Path] = (),
        *,
        without_ledger: bool = False,
        replace: bool = False,
    ) -> None:
        """Only the data is replaced. The keys and the ledger only ever grow."""
        lines = [line for path in ledgers for line in read_lines(path)]
        signed = [(str(path), signature) for path in receipts for signature in _signatures(path)]
        needed, unledgered = data_backup.prepare(self.database_url, data_file, replace)
        is_recovery = bool(ledgers or receipts or without_ledger)
        with folder.alone(self.keys.keys_dir):
            keys_backup.take_in(self.keys, keys_file, needed, signed, needs_ledger=not is_recovery)
        if is_recovery:
            lines.append(json.dumps({"version": ledger.VERSION, "id": new_id(), "kind": "recovery", "at": str(now())}))
        (kept := Ledger(self.keys.ledger)).add_new([*lines, *unledgered])
        kept.gap_marker.unlink(missing_ok=True)
        write_private(kept.restore_marker, b"")
        data_backup.load(self.database_url, data_file)

    def restore_keys(self, keys_file: Path) -> None:
        with folder.alone(self.keys.keys_dir):
            keys_backup.take_in(self.keys, keys_file, needs_ledger=False)

    def move_keys(self, source: StoreSettings | None) -> int:
        """`source` has keyvault's settings for the HSM that they are in now."""
        with folder.alone(self.keys.keys_dir):
            return moving.move(self.keys, source)


def _signatures(path: Path) -> Iterator[str]:
    """Of receipts as the API or a command gave them, or of bare signatures."""
    text = str(charset_normalizer.from_path(path).best())
    found = _SIGNATURE.findall(text)
    if not found or len(found) < text.count('"signature"'):
        raise Explained(f"{path} must hold erasure receipts, each with its `signature`.")
    yield from found
