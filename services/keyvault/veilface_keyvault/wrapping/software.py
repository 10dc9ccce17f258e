"""AES-GCM under a key that is in this process's memory."""

import os
import struct
from contextlib import suppress
from pathlib import Path

from cryptography.exceptions import InvalidTag
from cryptography.hazmat.primitives.ciphers.aead import AESGCM

from veilface.errors import Explained
from veilface.files import write_private
from veilface_keyvault.wrapping import CannotUnwrap, WrappingKey

WRAPPED_DATA_KEY = 12 + 32 + 16
# Version 1 is one key. Version 2 is any number, each after its generation.
_FILE_HEADER, _RING_HEADER = b"VFWK\x01", b"VFWK\x02"
_GENERATION = struct.Struct("<I32s")


class SoftwareKey:
    def __init__(self, key: bytes) -> None:
        self._cipher = AESGCM(key)

    def wrap(self, secret: bytes, context: bytes) -> bytes:
        nonce = os.urandom(12)
        return nonce + self._cipher.encrypt(nonce, secret, context)

    def unwrap(self, wrapped: bytes, context: bytes) -> bytes:
        try:
            return self._cipher.decrypt(wrapped[:12], wrapped[12:], context)
        except (InvalidTag, ValueError):
            raise CannotUnwrap from None


class FileKey(SoftwareKey):
    warnings: tuple[str, ...] = (
        "The wrapping key is a file, not in an HSM, because SoftHSM2 was missing or turned off when this "
        "data folder was made. Whoever copies keyvault's folder can decrypt every template and photo. "
        "`veilface keys move` puts it in one.",
    )

    def __init__(self, path: Path) -> None:
        if not path.exists():
            write_private(path, _FILE_HEADER + os.urandom(32))
        content = path.read_bytes()
        header, body = content[: len(_FILE_HEADER)], content[len(_FILE_HEADER) :]
        if header == _FILE_HEADER and len(body) == 32:
            self._keys = {1: body}
        elif header == _RING_HEADER and body and not len(body) % _GENERATION.size:
            self._keys = dict(_GENERATION.iter_unpack(body))
        else:
            raise Explained(f"{path} is not a wrapping key that this release reads. Restore it from a backup.")
        self._path = path
        super().__init__(self._keys[max(self._keys)])

    def unwrap(self, wrapped: bytes, context: bytes) -> bytes:
        for _, key in sorted(self._keys.items(), reverse=True):
            with suppress(CannotUnwrap):
                return SoftwareKey(key).unwrap(wrapped, context)
        raise CannotUnwrap

    def generations(self) -> list[int]:
        return sorted(self._keys)

    def renew(self) -> None:
        self._store(self._keys | {max(self._keys) + 1: os.urandom(32)})

    def destroy(self, generation: int) -> None:
        self._store({number: key for number, key in self._keys.items() if number != generation})

    def check(self) -> None:
        """It is in memory."""

    def close(self) -> None:
        """It holds nothing open."""

    def _store(self, keys: dict[int, bytes]) -> None:
        write_private(self._path, _RING_HEADER + b"".join(_GENERATION.pack(*item) for item in keys.items()))
        self._keys, self._cipher = keys, AESGCM(keys[max(keys)])


def wrap_large(wrapping_key: WrappingKey, secret: bytes, context: bytes) -> bytes:
    """A wrapped data key, then the secret under it: hardware HSMs limit how much they encrypt."""
    data_key = os.urandom(32)
    return wrapping_key.wrap(data_key, context) + SoftwareKey(data_key).wrap(secret, context)


def unwrap_large(wrapping_key: WrappingKey, wrapped: bytes, context: bytes) -> bytes:
    if len(wrapped) <= WRAPPED_DATA_KEY:
        raise CannotUnwrap
    data_key = wrapping_key.unwrap(wrapped[:WRAPPED_DATA_KEY], context)
    return SoftwareKey(data_key).unwrap(wrapped[WRAPPED_DATA_KEY:], context)
