"""The commands that work on a deployment's own folders, and not through its API."""

import glob
import os
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from veilface.errors import Explained
from veilface_tools.cli.options import DEFAULT_DATA, DataDir, Force, check_target
from veilface_tools.cli.output import say, warn
from veilface_tools.embedded.deployment import DataFolder, locked

if TYPE_CHECKING:
    from veilface_tools.backups import Stores

app = typer.Typer()
keys_app = typer.Typer()

DataFile = Annotated[Path, typer.Argument(metavar="FILE", help="The data: people and ciphertexts, and no key.")]
KeysFile = Annotated[Path | None, typer.Option("--keys", help="The keys. Keep this file apart from the data.")]


@app.command()
def backup(file: DataFile, keys: KeysFile = None, data: DataDir = DEFAULT_DATA, force: Force = False) -> None:
    """Copy the data to one file, and the keys to another. Veilface may be running."""
    folder, stores = _opened(data)
    if (stores.database_url == folder.database_url and not folder.database.exists()) or (
        keys and not stores.keys.keys_dir.is_dir()
    ):
        raise _no_data(data)
    for target in filter(None, (file, keys)):
        check_target(target, force)
        places = folder.path, stores.keys.keys_dir, stores.keys.ledger
        if any(target.resolve().is_relative_to(place.resolve()) for place in places):
            raise Explained(f"{target} is inside what is being backed up. Put the backup somewhere else.")
    if keys and keys.resolve() == file.resolve():
        raise Explained("The data and the keys go in two files.")
    stores.back_up(file, keys, overwrite=force)
    say(f"The data is in {file}." + (f" The keys are in {keys}." if keys else ""))
    for target in filter(None, (file, keys)):
        for copy in target.parent.glob(f"{glob.escape(target.name)}.*.partial"):
            warn(f"{copy} may be from a backup that was killed. If so, delete it: it holds as much as a whole one.")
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
    receipt: Annotated[list[Path] | None, typer.Option(help="A file of signed erasure receipts. Repeatable.")] = None,
    without_ledger: Annotated[bool, typer.Option("--without-ledger", help="Go on though the ledger is lost.")] = False,
    replace: Annotated[bool, typer.Option("--replace", help="Discard the data that is there.")] = False,
) -> None:
    """Put a backup back, while Veilface is stopped. Its next start does every later erasure again."""
    folder, stores = _opened(data)
    with locked(folder.path):
        stores.restore(file, keys, ledger or (), receipt or (), without_ledger=without_ledger, replace=replace)
        folder.remember_settings()
    say("Restored. The next start replays the ledger before it serves.")
    if leftover := folder.leftover():
        warn(leftover)


@keys_app.command("restore")
def restore_keys(
    file: Annotated[Path, typer.Argument(metavar="KEYS", help="A backup of the keys.")], data: DataDir = DEFAULT_DATA
) -> None:
    """Put back encryption keys that are lost or damaged, while Veilface is stopped. The data stays as it is."""
    folder, stores = _opened(data)
    if not stores.keys.keys_dir.is_dir() and not folder.path.is_dir():
        raise _no_data(data)
    stores.restore_keys(file)
    say(f"Every key of {file} is now in {stores.keys.keys_dir}, and opens.")


@keys_app.command("move")
def move_keys(
    data: DataDir = DEFAULT_DATA,
    from_module: Annotated[Path | None, typer.Option(help="The PKCS#11 library of the HSM that has them now.")] = None,
    from_token: Annotated[str, typer.Option(help="Its token's label.")] = "veilface",  # noqa: S107 (a label)
    from_pin_file: Annotated[Path | None, typer.Option(exists=True, help="A file with its user PIN.")] = None,
) -> None:
    """Move the encryption keys to the HSM in VEILFACE_PKCS11_MODULE, or else to SoftHSM2, while Veilface is stopped."""
    if (from_module is None) != (from_pin_file is None):
        raise Explained("Give --from-module and --from-pin-file together.")
    _, stores = _opened(data)
    if not stores.keys.keys_dir.is_dir():
        raise _no_data(data)
    token = {"pkcs11_module": from_module, "pkcs11_token": from_token, "pkcs11_pin_file": from_pin_file}
    moved = stores.move_keys(stores.keys.model_copy(update=token) if from_module else None)
    say(f"Moved {moved:,} keys." if moved else "The keys are in that HSM already.")
    say("Start Veilface with these same settings, and back the keys up again.")
    warn("Older backups of the keys still open with the old wrapping key. Delete them once you have a new one.")


def _no_data(data: Path) -> Explained:
    return Explained(f"There is no Veilface data in {data}. Name its folder with --data.")


def _opened(data: Path) -> tuple[DataFolder, "Stores"]:
    from veilface_tools.backups import Stores  # It takes a second, which no other command should wait for.

    folder = DataFolder(data.absolute())
    folder.require_settings()
    os.umask(0o077)
    return folder, Stores.of(folder)
