"""Delivering events at least once, and in order, so one that fails holds back the rest."""

import json
import logging
import random
import threading
import time
from datetime import datetime, timedelta
from functools import partial
from http import HTTPStatus

from sqlalchemy import Connection, bindparam, exists, select

from veilface.runtime.ids import new_id, now
from veilface_auth.background import report
from veilface_auth.events import outbox, vendor_links
from veilface_auth.model.rows import Event, Link
from veilface_auth.outbound.addresses import Addresses
from veilface_auth.outbound.webhooks import Reply, Webhooks
from veilface_auth.records import Records
from veilface_auth.storage import leases
from veilface_auth.storage.database import Database
from veilface_auth.storage.leases import Lease
from veilface_auth.storage.reading import has_any, read_first
from veilface_auth.storage.tables import deliveries, engines, events, ledger_outbox, links

log = logging.getLogger(__name__)

_MAX_BACKOFF_SECONDS = 300
_UNDELIVERED = exists().where(events.c.engine_id == links.c.engine_id, events.c.sequence > links.c.delivered)
_DUE = select(links.c.engine_id).where(_UNDELIVERED, links.c.due_at <= bindparam("now"))


class Courier:
    def __init__(self, database: Database, records: Records, addresses: Addresses, seconds: float) -> None:
        self._database = database
        self._records = records
        # Made for each round, so that it trusts the authorities that the system does then.
        self._webhooks = partial(Webhooks, addresses, seconds)
        # A thread for each vendor with something waiting, so that a slow one holds up no other.
        self._rounds: dict[str, threading.Thread] = {}

    def start_due(self) -> None:
        with self._database.read() as connection:
            engine_ids = sorted(connection.scalars(_DUE, {"now": now()}))
        for engine_id in engine_ids:
            if engine_id not in self._rounds or not self._rounds[engine_id].is_alive():
                self._rounds[engine_id] = threading.Thread(target=self._round, args=[engine_id], daemon=True)
                self._rounds[engine_id].start()

    def _round(self, engine_id: str) -> None:
        try:
            with leases.taken(self._database, f"deliver {engine_id}") as lease:
                webhooks = self._webhooks() if lease else None
                while lease and webhooks and self._deliver_next(engine_id, lease, webhooks):
                    pass
        except Exception as error:
            report(f"delivering to engine {engine_id}", error)

    def _deliver_next(self, engine_id: str, lease: Lease, webhooks: Webhooks) -> bool:
        with self._database.read() as connection:
            if (link := read_first(connection, Link, select(links).where(outbox.link_of(engine_id)))) is None:
                return False
            waiting = select(events).where(events.c.engine_id == engine_id, events.c.sequence > link.delivered)
            event = read_first(connection, Event, waiting.order_by(events.c.sequence).limit(1))
            # The ledger hears of it first, so that no restore can forget what the vendor knows.
            if event is None or link.due_at > now() or has_any(connection, ledger_outbox.c.id == event.id):
                return False
        data = {"engine": engine_id, "sequence": event.sequence, "person_id": event.person_id}
        data |= {"merged_into": event.merged_into} if event.merged_into else {}
        message = {"type": event.type, "timestamp": event.created_at.isoformat(), "data": data | (event.decision or {})}
        body = json.dumps(message)
        secret, started = self._records.open(link.sealed, f"link {engine_id}").decode(), time.monotonic()
        reply = webhooks.post(link.url, secret, event.id, body)
        attempt = {"id": new_id(), "engine_id": engine_id, "sequence": event.sequence, "at": now()}
        attempt |= {"status": reply.status, "error": reply.error}
        attempt |= {"milliseconds": round((time.monotonic() - started) * 1000)}
        this = links.update().where(links.c.engine_id == engine_id)
        with self._database.write() as connection:
            if not vendor_links.exists(connection, engine_id, lock=True):
                return False
            connection.execute(deliveries.insert(), attempt)
            if not lease.extend(connection):
                return False
            if reply.error:
                connection.execute(this.values(failures=link.failures + 1))
                # If the link was changed meanwhile, this answer may be from an address that it no longer has.
                unchanged = this.where(links.c.due_at == link.due_at)
                connection.execute(unchanged.values(due_at=_next_try(connection, link, reply)))
                log.warning("event %d was not delivered to engine %s: %s", event.sequence, engine_id, reply.error)
                return False
            connection.execute(this.values(delivered=event.sequence, failures=0))
            sent = events.update().filter_by(engine_id=engine_id, sequence=event.sequence)
            connection.execute(sent.values(acknowledged_at=event.acknowledged_at or now()))
        return True


def _next_try(connection: Connection, link: Link, reply: Reply) -> datetime:
    if reply.status == HTTPStatus.GONE:
        # No one can resume a deleted engine's link, and its last events are erasures.
        is_deleted = has_any(connection, engines.c.id == link.engine_id, engines.c.deleted_at.is_not(None))
        return now() + timedelta(days=1) if is_deleted else vendor_links.PAUSED
    backoff = min(2 ** min(link.failures, 10), _MAX_BACKOFF_SECONDS) * random.uniform(0.5, 1)  # noqa: S311
    return now() + timedelta(seconds=max(backoff, reply.retry_after))
