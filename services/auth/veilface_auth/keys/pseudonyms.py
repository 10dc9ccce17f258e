"""The ids that an engine's keys see: each real id, as one AES block under the engine's own key.

That needs no table, and no two engines can tell that theirs name the same person or photo.
"""

from collections.abc import Iterator
from dataclasses import dataclass, field
from uuid import UUID

from cryptography.hazmat.primitives.ciphers import Cipher, algorithms, modes
from sqlalchemy import Connection, select

from veilface_auth.storage.paging import AnyRow
from veilface_auth.storage.tables import engines


@dataclass(frozen=True)
class Mask:
    # None for an engine that uses real ids.
    key: bytes | None = field(default=None, repr=False)

    @classmethod
    def of(cls, engine: AnyRow) -> "Mask":
        return cls(engine.pseudonym_key if engine.policy.get("pseudonyms", True) else None)

    def hide(self, real: str) -> str:
        return str(UUID(bytes=_cipher(self.key).encryptor().update(UUID(real).bytes))) if self.key else real

    def reveal(self, pseudonym: str) -> str:
        return str(UUID(bytes=_cipher(self.key).decryptor().update(UUID(pseudonym).bytes))) if self.key else pseudonym


def every_mask(connection: Connection) -> Iterator[Mask]:
    """Each that a caller may ever have had, starting with none."""
    yield Mask()
    yield from map(Mask, connection.scalars(select(engines.c.pseudonym_key)).all())


def _cipher(key: bytes) -> Cipher[modes.ECB]:
    return Cipher(algorithms.AES(key), modes.ECB())  # noqa: S305 (one block, and equal ids must look equal)
