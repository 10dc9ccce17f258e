"""The audit log, as each caller is told of it."""

from sqlalchemy import ColumnElement, Connection, false, true

from veilface import api
from veilface.api.audit import Entry
from veilface.runtime.ids import is_id
from veilface_auth.audit import chain
from veilface_auth.credentials import issued
from veilface_auth.model.principal import Principal
from veilface_auth.storage.tables import audit

# Their reference is a photo's id, which has pseudonyms as a person's does.
_ABOUT_A_PHOTO = ("person.registered", "photo.added", "photo.read")
# An import's entry marks its people by their real ids.
_REAL_IDS = ("first", "last")


def page(connection: Connection, principal: Principal, wanted: chain.Filter) -> api.Page[Entry]:
    if principal.sees_all:
        return chain.page(connection, wanted)
    meant = principal.meanings(wanted.person_id or "")
    about = true() if wanted.person_id is None else audit.c.person_id.in_(meant) if meant else false()
    found = chain.page(connection, wanted.model_copy(update={"person_id": None}), about, _own(connection, principal))
    return api.Page(items=[_told(principal, entry) for entry in found.items], next_cursor=found.next_cursor)


def of_person(connection: Connection, principal: Principal, person_id: str) -> list[Entry]:
    if principal.sees_all:
        return chain.history(connection, person_id)
    return [_told(principal, entry) for entry in chain.history(connection, person_id, _own(connection, principal))]


def _own(connection: Connection, principal: Principal) -> ColumnElement[bool]:
    """What happened in the tenant's engines, and what its own keys did outside any."""
    by_its_keys = audit.c.actor.in_([principal.key_id, *issued.of_tenant(connection, principal)])
    return audit.c.engine.in_(principal.engines) | (audit.c.engine.is_(None) & by_its_keys)


def _told(principal: Principal, entry: Entry) -> Entry:
    """Under its pseudonyms, and so without the hash, which only the whole log bears out."""
    hide = principal.pseudonyms_in(filter(None, [entry.engine])).hide
    shown: dict[str, object] = {"hash": "", "detail": {k: v for k, v in entry.detail.items() if k not in _REAL_IDS}}
    for name in ("person_id", *["reference"] * (entry.action in _ABOUT_A_PHOTO)):
        if (real := getattr(entry, name)) and is_id(real):
            shown[name] = hide(real)
    return entry.model_copy(update=shown)
