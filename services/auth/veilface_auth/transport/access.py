"""Who is calling, and whether they may do a deed in a set of engines. Every route and verb comes through here."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Literal, NoReturn, get_args

from sqlalchemy import Connection

from veilface.api import Scope
from veilface.errors import Problem
from veilface.runtime.ids import now
from veilface_auth.credentials import issued
from veilface_auth.doors import directory as doors
from veilface_auth.engines import directory
from veilface_auth.model.door import Door
from veilface_auth.model.principal import CAMERA, INVITED, SELF, Issuer, Principal
from veilface_auth.model.rows import Credential
from veilface_auth.workflows.parts import Parts


@dataclass(frozen=True)
class Rule:
    # An API key needs any one of these. An admin's has them all.
    scopes: tuple[Scope, ...]
    # Whether a person's own token will do, or an invitation.
    person: bool = False
    invited: bool = False
    refusal: str = ""
    # What it does with a photo. Nothing that a desk has made shows one.
    photos: Literal["shows", "changes"] | None = None


# What a used invitation comes back for: the stored reply to its registration, or to sign its person in.
Returning = Literal["retry", "sign_in"] | None

_ANY_KEY = get_args(Scope)
_WITHHELD: dict[Issuer | None, tuple[str, ...]] = {"desk": ("shows", "changes"), "registrant": ("shows",)}
DEEDS = {
    "identify": Rule(("identify",)),
    "verify": Rule(("identify",)),
    "challenge": Rule(("identify",), invited=True),
    "register": Rule(("enroll",), invited=True),
    "add_photo": Rule(("enroll",), person=True, photos="changes"),
    "remove_photo": Rule(("enroll",), person=True, photos="changes"),
    "import": Rule(("enroll",)),
    "send_embedding": Rule(("embeddings",)),
    "opt_in": Rule(("manage",), person=True, refusal="Only a person's own token, or an operator, can opt them in."),
    "erase": Rule(("enroll",), person=True),
    "correct": Rule(("enroll",), person=True),
    "list_people": Rule(("enroll", "link", "desk")),
    "read_person": Rule(("enroll", "link", "desk"), person=True),
    "read_photo": Rule(("photos",), person=True, photos="shows"),
    "read_history": Rule(("manage",), person=True),
    "export": Rule(("manage",), person=True, photos="shows"),
    "read_offers": Rule((), True, True, "This route takes a person's token or an invitation. A key reads /v1/engines."),
    "sign_in": Rule((), invited=True, refusal="This route takes an invitation that has been used."),
    "read_engines": Rule(_ANY_KEY),
    "read_signing_keys": Rule(_ANY_KEY, person=True, invited=True),
    "photos": Rule(("photos",)),
    "link": Rule(("link",)),
    "desk": Rule(("desk",)),
    "manage": Rule(("manage",)),
    "admin": Rule(("admin",)),
}


def authorise(principal: Principal, deed: str, engine_ids: Iterable[str] = ()) -> None:
    """The refusal is the same whether or not an engine exists."""
    rule = DEEDS[deed]
    if principal.is_person or principal.is_invited:
        if not (rule.person if principal.is_person else rule.invited):
            _refuse(rule.refusal or "This route takes an API key, not a person's token or an invitation.")
        if rule.photos in _WITHHELD.get(principal.issued_by, ()):
            detail = "A link from a front desk cannot do that with photos. Ask a manager for one that can."
            raise Problem("forbidden", detail, "desk_token")
    elif not any(map(principal.has, rule.scopes)):
        _refuse(rule.refusal or f"This key lacks the `{rule.scopes[0]}` scope. An admin can make one that has it.")
    if not all(map(principal.reaches, engine_ids)):
        if principal.is_invited:
            _refuse("This invitation does not offer that engine. GET /v1/offers lists its own.")
        _refuse("This key may not use that engine. An admin can make one that may.")


def place(connection: Connection, principal: Principal, door_id: str) -> Door | None:
    """The door at which an attempt is made, if it is made at one."""
    if principal.door not in (None, door_id):
        _refuse(f"This key works only at door {principal.door}. Use /v1/doors/{principal.door}/identify.")
    return doors.find(connection, principal, door_id) if door_id else None


def authenticate(
    parts: Parts, secret: str, *, counted: bool = False, returning: Returning = None, from_camera: bool = False
) -> Principal:
    with parts.database.read() as connection:
        found = issued.find(connection, secret)
        if found and INVITED in found.scopes and found.person_id:
            _admit_used(connection, found, returning)
        elif found is None or found.revoked_at:
            raise Problem("unauthorized", "The API key is unknown or revoked. Check it, or ask an admin for one.")
        elif found.expires_at and found.expires_at <= now():
            raise Problem("unauthorized", "This token or invitation has expired. Ask an admin for a new one.")
        else:
            parts.usage.note(found)
        if from_camera != (CAMERA in found.scopes):
            _refuse("A camera's key works only on the camera port, which takes no other.")
        knows_real_ids = found.scopes & {"admin", SELF, INVITED} and found.issued_by is None
        own = [] if knows_real_ids else directory.listed(connection, found.engines, deleted_too=True)
    if not (counted or from_camera):
        parts.limits.count_request(found)
    scopes, pseudonyms = frozenset(["identify"]) if from_camera else found.scopes, {e.id: e.pseudonyms for e in own}
    return Principal(
        found.id, scopes, frozenset(found.engines), found.person_id, pseudonyms, found.door, found.issued_by
    )


def _admit_used(connection: Connection, invitation: Credential, returning: Returning) -> None:
    if returning == "retry" and invitation.expires_at and invitation.expires_at > now():
        return
    # One that an earlier release used has no last use, and no one took care of its link afterwards.
    if not (invitation.last_used_at and invitation.person_id and issued.first_token(connection, invitation.person_id)):
        raise Problem("unauthorized", "This invitation has been used. Ask an admin for the person's link.")
    if returning != "sign_in":
        raise Problem("unauthorized", "This invitation has been used. Sign in with it.", issued.USED)


def _refuse(detail: str) -> NoReturn:
    raise Problem("forbidden", detail)
