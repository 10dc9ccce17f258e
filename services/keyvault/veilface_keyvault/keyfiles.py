"""Key pairs on disk: one file each, changed only to wrap its data key anew.

    "VFKY" | version: 1 | fields, each after its length (4 bytes, little-endian):
    description (JSON) | one or more public parts | secret

The secret is a data key wrapped by the wrapping key (60 bytes), then the secret key under that data key.
Both are bound to a hash of everything before them,
so a changed public key or description is noticed.
"""

import hashlib
import json
import logging
import os
import re
import struct
import threading
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal, TypedDict

from veilface.errors import Problem
from veilface.files import replacing, sync, write_private
from veilface_keyvault.wrapping import CannotUnwrap, WrappingKey
from veilface_keyvault.wrapping.software import WRAPPED_DATA_KEY, SoftwareKey, unwrap_large, wrap_large

log = logging.getLogger(__name__)

_HEADER = b"VFKY\x01"
_LENGTH = struct.Struct("<I")
FOLDERS = ("engines", "photos", "records", "ids", "signing", "verifying")
# No file may be written under a wrapping key, or read as it was, while that key is being replaced.
changing = threading.RLock()


class Damaged(Problem):
    """The fault is in one key's file. An HSM that does not answer is another Problem."""

    def __init__(self, key_id: str, fault: str) -> None:
        super().__init__("unavailable", f"Key {key_id}: {fault}")


class Description(TypedDict, total=False):
    # Of an engine's key.
    engine_id: str
    dimension: int
    # Of a photo key. An early one has no `use` or `generation`.
    scheme: str
    use: Literal["photos", "files"]
    generation: int
    created_at: int


@dataclass(frozen=True)
class KeyFile:
    id: str
    description: Description
    public: Sequence[bytes] = field(repr=False)
    wrapped_secret: bytes = field(repr=False)
    context: bytes = field(repr=False)


def names_in(keys_dir: Path) -> list[str]:
    """Every key file, as `folder/id.key`."""
    return sorted(f"{folder}/{path.name}" for folder in FOLDERS for path in (keys_dir / folder).glob("[!.]*.key"))


def has_keys(keys_dir: Path) -> bool:
    return bool(names_in(keys_dir))


def public_of(path: Path) -> bytes:
    return _parse(path, _content(path)).public[0]


def data_keys_in(keys_dir: Path, wrapping_key: WrappingKey) -> dict[str, bytes]:
    """By name, of the files that open whole."""
    found = {}
    for name in names_in(keys_dir):
        with suppress(Damaged, CannotUnwrap):
            key = _parse(keys_dir / name, _content(keys_dir / name))
            data_key = wrapping_key.unwrap(key.wrapped_secret[:WRAPPED_DATA_KEY], key.context)
            SoftwareKey(data_key).unwrap(key.wrapped_secret[WRAPPED_DATA_KEY:], key.context)
            found[name] = data_key
    return found


def write_wrapped(source: Path, data_key: bytes, target: Path, wrapping_key: WrappingKey) -> None:
    """The same key under another wrapping key. What was written is opened before it replaces anything."""
    key = _parse(source, content := _content(source))
    fresh = wrapping_key.wrap(data_key, key.context) + key.wrapped_secret[WRAPPED_DATA_KEY:]
    with replacing(target) as partial:
        partial.write_bytes(content[: -len(fresh)] + fresh)
        _unwrap(_parse(target, partial.read_bytes()), wrapping_key)


class KeyFolder:
    def __init__(self, path: Path, wrapping_key: WrappingKey) -> None:
        self._path = path
        self._wrapping_key = wrapping_key
        # With what the file looked like then: a copy in memory must not hide that the one on disk is lost.
        self._checked: dict[str, tuple[tuple[int, ...], KeyFile]] = {}

    def ids(self) -> list[str]:
        return sorted(path.stem for path in self._path.glob("[!.]*.key"))

    def create(
        self, description: Description, public: Sequence[bytes], secret: bytes, key_id: str | None = None
    ) -> str:
        key_id = key_id or os.urandom(16).hex()
        start = _HEADER + _join(json.dumps({"id": key_id, **description}).encode(), *public)
        context = hashlib.sha256(start).digest()
        with changing:
            write_private(self._path / f"{key_id}.key", start + _join(wrap_large(self._wrapping_key, secret, context)))
        return key_id

    def get(self, key_id: str) -> KeyFile:
        path = self._path / f"{key_id}.key"
        try:
            if not re.fullmatch("[0-9a-f]{32}", key_id):
                raise FileNotFoundError
            facts = path.stat()
        except FileNotFoundError:
            detail = "There is no such key. Do the database and the keys folder belong together?"
            raise Problem("not_found", detail) from None
        looks = facts.st_ino, facts.st_size, facts.st_ctime_ns
        if (checked := self._checked.get(key_id)) is None or checked[0] != looks:
            with changing:
                self.unwrap(key := _parse(path, _content(path)))
                checked = self._checked[key_id] = looks, key
        return checked[1]

    def usable(self) -> list[KeyFile]:
        """A damaged key loses its own data. It must not also stop the others."""
        keys = []
        for key_id in self.ids():
            try:
                keys.append(self.get(key_id))
            except Problem as problem:
                if not isinstance(problem, Damaged) and problem.code != "not_found":
                    raise
                log.error("%s", problem.detail)
        return keys

    def destroy(self, key_id: str) -> None:
        with changing:
            self._checked.pop(key_id, None)
            if key_id in self.ids():
                path = self._path / f"{key_id}.key"
                doomed = path.rename(path.with_suffix(".destroyed"))
                with doomed.open("r+b") as file:  # Where the file system writes in place, this leaves no copy.
                    file.write(bytes(doomed.stat().st_size))
                    file.flush()
                    os.fsync(file.fileno())
            for doomed in self._path.glob("*.destroyed"):
                doomed.unlink()
                sync(self._path)

    def unwrap(self, key: KeyFile) -> bytes:
        return _unwrap(key, self._wrapping_key)


def _unwrap(key: KeyFile, wrapping_key: WrappingKey) -> bytes:
    try:
        return unwrap_large(wrapping_key, key.wrapped_secret, key.context)
    except CannotUnwrap as error:
        raise Damaged(key.id, str(error)) from None


def _content(path: Path) -> bytes:
    try:
        return path.read_bytes()
    except OSError as error:
        raise Damaged(path.stem, f"Its file cannot be read: {error.strerror}.") from None


def _parse(path: Path, content: bytes) -> KeyFile:
    try:
        described, *public, secret = _split(content)
        description = json.loads(described)
        if description["id"] != path.stem:
            raise ValueError
    except (ValueError, KeyError, TypeError, struct.error):
        raise Damaged(path.stem, "Its file is damaged, or from a newer release.") from None
    context = hashlib.sha256(content[: -len(secret) - _LENGTH.size]).digest()
    return KeyFile(path.stem, description, public, secret, context)


def _join(*fields: bytes) -> bytes:
    return b"".join(_LENGTH.pack(len(content)) + content for content in fields)


def _split(content: bytes) -> list[bytes]:
    if not content.startswith(_HEADER):
        raise ValueError
    fields, at = [], len(_HEADER)
    while at < len(content):
        start = at + _LENGTH.size
        at = start + _LENGTH.unpack_from(content, at)[0]
        fields.append(content[start:at])
    return fields
