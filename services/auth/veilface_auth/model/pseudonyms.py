"""The ids that an engine's keys see: each real id, as one AES block under the engine's own key.

That needs no table, and no two engines can tell that theirs name the same person or photo.
"""

from dataclasses import dataclass, field
from datetime import datetime
from uuid import UUID

from cryptography.hazmat.primitives.ciphers import Cipher, algorithms, modes


@dataclass(frozen=True)
class Pseudonyms:
    # None for an engine that uses real ids.
    key: bytes | None = field(default=None, repr=False)

    def hide(self, real: str) -> str:
        return str(UUID(bytes=_cipher(self.key).encryptor().update(UUID(real).bytes))) if self.key else real

    def reveal(self, pseudonym: str) -> str:
        return str(UUID(bytes=_cipher(self.key).decryptor().update(UUID(pseudonym).bytes))) if self.key else pseudonym

    def blur(self, moment: datetime) -> datetime:
        """An exact time would link two pseudonyms as well as an id would."""
        return moment.replace(hour=0, minute=0, second=0, microsecond=0) if self.key else moment


def _cipher(key: bytes) -> Cipher[modes.ECB]:
    return Cipher(algorithms.AES(key), modes.ECB())  # noqa: S305 (one block, and equal ids must look equal)
