"""The audit log, as each caller is told of it."""

from collections.abc import Iterable, Iterator, Sequence

from sqlalchemy import ColumnElement, Connection, String, false, func, select

from veilface import api
from veilface.api.audit import Entry
from veilface.runtime.ids import is_id
from veilface_auth.audit import chain
from veilface_auth.credentials import issued
from veilface_auth.model.principal import SELF, Principal
from veilface_auth.storage.reading import ids_of
from veilface_auth.storage.tables import api_keys, audit

# Their reference is a photo's or a former record's id, which has pseudonyms as a person's does.
_HIDDEN_REFERENCE = ("person.registered", "photo.added", "photo.read", "person.merged")
_ABOUT_A_KEY = ("key.created", "key.revoked")
# An import's entry marks its people by their real ids.
_REAL_IDS = ("first", "last")


def page(connection: Connection, principal: Principal, wanted: chain.Filter) -> api.Page[Entry]:
    if principal.sees_all:
        return chain.page(connection, wanted)
    conditions = [_own(principal)]
    if wanted.person_id:
        conditions.append(chain.about(connection, principal.meanings(wanted.person_id)))
    if wanted.reference:
        conditions.append(audit.c.reference.in_([wanted.reference, *principal.meanings(wanted.reference)]))
    if wanted.actor and _stand_ins(connection, principal, [wanted.actor]):
        conditions.append(false())
    found = chain.page(connection, wanted.model_copy(update={"person_id": None, "reference": None}), *conditions)
    return api.Page(items=_told(connection, principal, found.items), next_cursor=found.next_cursor)


def of_person(connection: Connection, principal: Principal, person_id: str) -> Iterator[list[Entry]]:
    """A part at a time."""
    for entries in chain.history(connection, person_id, *[] if principal.sees_all else [_own(principal)]):
        yield entries if principal.sees_all else _told(connection, principal, entries)


def _own(principal: Principal) -> ColumnElement[bool]:
    """What happened in the tenant's engines and, outside any, what its own keys did or had done to them."""

    def bare(column: ColumnElement[str]) -> ColumnElement[str]:
        return func.replace(column.cast(String), "-", "")  # SQLite keeps a key's id without its hyphens.

    keys = select(bare(api_keys.c.id)).where(issued.within(principal.engines))
    its_keys = bare(audit.c.actor).in_(keys) | (audit.c.action.in_(_ABOUT_A_KEY) & bare(audit.c.reference).in_(keys))
    return audit.c.engine.in_(principal.engines) | (audit.c.engine.is_(None) & its_keys)


def _stand_ins(connection: Connection, principal: Principal, actors: Iterable[str]) -> dict[str, str]:
    """For keys that are not the reader's to see. A person's own token would be the same in every tenant's log."""
    others = set(filter(is_id, actors))
    others.difference_update(ids_of(connection, api_keys.c.id, api_keys.c.id.in_(others), issued.visible(principal)))
    tokens = ids_of(connection, api_keys.c.id, api_keys.c.id.in_(others), issued.marked(SELF))
    return dict.fromkeys(others, "site") | dict.fromkeys(tokens, "person")


def _told(connection: Connection, principal: Principal, entries: Sequence[Entry]) -> list[Entry]:
    """Under its pseudonyms, and so without the hash, which only the whole log bears out."""
    stand_ins = _stand_ins(connection, principal, (entry.actor for entry in entries))

    def one(entry: Entry) -> Entry:
        hide = principal.pseudonyms_in(filter(None, [entry.engine])).hide
        shown: dict[str, object] = {"hash": "", "actor": stand_ins.get(entry.actor, entry.actor)}
        shown["detail"] = {name: value for name, value in entry.detail.items() if name not in _REAL_IDS}
        for name in ("person_id", *["reference"] * (entry.action in _HIDDEN_REFERENCE)):
            if (real := getattr(entry, name)) and is_id(real):
                shown[name] = hide(real)
        return entry.model_copy(update=shown)

    return [one(entry) for entry in entries]
