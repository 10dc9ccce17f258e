"""A backup of the keys: a tar archive of keyvault's folder, with a member `version`.

Version 2 ends with `SHA256SUMS`, which lists every other file. Version 1 has no such list.
"""

import hashlib
import shutil
import tarfile
from pathlib import Path

from veilface.errors import Explained
from veilface.files import sync

_VERSION, _SUMS = "version", "SHA256SUMS"


def pack(folder: Path, target: Path) -> None:
    (folder / _VERSION).write_text("2\n")
    sums = _sums(folder)
    with tarfile.open(target, "w") as archive:
        for path in sorted(folder.iterdir(), key=lambda path: (path.name != _VERSION, path.name)):
            archive.add(path, path.name)
        (folder / _SUMS).write_bytes(sums)
        archive.add(folder / _SUMS, _SUMS)


def unpack(source: Path, folder: Path) -> None:
    try:
        _extract(source, folder)
        version, sums = (folder / _VERSION).read_bytes(), folder / _SUMS
        if version != b"1\n" and (version != b"2\n" or sums.read_bytes() != _sums(folder)):
            raise tarfile.TarError
    except (tarfile.TarError, FileNotFoundError, FileExistsError, IsADirectoryError, NotADirectoryError, ValueError):
        source.stat()
        raise Explained(
            f"{source} is not a backup of Veilface's keys, or is damaged or cut short, or is from a newer release."
        ) from None
    for path in folder.rglob("*"):
        path.chmod(0o700 if path.is_dir() else 0o600)
        sync(path)


def _extract(source: Path, folder: Path) -> None:
    with source.open("rb") as file, tarfile.open(fileobj=file, mode="r:") as archive:
        # Not extractall, which has no safe filter in Debian 12's Python.
        for member in archive:
            path = folder / member.name
            if not (path.resolve().is_relative_to(folder.resolve()) and (member.isdir() or member.isfile())):
                raise tarfile.TarError
            (path if member.isdir() else path.parent).mkdir(mode=0o700, parents=True, exist_ok=True)
            if content := archive.extractfile(member):
                with path.open("wb") as copy:
                    shutil.copyfileobj(content, copy)
        # tarfile takes a damaged or missing header for the end.
        file.seek(archive.offset)
        if file.read(2 * tarfile.BLOCKSIZE) != bytes(2 * tarfile.BLOCKSIZE):
            raise tarfile.TarError


def _sums(folder: Path) -> bytes:
    """As sha256sum writes them."""
    names = sorted(path.relative_to(folder).as_posix() for path in folder.rglob("*") if path.is_file())
    lines = (f"{hashlib.sha256((folder / name).read_bytes()).hexdigest()}  {name}\n" for name in names if name != _SUMS)
    return "".join(lines).encode(errors="surrogateescape")
