"""Engines' key pairs on disk: one file each, never changed.

    "VFKY" | version: 1 | five fields, each after its length (4 bytes, little-endian):
    description (JSON) | public key | relinearisation keys | rotation keys | secret

The secret is a data key wrapped by the wrapping key (60 bytes), then SEAL's secret key under that data key,
since hardware HSMs limit how much they encrypt. Both are bound to a hash of everything before them,
so a changed public key or engine is noticed.
"""

import hashlib
import json
import os
import re
import struct
from dataclasses import dataclass, field
from pathlib import Path

from veilface.errors import Problem
from veilface.files import write_private
from veilface_keyvault.decryptor import generate_keys
from veilface_keyvault.wrapping import CannotUnwrap, WrappingKey
from veilface_keyvault.wrapping.software import SoftwareKey

_HEADER = b"VFKY\x01"
_LENGTH = struct.Struct("<I")
_WRAPPED_DATA_KEY = 12 + 32 + 16


@dataclass(frozen=True)
class EngineKey:
    id: str
    engine_id: str
    dimension: int
    public_key: bytes = field(repr=False)
    relinearisation_keys: bytes = field(repr=False)
    rotation_keys: bytes = field(repr=False)
    wrapped_secret: bytes = field(repr=False)
    context: bytes = field(repr=False)


def stored_ids(keys_dir: Path) -> list[str]:
    return sorted(path.stem for path in keys_dir.glob("engines/*.key"))


class KeyStore:
    def __init__(self, keys_dir: Path, wrapping_key: WrappingKey) -> None:
        self._folder = keys_dir / "engines"
        self._wrapping_key = wrapping_key
        self._checked: dict[str, EngineKey] = {}

    def create(self, engine_id: str, dimension: int) -> str:
        key_id = os.urandom(16).hex()
        keys = generate_keys()
        description = json.dumps({"id": key_id, "engine_id": engine_id, "dimension": dimension}).encode()
        public = _HEADER + _join(description, keys.public, keys.relinearisation, keys.rotation)
        context = hashlib.sha256(public).digest()
        data_key = os.urandom(32)
        secret = self._wrapping_key.wrap(data_key, context) + SoftwareKey(data_key).wrap(keys.secret, context)
        write_private(self._folder / f"{key_id}.key", public + _join(secret))
        return key_id

    def get(self, key_id: str) -> EngineKey:
        if key_id not in self._checked:
            key = self._read(key_id)
            self.unwrap(key)
            self._checked[key_id] = key
        return self._checked[key_id]

    def unwrap(self, key: EngineKey) -> bytes:
        try:
            data_key = self._wrapping_key.unwrap(key.wrapped_secret[:_WRAPPED_DATA_KEY], key.context)
            return SoftwareKey(data_key).unwrap(key.wrapped_secret[_WRAPPED_DATA_KEY:], key.context)
        except CannotUnwrap as error:
            raise Problem("unavailable", f"Key {key.id}: {error}") from None

    def _read(self, key_id: str) -> EngineKey:
        path = self._folder / f"{key_id}.key"
        if not re.fullmatch("[0-9a-f]{32}", key_id) or not path.exists():
            raise Problem("not_found", "There is no such key. Do the database and the keys folder belong together?")
        content = path.read_bytes()
        try:
            description, public, relinearisation, rotation, secret = _split(content)
            about = json.loads(description)
            if about["id"] != key_id:
                raise ValueError
            context = hashlib.sha256(content[: -len(secret) - _LENGTH.size]).digest()
            return EngineKey(
                key_id, about["engine_id"], about["dimension"], public, relinearisation, rotation, secret, context
            )
        except (ValueError, KeyError, TypeError, struct.error):
            raise Problem("unavailable", f"The file of key {key_id} is damaged, or from a newer release.") from None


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
