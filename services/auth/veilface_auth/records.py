"""Names, webhook secrets and galleries' layouts at rest: AES-256-GCM, under keys that keyvault lends to auth.

version: 1 | key id: 16 | nonce: 12 | ciphertext | tag: 16
"""

import base64
import hmac
import os
import time
from collections.abc import Iterable
from functools import cached_property, lru_cache

from cryptography.exceptions import InvalidTag
from cryptography.hazmat.primitives.ciphers.aead import AESGCM
from sqlalchemy import Connection, select

from veilface.errors import Problem
from veilface.runtime.ids import now
from veilface.runtime.loans import Loans
from veilface_auth.keyvault import Keyvault
from veilface_auth.storage.database import insert_new
from veilface_auth.storage.reading import has_any
from veilface_auth.storage.tables import encryption_keys

_VERSION = b"\x01"
_LOAN_SECONDS = 60
# No external id can hold a control character, so none is mistaken for a tag. Version 1 was under the records key.
_TAG_VERSION = "\x02"


class CorruptRecord(Problem):
    def __init__(self, context: str) -> None:
        super().__init__("unavailable", f"The sealed record of {context} is corrupt. Restore the database.")


class RecordKey:
    def __init__(self, key_id: str, secret: bytes) -> None:
        self.id = key_id
        self.header = _VERSION + bytes.fromhex(key_id)
        self._cipher = AESGCM(hmac.digest(secret, b"seal", "sha256"))

    def seal(self, content: bytes, context: str) -> bytes:
        nonce = os.urandom(12)
        return self.header + nonce + self._cipher.encrypt(nonce, content, self.header + context.encode())

    def open(self, sealed: bytes, context: str) -> bytes:
        try:
            return self._cipher.decrypt(sealed[17:29], sealed[29:], sealed[:17] + context.encode())
        except (InvalidTag, ValueError):
            raise CorruptRecord(context) from None


class Records:
    def __init__(self, keyvault: Keyvault) -> None:
        self._keyvault = keyvault
        self.loans = Loans(
            lambda key_id: (RecordKey(key_id, keyvault.record_key(key_id)), _LOAN_SECONDS), time.monotonic
        )
        # Kept for as long as the galleries that they describe, which are in memory anyway.
        self.layout_key = lru_cache(1024)(lambda key_id: RecordKey(key_id, keyvault.layout_key(key_id)))

    def writing_key(self, connection: Connection) -> RecordKey:
        """It cannot start retiring before this transaction ends. One is made if there is none."""
        this = encryption_keys.c.kind == "records", encryption_keys.c.state == "active"
        active = select(encryption_keys.c.id).where(*this).with_for_update(read=True)
        # A read that waited for a rotation finds neither key, and the next finds the new one.
        while (key_id := connection.scalar(active) or connection.scalar(active)) is None:
            row = {"kind": "records", "state": "active", "may_seal_files": False, "created_at": now()}
            insert_new(connection, encryption_keys, id=self._keyvault.renew_key("records"), **row)
        return self.loans.borrow(key_id)

    def open(self, sealed: bytes, context: str) -> bytes:
        return self.key_of(sealed).open(sealed, context)

    def key_of(self, sealed: bytes) -> RecordKey:
        return self.loans.borrow(sealed[1:17].hex())

    def tag(self, external_id: str) -> str:
        """What the unique index holds in place of an external id."""
        return self.tags([external_id])[external_id]

    def tags(self, external_ids: Iterable[str | None]) -> dict[str, str]:
        given = list(filter(None, external_ids))
        return dict(zip(given, _tags(*self._id_keys[min(self._id_keys)], given), strict=True)) if given else {}

    def every_tag(self, external_id: str) -> list[str]:
        """Under former keys too."""
        return [_tags(mark, key, [external_id])[0] for mark, key in self._id_keys.values()]

    @property
    def tag_mark(self) -> str:
        """How a tag starts, unless it is under another key."""
        return self._id_keys[min(self._id_keys)][0]

    def has_every_id_key(self, connection: Connection) -> bool:
        active = encryption_keys.c.kind == "ids", encryption_keys.c.state == "active"
        return not has_any(connection, *active, encryption_keys.c.id.not_in(self._id_keys))

    @cached_property
    def _id_keys(self) -> dict[str, tuple[str, bytes]]:
        return {key_id: (_TAG_VERSION + key_id[:6], key) for key_id, key in self._keyvault.id_keys().items()}


def _tags(mark: str, key: bytes, external_ids: Iterable[str]) -> list[str]:
    """Sixteen bytes are twenty characters, so all are encoded in one call."""
    text = base64.b85encode(b"".join(hmac.digest(key, each.encode(), "sha256")[:16] for each in external_ids)).decode()
    return [mark + text[start : start + 20] for start in range(0, len(text), 20)]
