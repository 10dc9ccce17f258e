"""Who is calling. What they may do is in transport/access.py, and whom they may see in queries/visibility.py."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import Literal

from veilface.api import Scope
from veilface.runtime.ids import is_id
from veilface_auth.model.pseudonyms import Pseudonyms

# Not scopes that an admin can give: these mark a person's own token, an invitation, and a camera.
SELF, INVITED, CAMERA = "self", "invited", "camera"
# Whoever makes a person's token can use it too, so it reaches only their engines, and a desk's no photo. A desk can
# also use its own invitation, so the token that comes of one is a `registrant`'s: it can add photos, but shows none.
Issuer = Literal["manage", "desk", "registrant"]


@dataclass(frozen=True)
class Principal:
    key_id: str
    scopes: frozenset[str]
    # For a token or an invitation, those that the person may opt in to.
    engines: frozenset[str]
    person_id: str | None = None
    # For each engine of an engine's key.
    pseudonyms: Mapping[str, Pseudonyms] = field(default_factory=dict)
    # The only one at which a key or a camera may ask.
    door: str | None = None
    # Of a key, a token or an invitation that no admin made.
    issued_by: Issuer | None = None

    @property
    def is_person(self) -> bool:
        return SELF in self.scopes

    @property
    def is_invited(self) -> bool:
        return INVITED in self.scopes

    @property
    def is_admin(self) -> bool:
        return "admin" in self.scopes

    @property
    def is_tenant(self) -> bool:
        """Whether it runs some engines, or is a token from someone who does."""
        if self.is_person or self.is_invited:
            return self.issued_by is not None
        return self.has("desk") and not self.is_admin

    @property
    def sees_all(self) -> bool:
        """Of whichever people it can see at all."""
        return self.is_admin or (self.is_person and self.issued_by is None)

    @property
    def as_issuer(self) -> Issuer | None:
        return None if self.is_admin else "manage" if self.has("manage") else "desk"

    def has(self, scope: Scope) -> bool:
        return self.is_admin or scope in self.scopes or ("manage" in self.scopes and scope != "admin")

    def reaches(self, engine_id: str) -> bool:
        return self.sees_all or engine_id in self.engines

    def pseudonyms_in(self, among: Iterable[str] = ()) -> Pseudonyms:
        """Those of the first of these engines that the key holds, or else of the key's own first."""
        names = sorted(self.pseudonyms.keys() & set(among)) or sorted(self.pseudonyms)
        return self.pseudonyms[names[0]] if names else Pseudonyms()

    def meanings(self, given: str) -> list[str]:
        """The real ids that the caller may mean. Another engine's pseudonym means nothing."""
        if given == "me" and self.person_id:
            return [self.person_id]
        return [given, *(each.reveal(given) for each in self.pseudonyms.values())] if is_id(given) else []


# What Veilface does by itself, such as ending a consent that has lapsed.
VEILFACE = Principal("veilface", frozenset({"admin"}), frozenset())
