"""What auth does before it serves, and the chores that it then keeps doing."""

import logging
import threading
import time
from collections.abc import Callable
from functools import partial

from veilface.errors import Explained, Problem
from veilface.sealing.client import Sealer
from veilface_auth.background import Chore
from veilface_auth.decisions import lockouts
from veilface_auth.encryption import register
from veilface_auth.encryption.resealing import Resealer
from veilface_auth.encryption.upgrading import seal_everything
from veilface_auth.engines import models
from veilface_auth.erasures import purging
from veilface_auth.erasures.replay import replay_ledger
from veilface_auth.erasures.retention import Retention
from veilface_auth.gallery import jobs
from veilface_auth.keys import tokens
from veilface_auth.keys.service import adopt_admin_key
from veilface_auth.links import outbox
from veilface_auth.links.courier import Courier
from veilface_auth.parts import Parts
from veilface_auth.settings import AuthSettings
from veilface_auth.storage import replies, turns

log = logging.getLogger(__name__)


def prepare(parts: Parts, settings: AuthSettings, stopping: threading.Event) -> None:
    """It waits for keyvault: to serve before the ledger is read could match someone whom a restore brought back."""
    # In production the database may be starting too. Elsewhere, not to reach it is a mistake to report.
    _persist(parts.database.migrate, stopping) if settings.profile == "production" else parts.database.migrate()
    _persist(partial(_catch_up, parts, settings), stopping)


def _catch_up(parts: Parts, settings: AuthSettings) -> None:
    key_ids = set(parts.keyvault.status().key_ids)
    with parts.database.write() as connection:
        if (needed := register.needed(connection)) and needed.isdisjoint(key_ids):
            raise Explained(
                "Keyvault has none of the keys that the data is under, so its ledger is not this database's either. "
                "Give it its own folder, or run `veilface keys restore` with a backup."
            )
        if not parts.database.is_shared:
            jobs.release_all(connection)
            turns.end(connection)
        models.bind(connection, parts.models)
    with turns.awaited(parts.database, register.CHANGING):
        held = parts.keyvault.keys()
        with parts.database.write() as connection:
            register.reconcile(connection, held)
            if not register.ids(connection, "records", "active"):  # Now, so that the first backup has it.
                parts.records.writing_key(connection)
    seal_everything(parts.database, parts.records, key_ids)
    replay_ledger(parts.database, parts.keyvault)
    with parts.database.write() as connection:
        adopt_admin_key(connection, settings.admin_key_file)


def _persist(work: Callable[[], None], stopping: threading.Event) -> None:
    while not stopping.is_set():
        try:
            return work()
        except Problem as problem:
            if problem.code != "unavailable":
                raise
            log.info("not serving yet: %s", problem.detail)
            time.sleep(0.25)
    return None


def chores(parts: Parts, settings: AuthSettings, sealer: Sealer) -> dict[str, Chore]:
    resealer = Resealer(parts.database, parts.records, sealer)
    return {
        "telling the witness": (parts.witness.tell, 2),
        "finishing purges": (partial(purging.finish, parts.database, parts.snapshots), 0.25),
        "refreshing galleries": (parts.snapshots.refresh, 2),
        "retention": (Retention(parts.database, settings.unused_days).sweep, 1),
        "delivering webhooks": (Courier(parts, settings.webhook_seconds).start_due, 0.5),
        "resealing photos": (resealer.photos, 2),
        "resealing records": (resealer.records, 2),
        "dropping record keys": (parts.records.loans.expire, 5),
        "forgetting": (partial(_forget_old, parts), 600),
    }


def _forget_old(parts: Parts) -> None:
    for forget in (replies.forget_expired, tokens.forget_expired, outbox.forget_old, lockouts.forget_old):
        with parts.database.write() as connection:
            forget(connection)
