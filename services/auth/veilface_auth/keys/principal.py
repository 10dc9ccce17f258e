"""Who is calling, and what they may do."""

import hashlib
from collections.abc import Iterable
from dataclasses import dataclass

from sqlalchemy import Connection, select

from veilface.api import Scope
from veilface.errors import Problem
from veilface_auth.storage.tables import api_keys


@dataclass(frozen=True)
class Principal:
    key_id: str
    scopes: frozenset[str]
    engines: frozenset[str]

    @property
    def is_admin(self) -> bool:
        return "admin" in self.scopes

    def has(self, scope: Scope) -> bool:
        return self.is_admin or scope in self.scopes

    def reaches(self, engine_id: str) -> bool:
        return self.is_admin or engine_id in self.engines

    def require(self, scope: Scope | None, engine_ids: Iterable[str] = ()) -> None:
        """The refusal is the same whether or not an engine exists."""
        if scope is not None and not self.has(scope):
            raise Problem("forbidden", f"This key lacks the `{scope}` scope. An admin can make one that has it.")
        if not all(map(self.reaches, engine_ids)):
            raise Problem("forbidden", "This key may not use that engine. An admin can make one that may.")


def hash_key(key: str) -> bytes:
    """A key is 256 random bits, so a slow hash would add nothing."""
    return hashlib.sha256(key.encode()).digest()


def authenticate(connection: Connection, key: str) -> Principal:
    query = select(api_keys).where(api_keys.c.hash == hash_key(key), api_keys.c.revoked_at.is_(None))
    row = connection.execute(query).first()
    if row is None:
        raise Problem("unauthorized", "The API key is unknown or revoked. Check it, or ask an admin for one.")
    return Principal(row.id, frozenset(row.scopes), frozenset(row.engines))
