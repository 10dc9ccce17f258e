"""Who is calling, and what they may do."""

import hashlib
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field

from sqlalchemy import Connection, select

from veilface.api import Scope
from veilface.errors import Problem
from veilface.runtime.ids import is_id, now
from veilface_auth.keys.pseudonyms import Mask
from veilface_auth.storage.tables import api_keys, engines

# Not scopes that an admin can give: these mark a person's own token, an invitation, and a camera.
SELF, INVITED, CAMERA = "self", "invited", "camera"


@dataclass(frozen=True)
class Principal:
    key_id: str
    scopes: frozenset[str]
    # For a token or an invitation, those that the person may opt in to.
    engines: frozenset[str]
    person_id: str | None = None
    rate_limit: int | None = None
    # For each engine of an engine's key.
    masks: Mapping[str, Mask] = field(default_factory=dict)

    @property
    def is_person(self) -> bool:
        return SELF in self.scopes

    @property
    def is_invited(self) -> bool:
        return INVITED in self.scopes

    @property
    def sees_all(self) -> bool:
        """Of whichever people it can see at all."""
        return self.is_admin or self.is_person

    @property
    def is_admin(self) -> bool:
        return "admin" in self.scopes

    def has(self, scope: Scope) -> bool:
        return self.is_admin or scope in self.scopes

    def reaches(self, engine_id: str) -> bool:
        return self.sees_all or engine_id in self.engines

    def require(self, scope: Scope | None, engine_ids: Iterable[str] = ()) -> None:
        """The refusal is the same whether or not an engine exists."""
        if self.is_person or self.is_invited:
            raise Problem("forbidden", "This route takes an API key, not a person's token or an invitation.")
        if scope is not None and not self.has(scope):
            raise Problem("forbidden", f"This key lacks the `{scope}` scope. An admin can make one that has it.")
        if not all(map(self.reaches, engine_ids)):
            raise Problem("forbidden", "This key may not use that engine. An admin can make one that may.")

    def require_unless_person(self, scope: Scope) -> None:
        if not self.is_person:
            self.require(scope)

    def mask(self, among: Iterable[str] = ()) -> Mask:
        """That of the first of these engines that the key holds, or else of the key's own first."""
        names = sorted(self.masks.keys() & set(among)) or sorted(self.masks)
        return self.masks[names[0]] if names else Mask()

    def meanings(self, given: str) -> list[str]:
        """The real ids that the caller may mean. Another engine's pseudonym means nothing."""
        if given == "me" and self.person_id:
            return [self.person_id]
        return [given, *(mask.reveal(given) for mask in self.masks.values())] if is_id(given) else []


# What Veilface does by itself, such as ending a consent that has lapsed.
VEILFACE = Principal("veilface", frozenset({"admin"}), frozenset())


def hash_key(key: str) -> bytes:
    """A key is 256 random bits, so a slow hash would add nothing."""
    return hashlib.sha256(key.encode()).digest()


def authenticate(connection: Connection, key: str, *, retrying: bool = False, over_link: bool = False) -> Principal:
    """`retrying` lets a used invitation reach the stored reply to its registration, which has the person's token."""
    row = connection.execute(select(api_keys).where(api_keys.c.hash == hash_key(key))).first()
    if row is not None and INVITED in row.scopes and row.person_id:
        if not retrying:
            raise Problem("unauthorized", "This invitation has been used. Ask an admin for a new one.")
    elif row is None or row.revoked_at:
        raise Problem("unauthorized", "The API key is unknown or revoked. Check it, or ask an admin for one.")
    if row.expires_at and row.expires_at <= now():
        raise Problem("unauthorized", "This token or invitation has expired. Ask an admin for a new one.")
    if over_link != (CAMERA in row.scopes):
        raise Problem("forbidden", "A camera's key works only on the camera link, which takes no other.")
    masks, scopes = {}, frozenset(["identify"] if over_link else row.scopes)
    if not {"admin", SELF, INVITED} & set(row.scopes):
        masks = {e.id: Mask.of(e) for e in connection.execute(select(engines).where(engines.c.id.in_(row.engines)))}
    return Principal(row.id, scopes, frozenset(row.engines), row.person_id, row.rate_limit, masks)
