"""Before auth serves, it does again whatever the ledger has and the database lacks. So no restore undoes an erasure."""

import json
import logging
from collections.abc import Callable, Sequence
from datetime import UTC, datetime
from typing import Any

from sqlalchemy import ColumnElement, Connection, select

from veilface.runtime.ids import is_id
from veilface_auth.consents import lapses, store
from veilface_auth.encryption import register
from veilface_auth.erasures import retention
from veilface_auth.erasures.service import Erasure, carry_out
from veilface_auth.keys import service as keys
from veilface_auth.keys.principal import VEILFACE
from veilface_auth.keys.pseudonyms import every_mask
from veilface_auth.keyvault import Keyvault
from veilface_auth.links import recovery
from veilface_auth.storage.database import Database, insert_new
from veilface_auth.storage.paging import AnyRow
from veilface_auth.storage.tables import api_keys, consents, erased_ids, erasures, ledger_outbox, people

log = logging.getLogger(__name__)

Entry = dict[str, Any]


def replay_ledger(database: Database, keyvault: Keyvault) -> None:
    recovery.note_lost_events(database, (json.loads(line) for lines in keyvault.ledger() for line in lines))
    replayed = 0
    for lines in keyvault.ledger():
        with database.read() as connection:
            missed = _missed(connection, [json.loads(line) for line in lines])
        for entry in missed:
            with database.write() as connection:
                replayed += _REDO[entry["kind"]](connection, entry)
    with database.write() as connection:
        recovery.correct(connection)
    if replayed:
        log.warning("the database lacked %d of the ledger's entries, which were done again", replayed)


def _missed(connection: Connection, entries: Sequence[Entry]) -> list[Entry]:
    ids = [entry["id"] for entry in entries]

    def found(column: ColumnElement[str], *where: ColumnElement[bool]) -> set[str]:
        return set(connection.scalars(select(column).where(column.in_(ids), *where)))

    done = found(erasures.c.id) | found(erased_ids.c.id)
    unrevoked = found(api_keys.c.id, api_keys.c.revoked_at.is_(None))
    theirs = consents.c.person_id.in_([entry["person_id"] for entry in entries if "lapsed_engine" in entry])
    given = {(row.person_id, row.engine_id): row for row in connection.execute(select(consents).where(theirs))}

    def is_missed(entry: Entry) -> bool:
        consent = given.get((entry.get("person_id"), entry.get("lapsed_engine")))
        # It lapsed only in an older backup, which knew nothing of its renewal or use.
        if consent and store.last_active(consent) > datetime.fromisoformat(entry["last_active"]):
            return False
        if entry["kind"] == "lapse":
            return bool(consent and not consent.lapsed_at)
        return entry["id"] in unrevoked if entry["kind"] == "revocation" else entry["id"] not in done

    return [entry for entry in entries if entry["kind"] in _REDO and is_missed(entry)]


def _revoke(connection: Connection, entry: Entry) -> bool:
    ended = keys.end(connection, VEILFACE, entry["id"])
    connection.execute(ledger_outbox.delete().where(ledger_outbox.c.id == entry["id"]))
    return ended


def _erase(connection: Connection, entry: Entry) -> bool:
    consent = _locked_consent(connection, entry)
    if connection.scalar(select(erasures.c.id).where(erasures.c.id == entry["id"])):
        return False
    fields = {name: entry[name] for name in ("person_id", "target", "subject", "requested_by", "id") if name in entry}
    requested_at = datetime.fromisoformat(entry["requested_at"]).astimezone(UTC)
    carry_out(connection, Erasure(**fields, requested_at=requested_at), cause="ledger")
    if consent and entry["target"] != "person":
        lapses.note(connection, consent)
    # A backup from between then and now may have had the person under any key.
    everything = register.covering(connection, (), ("engine", "photos", "records"))
    connection.execute(erasures.update().where(erasures.c.id == entry["id"]).values(key_ids=everything))
    if entry["kind"] == "erasure":
        connection.execute(ledger_outbox.delete().where(ledger_outbox.c.id == entry["id"]))
    return True


def _erase_by_receipt(connection: Connection, entry: Entry) -> bool:
    """A receipt has the ids that its caller knew. One whose person is not in this backup waits for a later one."""
    for mask in every_mask(connection) if is_id(entry["person_id"]) else ():
        if person_id := connection.scalar(select(people.c.id).where(people.c.id == mask.reveal(entry["person_id"]))):
            target = {"person": "person", "consent": f"engine {entry['engine']}"}.get(entry["erased"])
            target = target or f"photo {mask.reveal(entry['photo_id'])}"
            return _erase(connection, entry | {"person_id": person_id, "subject": entry["person_id"], "target": target})
    return False


def _lapse(connection: Connection, entry: Entry) -> bool:
    if (consent := _locked_consent(connection, entry)) is None or consent.lapsed_at:
        return False
    retention.lapse(connection, consent, "ledger")
    return True


def _locked_consent(connection: Connection, entry: Entry) -> AnyRow | None:
    """Locks the person in any case."""
    connection.execute(select(people.c.id).where(people.c.id == entry["person_id"]).with_for_update())
    return store.find(connection, entry["person_id"], entry["lapsed_engine"]) if "lapsed_engine" in entry else None


_REDO: dict[str, Callable[[Connection, Entry], bool]] = {
    "revocation": _revoke,
    "erasure": _erase,
    "receipt": _erase_by_receipt,
    "lapse": _lapse,
    "erased_id": lambda connection, entry: insert_new(connection, erased_ids, id=entry["id"]),
}
