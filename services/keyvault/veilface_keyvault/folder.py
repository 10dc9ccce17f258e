"""The keys folder as a whole: who may change it when, and what a crash or a restore leaves in it."""

import shutil
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from pathlib import Path

from veilface.errors import Explained, Problem
from veilface.files import sync
from veilface.runtime import locks
from veilface_keyvault import keyfiles
from veilface_keyvault.wrapping.choice import KEY_FILE, TOKEN_FOLDER

SET_ASIDE = "set-aside"
_STAGED, _MOVED = ".staged", ".moved"
_OLD_KEY_IS_THERE = "old-key-is-there"


@contextmanager
def alone(keys_dir: Path) -> Iterator[None]:
    """For keyvault while it runs, or else for a command that changes the folder."""
    keys_dir.mkdir(mode=0o700, parents=True, exist_ok=True)
    refusal = Explained(f"Keyvault is running on {keys_dir}, or another command is changing it. Stop that first.")
    with locks.holding(keys_dir / ".running", refusal):
        _finish_move(keys_dir)
        yield


def steady(keys_dir: Path, seconds: float = 3) -> AbstractContextManager[int]:
    """No one else destroys or rewraps a key meanwhile. It makes no file, which a backup by root would own."""
    refusal = Problem("unavailable", "The keys are being backed up or changed. Try again shortly.")
    return locks.holding(keys_dir, refusal, seconds)


@contextmanager
def staging(keys_dir: Path) -> Iterator[Path]:
    """An empty folder, beside the keys so that none is written anywhere else. The caller holds `steady`."""
    sweep(keys_dir)
    (staged := keys_dir / _STAGED).mkdir(mode=0o700)
    try:
        yield staged
    finally:
        shutil.rmtree(staged, ignore_errors=True)


def sweep(keys_dir: Path) -> None:
    """Copies that a killed process left would outlive the destruction of their keys. The caller holds `steady`."""
    shutil.rmtree(keys_dir / _STAGED, ignore_errors=True)
    with keyfiles.changing:
        for place in (keys_dir, *(keys_dir / name for name in keyfiles.FOLDERS)):
            for path in place.glob("*.partial"):
                path.unlink()


def replace_with(staged: Path) -> None:
    """Its key files, and its wrapping key or none, take the place of the folder's. One rename decides it."""
    (staged / _OLD_KEY_IS_THERE).touch(0o600)
    for path in (*staged.rglob("*"), staged):
        sync(path)
    staged.rename(staged.with_name(_MOVED))
    sync(staged.parent)
    _finish_move(staged.parent)


def is_mid_move(keys_dir: Path) -> bool:
    return (keys_dir / _MOVED).exists()


def warnings(keys_dir: Path) -> list[str]:
    found = f"A restore put key files that did not open in `{SET_ASIDE}`, in keyvault's folder. "
    advice = "Destroying keys does not reach them, so delete it once you know that nothing needs them."
    return [found + advice] * (keys_dir / SET_ASIDE).exists()


def does_not_open(names: Sequence[str]) -> str:
    return (
        f"{len(names)} key file(s) do not open, such as {names[0]}. Run `veilface keys restore` with a backup or, "
        "if a key is lost for good, take its file out of keyvault's folder, and see `veilface keys abandon`."
    )


def _finish_move(keys_dir: Path) -> None:
    """Each step can be taken again."""
    if not is_mid_move(keys_dir):
        return
    moved = keys_dir / _MOVED
    if (moved / _OLD_KEY_IS_THERE).exists():
        (keys_dir / KEY_FILE).unlink(missing_ok=True)
        if (keys_dir / TOKEN_FOLDER).exists():
            shutil.rmtree(keys_dir / TOKEN_FOLDER)
        sync(keys_dir)
        (moved / _OLD_KEY_IS_THERE).unlink()
        sync(moved)
    for name in (*keyfiles.names_in(moved), KEY_FILE, TOKEN_FOLDER):
        if (moved / name).exists():
            (keys_dir / name).parent.mkdir(mode=0o700, exist_ok=True)
            sync((moved / name).replace(keys_dir / name).parent)
    shutil.rmtree(moved)
    sync(keys_dir)
