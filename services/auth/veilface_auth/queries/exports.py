"""All that a caller may know of one person, with the words that make its ids readable."""

from collections.abc import Sequence
from datetime import datetime

from pydantic import Json
from sqlalchemy import ColumnElement, Connection, select

from veilface import api
from veilface.api.audit import Entry
from veilface.runtime.ids import is_id, now
from veilface_auth.consents import grants
from veilface_auth.credentials import issued
from veilface_auth.engines import directory
from veilface_auth.events import vendor_links
from veilface_auth.model import Record
from veilface_auth.model.door import Door
from veilface_auth.model.engine import Linked
from veilface_auth.model.principal import CAMERA, INVITED, SELF, Principal
from veilface_auth.model.rows import Agreed
from veilface_auth.queries import people, receipts
from veilface_auth.records import Records
from veilface_auth.storage.reading import read_all, read_first
from veilface_auth.storage.tables import api_keys, consents, doors, terms

_AGREEING = ("consent.granted", "consent.renewed", "consent.held")
_KINDS = {"admin": "admin", SELF: "token", INVITED: "invitation", CAMERA: "camera"}


class _Kept(Record):
    content: Json[Agreed]
    notice: str | None


class Digest:
    """What the rest of an export needs of a history, which may be too long to hold."""

    def __init__(self) -> None:
        self.agreeing: list[Entry] = []
        self.engines, self.actors = set[str](), set[str]()
        self.passed: set[tuple[str | None, str]] = set()

    def add(self, entries: Sequence[Entry]) -> None:
        self.agreeing += [entry for entry in entries if entry.action in _AGREEING]
        self.engines |= {entry.engine for entry in entries if entry.engine}
        self.actors |= set(filter(is_id, {entry.actor for entry in entries}))
        self.passed |= {(entry.engine, str(entry.detail["door"])) for entry in entries if entry.detail.get("door")}


def read(connection: Connection, records: Records, principal: Principal, person_id: str, digest: Digest) -> api.Export:
    """All but the history."""
    person, passed = people.read(connection, records, principal, person_id), digest.passed
    named = read_all(connection, Door, select(doors).where(doors.c.id.in_({door for _, door in passed})))
    # A deleted door's id may since have gone to another tenant.
    theirs = [door for door in named if (door.engine_id, door.id) in passed]
    zones = {door.timezone for door in theirs if door.timezone}
    engines = directory.listed(connection, {*person.engines, *digest.engines})
    vendors = sorted(engine.id for engine in engines if isinstance(engine, Linked))
    return api.Export(
        exported_at=now(),
        person=person,
        erasures=receipts.of_person(connection, principal, person_id),
        history=[],
        engines=None if principal.sees_all else sorted(principal.engines),
        agreements=_agreements(connection, person_id, person, digest.agreeing),
        actors=_actors(connection, principal, digest.actors),
        doors={door.id: door.label for door in theirs if door.label},
        vendors=vendors,
        webhooks=[name for name in person.engines if name not in vendors and vendor_links.exists(connection, name)],
        timezone=zones.pop() if len(zones) == 1 else "UTC",
    )


def _agreements(
    connection: Connection, person_id: str, person: api.Person, agreeing: Sequence[Entry]
) -> list[api.Agreement]:
    """One in force comes from its row: an import's entry names no one, and old entries may have been pruned."""
    latest, found = {entry.engine: entry for entry in agreeing}, []
    present = {consent.engine: consent for consent in person.consents}
    for entry in agreeing:
        if not entry.engine:
            continue
        at, is_latest = datetime.fromisoformat(entry.at), latest[entry.engine] is entry
        if is_latest and entry.engine in present:
            present[entry.engine] = present[entry.engine].model_copy(update={"granted_at": at})
            continue
        digest = entry.detail.get("terms")
        kept = _kept(connection, terms.c.digest == bytes.fromhex(digest)) if isinstance(digest, str) else None
        if kept or "release" in entry.detail:
            found.append(
                api.Agreement(
                    **dict(kept.content if kept else Agreed.model_validate(entry.detail)),
                    engine=entry.engine,
                    at=at,
                    state="waiting" if is_latest and entry.engine in person.held else "ended",
                    notice=kept.notice if kept else None,
                    expires_at=entry.detail.get("expires_at"),
                )
            )
    for consent in present.values():
        kept = _kept(connection, terms.c.id == consents.c.terms_id, grants.this(person_id, consent.engine))
        notice = kept.notice if kept else None
        found.append(api.Agreement(**dict(consent), at=consent.granted_at, state="in_force", notice=notice))
    return sorted(found, key=lambda agreement: agreement.at)


def _kept(connection: Connection, *conditions: ColumnElement[bool]) -> _Kept | None:
    return read_first(connection, _Kept, select(terms).where(*conditions))


def _actors(connection: Connection, principal: Principal, key_ids: set[str]) -> dict[str, api.Actor]:
    """The label of a token or an invitation may be a note about its person, so it is left out."""
    actors = {}
    query = select(api_keys.c.id, api_keys.c.scopes, api_keys.c.label, issued.visible(principal).label("is_own"))
    for key in connection.execute(query.where(api_keys.c.id.in_(key_ids))):
        kind = next((kind for scope, kind in _KINDS.items() if scope in key.scopes), "key")
        is_named = (principal.sees_all or key.is_own) and kind not in ("token", "invitation")
        actors[key.id] = api.Actor(kind=kind, label=key.label if is_named else None)
    return actors
