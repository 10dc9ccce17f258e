"""Names, attributes and webhook secrets at rest: AES-256-GCM, under a key that keyvault lends to auth.

version: 1 | key id: 16 | nonce: 12 | ciphertext | tag: 16
"""

import base64
import hmac
import os
import time
from collections.abc import Iterable

from cryptography.exceptions import InvalidTag
from cryptography.hazmat.primitives.ciphers.aead import AESGCM
from sqlalchemy import Connection, select

from veilface.errors import Problem
from veilface.leases import Leases
from veilface_auth.encryption import register
from veilface_auth.keyvault import Keyvault
from veilface_auth.storage.tables import encryption_keys

_VERSION = b"\x01"
_LEASE_SECONDS = 60
# No external id can hold a control character, so none is mistaken for a tag.
TAG_MARK = "\x01"


class RecordKey:
    def __init__(self, key_id: str, secret: bytes) -> None:
        self.id = key_id
        self.header = _VERSION + bytes.fromhex(key_id)
        self._cipher = AESGCM(hmac.digest(secret, b"seal", "sha256"))
        self._tagging = hmac.digest(secret, b"tag", "sha256")

    def seal(self, content: bytes, context: str) -> bytes:
        nonce = os.urandom(12)
        return self.header + nonce + self._cipher.encrypt(nonce, content, self.header + context.encode())

    def open(self, sealed: bytes, context: str) -> bytes:
        return self._cipher.decrypt(sealed[17:29], sealed[29:], sealed[:17] + context.encode())

    def tag(self, external_id: str) -> str:
        """What the unique index holds in place of an external id."""
        return TAG_MARK + base64.b85encode(hmac.digest(self._tagging, external_id.encode(), "sha256")[:16]).decode()


class Records:
    def __init__(self, keyvault: Keyvault) -> None:
        self._keyvault = keyvault
        self.leases = Leases(
            lambda key_id: (RecordKey(key_id, keyvault.record_key(key_id)), _LEASE_SECONDS), time.monotonic
        )

    def writing_key(self, connection: Connection) -> RecordKey:
        """It cannot start retiring before this transaction ends. The first is made when first needed."""
        this = encryption_keys.c.kind == "records", encryption_keys.c.state == "active"
        active = select(encryption_keys.c.id).where(*this).with_for_update(read=True)
        # A read that waited for a rotation finds neither key, and the next finds the new one.
        while (key_id := connection.scalar(active) or connection.scalar(active)) is None:
            register.enlist(connection, self._keyvault.renew_key("records"), "records")
        return self.leases.borrow(key_id)

    def open(self, sealed: bytes, context: str) -> bytes:
        try:
            return self.leases.borrow(sealed[1:17].hex()).open(sealed, context)
        except (InvalidTag, ValueError):
            raise Problem("unavailable", f"The sealed record of {context} is corrupt. Restore the database.") from None

    def stored_forms(self, connection: Connection, external_ids: Iterable[str]) -> dict[str, str]:
        """Each way in which one of these may be stored, and which it is."""
        keys = [self.leases.borrow(key_id) for key_id in register.ids(connection, "records", "active", "retiring")]
        return {form: given for given in external_ids for form in (given, *(key.tag(given) for key in keys))}
