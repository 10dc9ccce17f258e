"""Before auth serves, it does again whatever the ledger has and the database lacks. So no restore undoes an erasure."""

import json
import logging
from datetime import UTC, datetime

from sqlalchemy import select

from veilface_auth.consents import store
from veilface_auth.encryption import register
from veilface_auth.erasures.service import Erasure, carry_out
from veilface_auth.keys import service as keys
from veilface_auth.keys.principal import VEILFACE
from veilface_auth.keyvault import Keyvault
from veilface_auth.storage.database import Database
from veilface_auth.storage.tables import api_keys, consents, erasures, ledger_outbox, people

log = logging.getLogger(__name__)


def replay_ledger(database: Database, keyvault: Keyvault) -> None:
    replayed = 0
    for lines in keyvault.ledger():
        entries = {entry["id"]: entry for entry in map(json.loads, lines)}
        with database.read() as connection:
            done = set(connection.scalars(select(erasures.c.id).where(erasures.c.id.in_(entries))))
            unrevoked = select(api_keys.c.id).where(api_keys.c.id.in_(entries), api_keys.c.revoked_at.is_(None))
            active = set(connection.scalars(unrevoked))
        for entry_id, entry in entries.items():
            missed = entry["kind"] == "erasure" and entry_id not in done and not _is_mistaken(database, entry)
            if missed or entry_id in active:
                _redo(database, entry)
                replayed += 1
    if replayed:
        log.warning("the database lacked %d of the ledger's erasures and revocations, which were done again", replayed)


def _is_mistaken(database: Database, entry: dict[str, str]) -> bool:
    """A consent that lapsed only in an older backup, which knew nothing of its renewal or use."""
    if "lapsed_engine" not in entry:
        return False
    with database.read() as connection:
        row = connection.execute(select(consents).where(store.this(entry["person_id"], entry["lapsed_engine"]))).first()
    return row is not None and store.last_active(row) > datetime.fromisoformat(entry["last_active"])


def _redo(database: Database, entry: dict[str, str]) -> None:
    with database.write() as connection:
        if entry["kind"] == "revocation":
            keys.end(connection, VEILFACE, entry["id"])
        else:
            connection.execute(select(people.c.id).where(people.c.id == entry["person_id"]).with_for_update())
            if not connection.scalar(select(erasures.c.id).where(erasures.c.id == entry["id"])):
                fields = {name: entry[name] for name in ("person_id", "target", "subject", "requested_by", "id")}
                requested_at = datetime.fromisoformat(entry["requested_at"]).astimezone(UTC)
                carry_out(connection, Erasure(**fields, requested_at=requested_at), cause="ledger")
                # A backup from between then and now may have had the person under any key.
                everything = register.covering(connection, (), ("engine", "photos", "records"))
                connection.execute(erasures.update().where(erasures.c.id == entry["id"]).values(key_ids=everything))
        connection.execute(ledger_outbox.delete().where(ledger_outbox.c.id == entry["id"]))
