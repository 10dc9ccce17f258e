"""Before auth serves, it does again whatever the ledger has and the database lacks. So no restore undoes an erasure."""

import logging
from collections.abc import Sequence
from datetime import datetime

from sqlalchemy import ColumnElement, Connection, select

from veilface.runtime.ids import is_id
from veilface_auth import keyring
from veilface_auth.acts import Act
from veilface_auth.audit import chain
from veilface_auth.consents import grants, lapses
from veilface_auth.credentials import issued
from veilface_auth.engines import directory
from veilface_auth.events import recovery
from veilface_auth.model.entries import Erasure, Lapsed, Line, Merged, Receipted, Recovered, Revoked, Told, parse_line
from veilface_auth.model.rows import Consent
from veilface_auth.people import erased, joining, roster
from veilface_auth.storage.database import insert_new
from veilface_auth.storage.reading import has_any, ids_of, read_all
from veilface_auth.storage.tables import api_keys, consents, erased_ids, erasures, ledger_outbox, merges
from veilface_auth.workflows import delete_engine, erase, link, retain
from veilface_auth.workflows.parts import Parts

log = logging.getLogger(__name__)


def replay_ledger(parts: Parts) -> None:
    recovery.note_lost_events(parts.database, (parse_line(text) for batch in parts.keyvault.ledger() for text in batch))
    with parts.database.write() as connection:
        if restore := chain.latest(connection, chain.RESTORE):
            recovery.note_lost_decisions(connection, datetime.fromisoformat(restore.at))
    replayed = 0
    for batch in parts.keyvault.ledger():
        with parts.database.read() as connection:
            missed = _missed(connection, [parse_line(text) for text in batch])
        for line in missed:
            with parts.acting() as act:
                replayed += _redo(act, line)
    with parts.acting() as act:
        link.correct_vendors(act)
    if replayed:
        log.warning("the database lacked %d of the ledger's entries, which were done again", replayed)


def _missed(connection: Connection, lines: Sequence[Line]) -> list[Line]:
    def found(column: ColumnElement[str], *where: ColumnElement[bool]) -> set[str]:
        return set(ids_of(connection, column, column.in_([line.id for line in lines]), *where))

    done = found(erasures.c.id) | found(erased_ids.c.id) | found(merges.c.id)
    unrevoked = found(api_keys.c.id, api_keys.c.revoked_at.is_(None))
    lapsed = [line.person_id for line in lines if isinstance(line, Erasure | Lapsed) and line.lapsed_engine]
    theirs = read_all(connection, Consent, grants.WITH_TERMS.where(consents.c.person_id.in_(lapsed)))
    given = {(consent.person_id, consent.engine_id): consent for consent in theirs}

    merged = dict(
        connection.execute(
            select(merges.c.person_id, merges.c.id).where(merges.c.person_id.in_(lapsed)).order_by(merges.c.id)
        ).all()
    )

    def is_missed(line: Line) -> bool:
        if isinstance(line, Erasure | Lapsed) and line.lapsed_engine and line.last_active:
            consent = given.get((line.person_id, line.lapsed_engine))
            # It lapsed only in an older backup, which knew nothing of its renewal or use.
            if consent and consent.last_active > line.last_active:
                return False
            if isinstance(line, Lapsed):
                # After a merge, the consent may be the other record's.
                return bool(consent and not consent.lapsed_at) and line.id > merged.get(line.person_id, "")
        if isinstance(line, Revoked):
            return line.id in unrevoked
        return not isinstance(line, Told | Recovered) and line.id not in done

    return [line for line in lines if is_missed(line)]


def _redo(act: Act, line: Line) -> bool:
    """Whether there was anything to do. What is done again is not sent to the ledger again."""
    match line:
        case Revoked():
            done = issued.end(act, line.id)
        case Erasure():
            done = _erase(act, line)
        case Merged():
            return joining.note(act.connection, line)
        case Receipted():
            return _erase_by_receipt(act, line)
        case Lapsed():
            return _lapse(act, line)
        case _:
            return insert_new(act.connection, erased_ids, id=line.id)
    if done:
        act.connection.execute(ledger_outbox.delete().where(ledger_outbox.c.id == line.id))
    return done


def _erase(act: Act, erasure: Erasure) -> bool:
    connection = act.connection
    roster.find(connection, erasure.person_id, lock=True)
    if has_any(connection, erasures.c.id == erasure.id):
        return False
    if erasure.erased == "engine":
        delete_engine.carry_out(act, erasure, "ledger")
        return True
    consent = grants.find(connection, erasure.person_id, erasure.lapsed_engine) if erasure.lapsed_engine else None
    erase.carry_out(act, erasure, "ledger")
    if consent and erasure.erased != "person":
        lapses.note(connection, consent)
    # A backup from between then and now may have had the person under any key.
    erased.change(connection, erasure.id, key_ids=keyring.covering(connection, (), ("engine", "photos", "records")))
    return True


def _erase_by_receipt(act: Act, line: Receipted) -> bool:
    """One whose person is not in this backup waits for a later one."""
    if line.person_id is None:
        about = {"id": line.id, "person_id": line.id, "target": f"gallery {line.engine}"}
        return _erase(act, Erasure(**about, requested_at=line.requested_at))
    for pseudonyms in directory.every_pseudonyms(act.connection) if is_id(line.person_id) else ():
        person_id = pseudonyms.reveal(line.person_id)
        if roster.find(act.connection, person_id) or has_any(act.connection, merges.c.person_id == person_id):
            target = f"engine {line.engine}" if line.erased == "consent" else "person"
            target = f"photo {pseudonyms.reveal(line.photo_id or '')}" if line.erased == "photo" else target
            about = {"id": line.id, "person_id": person_id, "target": target, "subject": line.person_id}
            return _erase(act, Erasure(**about, requested_at=line.requested_at))
    return False


def _lapse(act: Act, line: Lapsed) -> bool:
    roster.find(act.connection, line.person_id, lock=True)
    consent = grants.find(act.connection, line.person_id, line.lapsed_engine, consents.c.lapsed_at.is_(None))
    if consent:
        retain.lapse(act, consent, "ledger")
    return consent is not None
