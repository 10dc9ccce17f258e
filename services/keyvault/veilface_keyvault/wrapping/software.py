"""AES-GCM under a key that is in this process's memory."""

import os
from pathlib import Path

from cryptography.exceptions import InvalidTag
from cryptography.hazmat.primitives.ciphers.aead import AESGCM

from veilface.errors import Explained
from veilface.files import write_private
from veilface_keyvault.wrapping import CannotUnwrap, WrappingKey

_WRAPPED_DATA_KEY = 12 + 32 + 16
_FILE_HEADER = b"VFWK\x01"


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
    def __init__(self, path: Path) -> None:
        if not path.exists():
            write_private(path, _FILE_HEADER + os.urandom(32))
        content = path.read_bytes()
        if not content.startswith(_FILE_HEADER) or len(content) != len(_FILE_HEADER) + 32:
            raise Explained(f"{path} is not a wrapping key that this release reads. Restore it from a backup.")
        super().__init__(content[len(_FILE_HEADER) :])

    @property
    def warnings(self) -> list[str]:
        return [
            "The wrapping key is a file, not in an HSM, because SoftHSM2 was missing or turned off when this "
            "data folder was made. Whoever copies keyvault's folder can decrypt every template and photo."
        ]


def wrap_large(wrapping_key: WrappingKey, secret: bytes, context: bytes) -> bytes:
    """A wrapped data key, then the secret under it: hardware HSMs limit how much they encrypt."""
    data_key = os.urandom(32)
    return wrapping_key.wrap(data_key, context) + SoftwareKey(data_key).wrap(secret, context)


def unwrap_large(wrapping_key: WrappingKey, wrapped: bytes, context: bytes) -> bytes:
    if len(wrapped) <= _WRAPPED_DATA_KEY:
        raise CannotUnwrap
    return SoftwareKey(wrapping_key.unwrap(wrapped[:_WRAPPED_DATA_KEY], context)).unwrap(
        wrapped[_WRAPPED_DATA_KEY:], context
    )
