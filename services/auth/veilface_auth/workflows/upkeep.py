"""What auth does before it serves, and the chores that it then keeps doing."""

import logging
import threading
import time
from collections.abc import Callable
from functools import partial

from veilface.errors import Explained, Problem
from veilface.sealing.client import Sealer
from veilface_auth import keyring
from veilface_auth.audit.pruning import Pruner
from veilface_auth.background import Chore
from veilface_auth.credentials import issued
from veilface_auth.engines import models
from veilface_auth.events import farewell, outbox
from veilface_auth.events.courier import Courier
from veilface_auth.liveness import challenges
from veilface_auth.people import lockouts
from veilface_auth.settings import AuthSettings
from veilface_auth.storage import leases, replies
from veilface_auth.workflows import delete_engine, erase, replay, rotate, upgrade
from veilface_auth.workflows.parts import Parts
from veilface_auth.workflows.reseal import Resealer
from veilface_auth.workflows.retain import Retention

log = logging.getLogger(__name__)


def prepare(parts: Parts, settings: AuthSettings, stopping: threading.Event) -> None:
    """It waits for keyvault: to serve before the ledger is read could match someone whom a restore brought back."""
    # In production the database may be starting too. Elsewhere, not to reach it is a mistake to report.
    _persist(parts.database.migrate, stopping) if settings.profile == "production" else parts.database.migrate()
    _persist(partial(_catch_up, parts, settings), stopping)


def _catch_up(parts: Parts, settings: AuthSettings) -> None:
    key_ids = set(parts.keyvault.status().key_ids)
    with parts.database.write() as connection:
        if (needed := keyring.needed(connection)) and needed.isdisjoint(key_ids):
            raise Explained(
                "Keyvault has none of the keys that the data is under, so its ledger is not this database's either. "
                "Give it its own folder, or run `veilface keys restore` with a backup."
            )
        if not parts.database.is_shared:
            leases.end(connection)  # So as not to wait out its predecessor's.
        models.bind(connection, parts.models)
    with leases.awaited(parts.database, keyring.CHANGING):
        held = parts.keyvault.keys()
        with parts.database.write() as connection:
            keyring.reconcile(connection, held)
            if not keyring.ids(connection, "records", "active"):  # Now, so that the first backup has it.
                parts.records.writing_key(connection)
    upgrade.seal_everything(parts.database, parts.records, key_ids)
    replay.replay_ledger(parts)
    with parts.acting() as act:
        issued.adopt_admin_key(act, settings.admin_key_file)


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
    resealer = Resealer(parts, sealer)
    courier = Courier(parts.database, parts.records, parts.addresses, settings.webhook_seconds)
    return {
        "telling the witness": (parts.witness.tell, 2),
        "finishing purges": (partial(erase.finish_purges, parts), 0.25),
        "finishing rotations": (partial(rotate.finish, parts), 0.5),
        "refreshing galleries": (parts.snapshots.refresh, 2),
        "retention": (Retention(parts, settings.unused_days).sweep, 1),
        "pruning the audit log": (Pruner(parts.database, parts.witness, settings.audit_days).sweep, 1),
        "clearing deleted engines": (partial(delete_engine.clear, parts), 0.5),
        "delivering webhooks": (courier.start_due, 0.5),
        "resealing photos": (partial(resealer.reseal, "photos"), 2),
        "resealing records": (partial(resealer.reseal, "records"), 2),
        "noting keys' use": (parts.usage.write, 2),
        "dropping record keys": (parts.records.loans.expire, 5),
        "dropping retired keys": (partial(drop_retired_keys, parts), 5),
        "forgetting": (partial(_forget_old, parts), 600),
    }


def drop_retired_keys(parts: Parts) -> None:
    """From memory, whichever replica retired them."""
    with parts.database.read() as connection:
        in_use = {*keyring.ids(connection, "engine", "active"), *keyring.ids(connection, "engine", "retiring")}
    parts.keyvault.forget_keys_but(in_use)
    parts.matchers.forget_keys_but(in_use)


def _forget_old(parts: Parts) -> None:
    expired = (replies.forget_expired, issued.forget_expired)
    for forget in (*expired, outbox.forget_old, farewell.forget_links, lockouts.forget_old, challenges.forget_old):
        with parts.database.write() as connection:
            forget(connection)
