"""What `veilface backup`, `restore` and `keys move` ask of the keys folder: see veilface.backups."""

from pathlib import Path
from typing import Any

from veilface.backups import answer
from veilface.service import read_settings
from veilface_keyvault import folder
from veilface_keyvault.custody import backup, moving
from veilface_keyvault.settings import StoreSettings


def write(target: str, needed: list[str]) -> None:
    backup.write(read_settings(StoreSettings), Path(target), needed)


def take_in(source: str | None, needed: list[str], receipts: list[list[str]], needs_ledger: bool) -> None:
    settings = read_settings(StoreSettings)
    with folder.alone(settings.keys_dir):
        backup.take_in(settings, Path(source) if source else None, needed, receipts, needs_ledger=needs_ledger)


def move(source: dict[str, Any] | None) -> int:
    settings = read_settings(StoreSettings)
    with folder.alone(settings.keys_dir):
        return moving.move(settings, StoreSettings(**source) if source else None)


if __name__ == "__main__":
    answer(write, take_in, move)
