"""Erasing a person, one photo or one consent. Each gives its erasure's id, and the same id if it is asked for again."""

from collections.abc import Callable, Sequence
from contextlib import suppress

from joserfc import jws
from sqlalchemy import Connection, func, select

from veilface import api
from veilface.errors import Problem
from veilface.runtime.ids import now
from veilface_auth import keyring
from veilface_auth.acts import Act
from veilface_auth.consents import grants, holds, lapses
from veilface_auth.events import outbox
from veilface_auth.gallery import state, templates
from veilface_auth.model.engine import Hosted
from veilface_auth.model.entries import NO_KEY, Erasure
from veilface_auth.model.principal import Principal
from veilface_auth.people import access, duplicates, erased, photos, roster
from veilface_auth.queries import receipts, visibility
from veilface_auth.storage import former_ids, tables
from veilface_auth.storage.reading import has_any, ids_of
from veilface_auth.storage.tables import erasures
from veilface_auth.workflows.parts import Parts

# What vendors are told, and what the audit log is.
_NEWS = {
    "person": ("erased", "person.erased"),
    "photo": ("photos_changed", "photo.erased"),
    "consent": ("withdrawn", "consent.withdrawn"),
}


def person(act: Act, given: str) -> str:
    def target(person_id: str) -> str:
        visibility.engines_to_change(act.connection, act.principal, person_id)
        return "person"

    return _erase_restored(act, given) or _once(act, given, ["person"], target)


def photo(act: Act, given: str, given_photo: str) -> str:
    def target(person_id: str) -> str:
        visibility.engines_for_photos(act.connection, act.principal, person_id)
        return f"photo {visibility.find_photo(act.connection, act.principal, person_id, given_photo)}"

    return _once(act, given, [f"photo {meant}" for meant in act.principal.meanings(given_photo)], target)


def consent(act: Act, given: str, engine_id: str) -> str:
    def target(person_id: str) -> str:
        renewable = engine_id in lapses.renewable(act.connection, person_id)
        can_end = renewable and not _has_withdrawn_since_lapse(act.connection, person_id, engine_id)
        if not (can_end or _a_list_could_renew(act.connection, person_id, engine_id)):
            raise Problem("not_found", "This person has not opted in to that engine.")
        return f"engine {engine_id}"

    return _once(act, given, [f"engine {engine_id}"], target)


def carry_out(act: Act, erasure: Erasure, cause: str) -> None:
    """The caller holds the person's lock. Whatever is already gone is passed over."""
    connection, person_id, what = act.connection, erasure.person_id, erasure.erased
    records = {
        each: [name for name in grants.engines_of(connection, each) if erasure.engine_id in (None, name)]
        for each in (person_id, *(_restored(connection, erasure) if cause in ("request", "sync", "ledger") else ()))
    }
    theirs = [photo for photo in photos.of_people(connection, records) if erasure.photo_id in (None, photo.id)]
    engine_ids = sorted(set().union(*records.values()))
    # One may have been deleted while this waited for its lock.
    engines = [engine for name in engine_ids if (engine := state.look(connection, name, lock=True))]
    successors = [e.successor_id for e in engines if isinstance(e, Hosted) and e.successor_id]
    galleries = [
        *(e.id for e in engines),
        *(state.read(connection, successor, lock=True).id for successor in successors),
    ]
    kinds = ["records"] if what == "person" else []
    kinds += ["photos"] if what != "consent" and any(photo.stored for photo in theirs) else []
    erased.add(connection, erasure, keyring.covering(connection, engine_ids, kinds))

    photo_ids = [photo.id for photo in theirs]
    if not sum(templates.retire(connection, gallery, photo_ids, erasure.id) for gallery in galleries):
        erased.change(connection, erasure.id, cleared_at=now())
    if what != "consent":
        photos.remove(connection, photo_ids)
    event, action = _NEWS[what]
    for record_id, joined in records.items():
        for engine_id in joined if what != "photo" else ():
            grants.revoke(connection, record_id, engine_id)
        if erasure.engine_id:
            holds.stop_waiting(act, record_id, erasure.engine_id)
        if what == "photo":
            duplicates.forget_found(connection, record_id)
        if what == "person":
            roster.remove(act, record_id)
        outbox.announce(act, [e for e in engines if e.id in joined], event, record_id, erasure_id=erasure.id)
    act.audit(action, engine=erasure.engine_id, person_id=person_id, reference=erasure.id, cause=cause)
    act.add_to_ledger(erasure)


def finish_purges(parts: Parts, only: str | None = None) -> None:
    """The last step to `purged`: out of memory, and out of SQLite's log."""
    with parts.database.read() as connection:
        erasure_ids = erased.nearly_purged(connection, only)
    if erasure_ids:
        parts.snapshots.refresh()
        if parts.database.empty_log():
            with parts.database.write() as connection:
                erased.mark_purged(connection, erasure_ids)


def receipt(parts: Parts, principal: Principal, erasure_id: str) -> api.Receipt:
    """Signed, if keyvault answers. The erasure holds anyway, and a later read gets the signature."""
    with parts.database.read() as connection:
        found = receipts.read(connection, principal, erasure_id)
    with suppress(Problem):
        signer = found.signature and jws.extract_compact(found.signature.encode()).headers()["kid"]
        if not signer or signer != parts.keyvault.signing_keys()[0]["kid"]:
            found.signature = parts.keyvault.sign(receipts.claims(found), "receipt")
            with parts.database.write() as connection:
                erased.change(connection, found.id, signature=found.signature)
    return found


def with_receipt(parts: Parts, principal: Principal, erasing: Callable[[Act], str]) -> api.Receipt:
    with parts.acting(principal) as act:
        erasure_id = erasing(act)
    with suppress(Problem):  # An erasure with no template to purge need not wait for the background.
        finish_purges(parts, erasure_id)
    return receipt(parts, principal, erasure_id)


def _restored(connection: Connection, erasure: Erasure) -> list[str]:
    """Records that had been merged into this one, and that a restore brought back. A lapse is each one's own."""
    formerly = [] if erasure.lapsed_engine else former_ids.as_of(connection, erasure.person_id, erasure.requested_at)
    return [former_id for former_id in formerly if roster.find(connection, former_id, lock=True)]


def _erase_restored(act: Act, given: str) -> str | None:
    """For a backup that has a person only under a former id."""
    connection, principal, merges = act.connection, act.principal, tables.merges
    for person_id in ids_of(connection, merges.c.person_id, merges.c.person_id.in_(principal.meanings(given))):
        about = {"person_id": person_id, "target": "person", "subject": given}
        erasure = Erasure(**about, requested_by=principal.key_id)
        if not roster.find(connection, person_id) and (restored := _restored(connection, erasure)):
            for former_id in restored:
                visibility.engines_to_change(
                    connection, principal, visibility.find_person(connection, principal, former_id).id
                )
            carry_out(act, erasure, "request")
            return erasure.id
    return None


def _has_withdrawn_since_lapse(connection: Connection, person_id: str, engine_id: str) -> bool:
    """A newer backup that has a renewal undoes a lapse, so a withdrawal after one needs a record of its own, once."""
    asked = erased.of(person_id, f"engine {engine_id}"), erasures.c.requested_by != NO_KEY
    since = lapses.this(person_id, engine_id), erasures.c.requested_at >= tables.lapses.c.lapsed_at
    is_back = grants.find(connection, person_id, engine_id) or has_any(
        connection, holds.this(person_id, engine_id), holds.WAITING
    )
    return not is_back and has_any(connection, *asked, *since)


def _a_list_could_renew(connection: Connection, person_id: str, engine_id: str) -> bool:
    """A sync may undo its own withdrawal while that is the last, so one who objects needs a record of their own."""
    last = select(func.max(erasures.c.requested_at)).where(erased.of(person_id, f"engine {engine_id}"))
    left_at = access.find(connection, person_id, engine_id).left_at
    return left_at is not None and left_at == connection.scalar(last)


def _once(act: Act, given: str, targets: Sequence[str], target: Callable[[str], str]) -> str:
    """A caller whose first answer was lost still gets the receipt."""
    principal = act.principal
    try:
        person_id = visibility.find_person(act.connection, principal, given, lock=True).id
        subject = principal.pseudonyms_in().hide(person_id) if principal.is_person else given
        about = {"person_id": person_id, "target": target(person_id), "subject": subject}
    except Problem as problem:
        if problem.code == "not_found" and (earlier := receipts.latest(act.connection, principal, given, targets)):
            return earlier
        raise
    carry_out(act, erasure := Erasure(**about, requested_by=principal.key_id), "request")
    return erasure.id
