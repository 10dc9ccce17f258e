"""Key pairs on disk: one file each, never changed.

    "VFKY" | version: 1 | fields, each after its length (4 bytes, little-endian):
    description (JSON) | one or more public parts | secret

The secret is a data key wrapped by the wrapping key (60 bytes), then the secret key under that data key.
Both are bound to a hash of everything before them,
so a changed public key or description is noticed.
"""

import hashlib
import json
import os
import re
import struct
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from veilface.errors import Problem
from veilface.files import write_private
from veilface_keyvault.wrapping import CannotUnwrap, WrappingKey
from veilface_keyvault.wrapping.software import unwrap_large, wrap_large

_HEADER = b"VFKY\x01"
_LENGTH = struct.Struct("<I")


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
        wrapped = wrap_large(self._wrapping_key, secret, context)
        write_private(self._path / f"{key_id}.key", start + _join(wrapped))
        return key_id

    def get(self, key_id: str) -> KeyFile:
        if key_id not in self._checked:
            key = self._read(key_id)
            self.unwrap(key)
            self._checked[key_id] = key
        return self._checked[key_id]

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
