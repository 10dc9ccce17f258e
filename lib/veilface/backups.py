"""Backing up a deployment's data and its keys, as two files, and putting them back.

Nothing is replaced until what takes its place has been shown to open. Only auth knows its tables, and only keyvault
its keys, and nothing imports a service. So each does its part in a process of its own.
"""

import json
import os
import re
import sqlite3
import subprocess
import sys
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import charset_normalizer

from veilface import ledger, locks
from veilface.errors import Explained, Problem
from veilface.files import replacing, sync, write_private
from veilface.ids import new_id, now
from veilface.ledger import Ledger, read_lines

_DATABASE, _KEYS = "veilface_auth.storage.backup", "veilface_keyvault.custody"
# Longer than any one change to the keys takes.
_PATIENCE_SECONDS = 60
_SIGNATURE = re.compile(r"eyJ[\w-]*\.[\w-]*\.[\w-]*", re.ASCII)


@dataclass(frozen=True, repr=False)
class Stores:
    database_url: str
    keys: Path
    ledger: Path


def steady(keys_dir: Path, seconds: float = 3) -> AbstractContextManager[int]:
    """No one else destroys or rewraps a key meanwhile. It makes no file, which a backup by root would own."""
    refusal = Problem("unavailable", "The keys are being backed up or changed. Try again shortly.")
    return locks.holding(keys_dir, refusal, seconds)


def back_up(stores: Stores, data_file: Path, keys_file: Path | None, *, overwrite: bool = False) -> None:
    """The data first: while no key can be destroyed, those of a moment later still open it."""
    with replacing(data_file, overwrite=overwrite) as data:
        if keys_file is None:
            _ask(stores, _DATABASE, "dump", stores.database_url, data)
            return
        with replacing(keys_file, overwrite=overwrite) as keys, steady(stores.keys, _PATIENCE_SECONDS):
            needed = _ask(stores, _DATABASE, "dump", stores.database_url, data)
            _ask(stores, _KEYS, "write", keys, needed)
            sync(data)  # A full disk must show before either old file is replaced.


def restore(
    stores: Stores,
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
    needed, unledgered = _ask(stores, _DATABASE, "prepare", stores.database_url, data_file, replace)
    is_recovery = bool(ledgers or receipts or without_ledger)
    _ask(stores, _KEYS, "take_in", keys_file, needed, signed, not is_recovery)
    if is_recovery:
        lines.append(json.dumps({"version": ledger.VERSION, "id": new_id(), "kind": "recovery", "at": str(now())}))
    (kept := Ledger(stores.ledger)).add_new([*lines, *unledgered])
    kept.gap_marker.unlink(missing_ok=True)
    write_private(kept.restore_marker, b"")
    _ask(stores, _DATABASE, "load", stores.database_url, data_file)


def restore_keys(stores: Stores, keys_file: Path) -> None:
    _ask(stores, _KEYS, "take_in", keys_file, [], [], False)


def move_keys(stores: Stores, source: dict[str, object] | None) -> int:
    """`source` has keyvault's settings for the HSM that they are in now."""
    return int(_ask(stores, _KEYS, "move", source))


def answer(*verbs: Callable[..., object]) -> None:
    """The other process's half of `_ask`."""
    os.umask(0o077)
    name, *arguments = json.loads(sys.stdin.readline())
    threading.Thread(target=_end_with_caller, daemon=True).start()
    try:
        reply = {"result": {verb.__name__: verb for verb in verbs}[name](*arguments)}
    except (Explained, OSError, sqlite3.Error) as error:
        reply = {"refusal": str(error)}
    print(json.dumps(reply))


def _end_with_caller() -> None:
    """The caller's locks end with it, so the work must too."""
    os.read(sys.stdin.fileno(), 1)
    os._exit(1)


def _ask(stores: Stores, module: str, verb: str, *arguments: object) -> Any:
    """On standard input, since other users can read a command line."""
    settings = os.environ | {"VEILFACE_KEYS_DIR": str(stores.keys), "VEILFACE_LEDGER_DIR": str(stores.ledger)}
    pipes: dict[str, Any] = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL}
    with subprocess.Popen([sys.executable, "-P", "-m", module], env=settings, text=True, **pipes) as process:
        assert process.stdin and process.stdout  # noqa: S101 (for the type checker)
        print(json.dumps([verb, *arguments], default=os.fspath), file=process.stdin, flush=True)
        printed = process.stdout.read()
        if status := process.wait():
            raise Explained(f"The step `{verb}` ended with status {status}. A file may be damaged.")
    reply = json.loads(printed.splitlines()[-1])  # An HSM's library may print too.
    if "refusal" in reply:
        raise Explained(reply["refusal"])
    return reply["result"]


def _signatures(path: Path) -> Iterator[str]:
    """Of receipts as the API or a command gave them, or of bare signatures."""
    text = str(charset_normalizer.from_path(path).best())
    found = _SIGNATURE.findall(text)
    if not found or len(found) < text.count('"signature"'):
        raise Explained(f"{path} must hold erasure receipts, each with its `signature`.")
    yield from found
