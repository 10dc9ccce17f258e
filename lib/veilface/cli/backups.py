from pathlib import Path
from typing import Annotated

import typer

from veilface import backups
from veilface.cli.options import DEFAULT_DATA, DataDir, Force, check_target
from veilface.cli.output import say, warn
from veilface.embedded.deployment import DataFolder, locked
from veilface.errors import Explained
from veilface.ledger import Ledger
from veilface.settings import DatabaseSettings

app = typer.Typer()

DataFile = Annotated[Path, typer.Argument(metavar="FILE", help="The data: people and ciphertexts, and no key.")]
KeysFile = Annotated[Path | None, typer.Option("--keys", help="The keys. Keep this file apart from the data.")]


class _Settings(DatabaseSettings):
    keys_dir: Path | None = None
    ledger_dir: Path | None = None


@app.command()
def backup(file: DataFile, keys: KeysFile = None, data: DataDir = DEFAULT_DATA, force: Force = False) -> None:
    """Copy the data to one file, and the keys to another. Veilface may be running."""
    folder = DataFolder(data.absolute())
    stores = _stores(folder)
    if (stores.database_url == folder.database_url and not folder.database.exists()) or (
        keys and not stores.keys.is_dir()
    ):
        raise Explained(f"There is no Veilface data in {data}. Name its folder with --data.")
    for target in filter(None, (file, keys)):
        check_target(target, force)
        if any(target.resolve().is_relative_to(live.resolve()) for live in (folder.path, stores.keys, stores.ledger)):
            raise Explained(f"{target} is inside what is being backed up. Put the backup somewhere else.")
    if keys and keys.resolve() == file.resolve():
        raise Explained("The data and the keys go in two files.")
    backups.back_up(stores, file, keys)
    say(f"The data is in {file}." + (f" The keys are in {keys}." if keys else ""))
    if keys is None:
        warn("No key was copied, and the data is of no use without them. Give --keys FILE.")
    elif keys.resolve().parent == file.resolve().parent:
        warn("Move the two files apart. Whoever has both can read every template, photo and name.")


@app.command()
def restore(
    file: DataFile,
    keys: KeysFile = None,
    data: DataDir = DEFAULT_DATA,
    ledger: Annotated[list[Path] | None, typer.Option(help="A later copy of ledger.jsonl. Repeatable.")] = None,
    without_ledger: Annotated[bool, typer.Option("--without-ledger", help="Go on though the ledger is lost.")] = False,
    replace: Annotated[
        bool, typer.Option("--replace", help="Discard the data, and with --keys the keys, that are there.")
    ] = False,
) -> None:
    """Put a backup back, while Veilface is stopped. Its next start does every later erasure again."""
    folder = DataFolder(data.absolute())
    stores = _stores(folder)
    if not replace and (
        folder.database.exists() or stores.database_url != folder.database_url or (keys and stores.has_keys)
    ):
        raise Explained("This would discard what is stored now. Back that up, and give --replace.")
    if not (ledger or without_ledger or Ledger(stores.ledger).path.exists()):
        raise Explained(
            f"There is no ledger in {stores.ledger}, so people who were erased after the backup would come back. "
            "Give --ledger with its latest copy, or else --without-ledger."
        )
    folder.path.mkdir(mode=0o700, parents=True, exist_ok=True)
    with locked(folder.path):
        backups.restore(stores, file, keys, ledger or [])
    say("Restored. The next start replays the ledger before it serves.")


def _stores(folder: DataFolder) -> backups.Stores:
    settings = _Settings()
    keys = settings.keys_dir or folder.keys
    return backups.Stores(
        settings.connection_url() or folder.database_url, keys, settings.ledger_dir or keys / "ledger"
    )
