"""Erasing a person, one photo or one consent. Each gives its erasure's id, and the same id if it is asked for again."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from datetime import datetime

from sqlalchemy import Connection, exists, select

from veilface.errors import Problem
from veilface.runtime.ids import new_id, now
from veilface_auth.audit import log as audit
from veilface_auth.audit.witness import add_to_ledger
from veilface_auth.consents import lapses, store
from veilface_auth.encryption import register
from veilface_auth.engines.service import find_engines, find_gallery
from veilface_auth.erasures import erased_ids
from veilface_auth.erasures.receipts import visible
from veilface_auth.gallery import templates
from veilface_auth.keys.principal import VEILFACE, Principal
from veilface_auth.links import outbox
from veilface_auth.people.service import (
    engines_for_photos,
    engines_of,
    engines_to_change,
    find_person,
    find_photo,
    kept_photos_of,
    photos_of,
)
from veilface_auth.storage import replies, tables
from veilface_auth.storage.tables import erasures, people, photos

_NO_KEY = "00000000-0000-0000-0000-000000000000"


@dataclass(frozen=True)
class Erasure:
    """As the ledger has it."""

    person_id: str
    # "person", "photo ID" or "engine ID".
    target: str
    # The person's id, as the caller knew it.
    subject: str
    requested_by: str = _NO_KEY
    id: str = field(default_factory=new_id)
    requested_at: datetime = field(default_factory=now)


def erase_person(connection: Connection, principal: Principal, person_id: str) -> str:
    def check(person: str) -> str:
        engines_to_change(connection, principal, person)
        return "person"

    return _once(connection, principal, person_id, ["person"], check)


def erase_photo(connection: Connection, principal: Principal, person_id: str, photo_id: str) -> str:
    def check(person: str) -> str:
        engines_for_photos(connection, principal, person)
        return f"photo {find_photo(connection, principal, person, photo_id)}"

    return _once(connection, principal, person_id, [f"photo {meant}" for meant in principal.meanings(photo_id)], check)


def withdraw(connection: Connection, principal: Principal, person_id: str, engine_id: str) -> str:
    if not principal.is_person:
        principal.require(None, [engine_id])

    def check(person: str) -> str:
        if engine_id not in engines_of(connection, person) and not _has_only_lapsed(connection, person, engine_id):
            raise Problem("not_found", "This person has not opted in to that engine.")
        return f"engine {engine_id}"

    return _once(connection, principal, person_id, [f"engine {engine_id}"], check)


def carry_out(
    connection: Connection, erasure: Erasure, actor: Principal = VEILFACE, cause: str = "request", **grounds: str
) -> None:
    """The caller holds the person's lock. Whatever is already gone is passed over. `grounds` go in the ledger."""
    person_id, (what, _, which) = erasure.person_id, erasure.target.partition(" ")
    engine_ids = [name for name in engines_of(connection, person_id) if what != "engine" or name == which]
    photo_ids = [photo for photo in photos_of(connection, person_id) if what != "photo" or photo == which]
    engines = find_engines(connection, engine_ids, lock=True).values()
    successors = [find_gallery(connection, e.successor_id, lock=True).id for e in engines if e.successor_id]
    kinds = ["records"] if what == "person" else []
    kinds += ["photos"] if what != "engine" and set(photo_ids) & set(kept_photos_of(connection, person_id)) else []
    connection.execute(erasures.insert(), vars(erasure) | {"key_ids": register.covering(connection, engine_ids, kinds)})
    if not sum(templates.retire(connection, gallery, photo_ids, erasure.id) for gallery in (*engine_ids, *successors)):
        connection.execute(erasures.update().where(erasures.c.id == erasure.id).values(cleared_at=now()))
    if what != "engine":
        connection.execute(photos.delete().where(photos.c.id.in_(photo_ids)))
    if what != "photo":
        for engine_id in engine_ids:
            store.revoke(connection, person_id, engine_id)
    if what == "person":
        if tag := connection.scalar(people.delete().where(people.c.id == person_id).returning(people.c.external_id)):
            erased_ids.add(connection, tag)
        replies.forget_person(connection, person_id)
    event, action = {
        "person": ("erased", "person.erased"),
        "photo": ("photos_changed", "photo.erased"),
        "engine": ("withdrawn", "consent.withdrawn"),
    }[what]
    outbox.announce(connection, engines, event, person_id, erasure.id)
    about = {"engine": which if what == "engine" else None, "person_id": person_id, "reference": erasure.id}
    audit.record(connection, action, actor.key_id, **about, cause=cause)
    entry = vars(erasure) | {"requested_at": erasure.requested_at.isoformat()}
    add_to_ledger(connection, entry.pop("id"), "erasure", **entry, **grounds)


def _has_only_lapsed(connection: Connection, person_id: str, engine_id: str) -> bool:
    """A newer backup that has a renewal undoes a lapse, so a withdrawal needs a record of its own."""
    withdrew = exists().where(
        erasures.c.person_id == person_id,
        erasures.c.target == f"engine {engine_id}",
        erasures.c.requested_by != _NO_KEY,
        erasures.c.requested_at >= tables.lapses.c.lapsed_at,
    )
    return (
        connection.execute(select(tables.lapses).where(lapses.this(person_id, engine_id), ~withdrew)).first()
        is not None
    )


def _once(
    connection: Connection, principal: Principal, given: str, targets: Sequence[str], check: Callable[[str], str]
) -> str:
    """`check` gives the target. A caller whose first answer was lost still gets the receipt."""
    try:
        person_id = find_person(connection, principal, given, lock=True).id
        erasure = Erasure(person_id, check(person_id), principal.person_id or given, principal.key_id)
    except Problem as problem:
        if problem.code == "not_found":
            theirs = select(erasures).where(visible(principal), erasures.c.person_id.in_(principal.meanings(given)))
            for row in connection.execute(theirs.order_by(erasures.c.id.desc())).all():
                if row.target in targets:
                    return str(row.id)
        raise
    carry_out(connection, erasure, principal)
    return erasure.id
