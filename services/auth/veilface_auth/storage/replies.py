"""Idempotency-Key. The reply is stored in the write's own transaction, so a retry after any crash is safe.

It is sealed under a key derived from the caller's API key, of which the database has only a hash.
"""

import hmac
import os
from collections.abc import Callable
from dataclasses import dataclass, field
from datetime import timedelta
from typing import Generic, TypeVar

from cryptography.hazmat.primitives.ciphers.aead import AESGCM
from pydantic import BaseModel
from sqlalchemy import Connection, select

from veilface.errors import OTHER_REQUEST, Problem
from veilface.runtime.ids import now
from veilface_auth.storage.database import Database, insert_new
from veilface_auth.storage.tables import replies

R = TypeVar("R", bound=BaseModel)

KEPT_FOR = timedelta(hours=24)
_VERSION = b"\x01"


@dataclass(frozen=True)
class Idempotent(Generic[R]):
    """One try at a write. Without an idempotency key, every try is a new one."""

    reply_type: type[R]
    api_key: str = field(repr=False)
    idempotency_key: str | None
    # The route and the content.
    request: bytes = field(repr=False)

    def earlier(self, database: Database) -> R | None:
        """Look before any costly preparation. `once` looks again."""
        if not self.idempotency_key:
            return None
        with database.read() as connection:
            return self._find(connection)

    def once(self, connection: Connection, work: Callable[[], R], about: str | None = None) -> R:
        """`about` is the person whom the reply describes, so that their erasure removes it."""
        if not self.idempotency_key:
            return work()
        row = {"id": self._derive(b"id"), "fingerprint": self._fingerprint(), "created_at": now()}
        while not insert_new(connection, replies, **row):
            if (found := self._find(connection)) is not None:
                return found
        reply, nonce = work(), os.urandom(12)
        sealed = _VERSION + nonce + self._cipher().encrypt(nonce, reply.model_dump_json().encode(), _VERSION)
        connection.execute(replies.update().where(replies.c.id == row["id"]).values(sealed=sealed, person_id=about))
        return reply

    def _find(self, connection: Connection) -> R | None:
        row = connection.execute(select(replies).where(replies.c.id == self._derive(b"id"))).first()
        if row is None:
            return None
        if not hmac.compare_digest(row.fingerprint, self._fingerprint()):
            raise Problem(
                "conflict", "This Idempotency-Key was used for another request. Use a new one.", OTHER_REQUEST
            )
        if row.sealed is None:
            raise Problem(
                "conflict",
                "This was carried out before. The person has since been erased, or a backup restored.",
            )
        return self.reply_type.model_validate_json(self._cipher().decrypt(row.sealed[1:13], row.sealed[13:], _VERSION))

    def _derive(self, purpose: bytes) -> bytes:
        return hmac.digest(self.api_key.encode(), purpose + b"\0" + str(self.idempotency_key).encode(), "sha256")

    def _fingerprint(self) -> bytes:
        return hmac.digest(self._derive(b"fingerprint"), self.request, "sha256")

    def _cipher(self) -> AESGCM:
        return AESGCM(self._derive(b"reply"))


def forget_person(connection: Connection, person_id: str) -> None:
    """The rows stay, so that a late retry cannot register an erased person again."""
    connection.execute(replies.update().where(replies.c.person_id == person_id).values(sealed=None, person_id=None))


def forget_expired(connection: Connection) -> None:
    connection.execute(replies.delete().where(replies.c.created_at < now() - KEPT_FOR))
