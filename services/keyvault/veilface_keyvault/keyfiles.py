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
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from veilface.errors import Problem
from veilface.files import sync, write_private
from veilface_keyvault.wrapping import CannotUnwrap, WrappingKey
from veilface_keyvault.wrapping.software import rewrap_large, unwrap_large, wrap_large

log = logging.getLogger(__name__)

_HEADER = b"VFKY\x01"
_LENGTH = struct.Struct("<I")

# No file may be written under a wrapping key, or read as it was, while that key is being replaced.
changing = threading.RLock()


@dataclass(frozen=True)
class KeyFile:
    id: str
    description: Mapping[str, Any]
    public: Sequence[bytes] = field(repr=False)
    wrapped_secret: bytes = field(repr=False)
    context: bytes = field(repr=False)


def has_keys(keys_dir: Path) -> bool:
    return any(keys_dir.glob("*/*.key"))


class KeyFolder:
    def __init__(self, path: Path, wrapping_key: WrappingKey) -> None:
        self._path = path
        self._wrapping_key = wrapping_key
        self._checked: dict[str, KeyFile] = {}

    def ids(self) -> list[str]:
        return sorted(path.stem for path in self._path.glob("*.key"))

    def create(self, description: Mapping[str, Any], public: Sequence[bytes], secret: bytes) -> str:
        key_id = os.urandom(16).hex()
        start = _HEADER + _join(json.dumps({"id": key_id, **description}).encode(), *public)
        context = hashlib.sha256(start).digest()
        with changing:
            write_private(self._path / f"{key_id}.key", start + _join(wrap_large(self._wrapping_key, secret, context)))
        return key_id

    def get(self, key_id: str) -> KeyFile:
        if (key := self._checked.get(key_id)) is None:
            with changing:
                key = self._read(key_id)
                self.unwrap(key)
                self._checked[key_id] = key
        return key

    def usable(self) -> Iterator[KeyFile]:
        """A damaged key loses its own data. It must not also stop the others."""
        for key_id in self.ids():
            try:
                yield self.get(key_id)
            except Problem as problem:
                log.error("%s", problem.detail)

    def rewrap(self) -> None:
        with changing:
            for key in self.usable():
                path, wrapped = self._path / f"{key.id}.key", key.wrapped_secret
                fresh = rewrap_large(self._wrapping_key, wrapped, key.context)
                write_private(path, path.read_bytes()[: -len(wrapped)] + fresh)
                del self._checked[key.id]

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
        try:
            return unwrap_large(self._wrapping_key, key.wrapped_secret, key.context)
        except CannotUnwrap as error:
            raise Problem("unavailable", f"Key {key.id}: {error}") from None

    def _read(self, key_id: str) -> KeyFile:
        path = self._path / f"{key_id}.key"
        if not re.fullmatch("[0-9a-f]{32}", key_id) or not path.exists():
            raise Problem("not_found", "There is no such key. Do the database and the keys folder belong together?")
        content = path.read_bytes()
        try:
            described, *public, secret = _split(content)
            description = json.loads(described)
            if description["id"] != key_id:
                raise ValueError
        except (ValueError, KeyError, TypeError, struct.error):
            raise Problem("unavailable", f"The file of key {key_id} is damaged, or from a newer release.") from None
        context = hashlib.sha256(content[: -len(secret) - _LENGTH.size]).digest()
        return KeyFile(key_id, description, public, secret, context)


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
