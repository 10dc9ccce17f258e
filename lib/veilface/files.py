"""Reading a file within a limit, and writing a private one so that a crash leaves all of it or none."""

import os
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from veilface.errors import Explained, Problem

# Of up to four bytes each, and a name has at most 255.
_NAME_CHARACTERS = 56


class Taken(Explained):
    def __init__(self, path: Path) -> None:
        super().__init__(f"{path} exists. Choose another name, or give --force.")


def read_at_most(path: Path, limit: int, what: str) -> bytes:
    """A pipe or a device has no size to ask for."""
    with path.open("rb") as file:
        if path.stat().st_size > limit or len(content := file.read(limit + 1)) > limit:
            raise Problem("too_large", f"{path} is over {limit >> 20} MB, which is the limit for {what}.")
    return content


def read_secret(path: Path) -> str:
    """A key or a password, without the byte-order mark that Windows gives it."""
    return read_at_most(path, 1 << 20, "a key").decode("utf-8-sig", "replace")


def write_private(path: Path, content: bytes, *, overwrite: bool = True) -> None:
    with replacing(path, overwrite=overwrite) as partial:
        partial.write_bytes(content)


@contextmanager
def replacing(path: Path, *, overwrite: bool = True) -> Iterator[Path]:
    """An empty private file to fill, `NAME.RANDOM.partial`, which takes the place of `path` unless the block fails.

    Without `overwrite` it raises Taken if anything has that name by then, however long the block took.
    """
    path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    descriptor, name = tempfile.mkstemp(".partial", f"{path.name[:_NAME_CHARACTERS]}.", path.parent)
    partial = path.with_name(Path(name).name)
    try:
        os.close(descriptor)
        yield partial
        sync(partial)
        partial.replace(path) if overwrite else _name_anew(partial, path)
    finally:
        partial.unlink(missing_ok=True)
    sync(path.parent)


def sync(path: Path) -> None:
    """Flush a file, or a folder's list of names, to the disk."""
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


def _name_anew(partial: Path, path: Path) -> None:
    """A link fails where a rename would replace. FAT and some shares have no links, and must look first."""
    try:
        os.link(partial, path)
    except OSError:
        if os.path.lexists(path):
            raise Taken(path) from None
        partial.replace(path)
