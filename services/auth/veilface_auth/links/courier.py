"""Delivering events as Standard Webhooks: at least once, and in order, so one that fails holds back the rest."""

import asyncio
import json
import logging
import random
import ssl
import threading
import time
from datetime import timedelta

import httpx
from sqlalchemy import select
from standardwebhooks import Webhook

from veilface.errors import Problem
from veilface.runtime.ids import new_id, now
from veilface_auth.background import report
from veilface_auth.parts import Parts
from veilface_auth.storage import turns
from veilface_auth.storage.paging import AnyRow
from veilface_auth.storage.tables import deliveries, events, ledger_outbox, links

log = logging.getLogger(__name__)

_MAX_BACKOFF_SECONDS = 300


class Courier:
    def __init__(self, parts: Parts, timeout: float) -> None:
        self._parts = parts
        self._timeout = timeout
        # A thread for each vendor with something waiting, so that a slow one holds up no other.
        self._rounds: dict[str, threading.Thread] = {}

    def start_due(self) -> None:
        with self._parts.database.read() as connection:
            waiting = select(links.c.engine_id).where(links.c.delivered < links.c.last_event, links.c.due_at <= now())
            engine_ids = connection.scalars(waiting).all()
        for engine_id in engine_ids:
            if engine_id not in self._rounds or not self._rounds[engine_id].is_alive():
                self._rounds[engine_id] = threading.Thread(target=self._round, args=[engine_id], daemon=True)
                self._rounds[engine_id].start()

    def _round(self, engine_id: str) -> None:
        try:
            with turns.taken(self._parts.database, f"deliver {engine_id}") as turn:
                trust = ssl.create_default_context() if turn else None
                while turn and trust and self._deliver_next(engine_id, turn, trust):
                    pass
        except Exception as error:
            report(f"delivering to engine {engine_id}", error)

    def _deliver_next(self, engine_id: str, turn: turns.Turn, trust: ssl.SSLContext) -> bool:
        this = links.c.engine_id == engine_id
        with self._parts.database.read() as connection:
            link = connection.execute(select(links).where(this)).one()
            waiting = select(events).where(events.c.engine_id == engine_id, events.c.sequence > link.delivered)
            event = connection.execute(waiting.order_by(events.c.sequence).limit(1)).first()
            if event is None or link.due_at > now():
                return False
            # The ledger hears of it first, so that no restore can forget what the vendor knows.
            if connection.scalar(select(ledger_outbox.c.id).where(ledger_outbox.c.id == event.id)):
                return False
        secret, started = self._parts.records.open(link.sealed, f"link {engine_id}").decode(), time.monotonic()
        status, error = self._post(link.url, *_signed(event, secret), trust)
        attempt = {"id": new_id(), "engine_id": engine_id, "sequence": event.sequence, "at": now()}
        attempt |= {"status": status, "error": error, "milliseconds": round((time.monotonic() - started) * 1000)}
        with self._parts.database.write() as connection:
            connection.execute(deliveries.insert(), attempt)
            if not turn.extend(connection):
                return False
            if error:
                pause = min(2 ** min(link.failures, 10), _MAX_BACKOFF_SECONDS) * random.uniform(0.5, 1)  # noqa: S311
                later = now() + timedelta(seconds=pause)
                connection.execute(links.update().where(this).values(failures=link.failures + 1, due_at=later))
                log.warning("event %d was not delivered to engine %s: %s", event.sequence, engine_id, error)
                return False
            connection.execute(links.update().where(this).values(delivered=event.sequence, failures=0))
            sent = events.update().where(events.c.engine_id == engine_id, events.c.sequence == event.sequence)
            connection.execute(sent.values(acknowledged_at=event.acknowledged_at or now()))
        return True

    def _post(
        self, text: str, body: str, headers: dict[str, str], trust: ssl.SSLContext
    ) -> tuple[int | None, str | None]:
        """The vendor's status, and what went wrong."""
        try:
            url = self._parts.addresses.parse(text)
            hosts = self._parts.addresses.resolve(url)
            status = asyncio.run(asyncio.wait_for(_send(url, hosts, body, headers, trust), self._timeout))
        except Problem as problem:
            return None, problem.detail
        except TimeoutError:
            return None, f"No answer within {self._timeout:g} s."
        except (httpx.HTTPError, OSError, UnicodeError) as error:
            return None, f"No answer: {type(error).__name__}."
        if 200 <= status < 300:
            return status, None
        return status, "Redirects are not followed." if 300 <= status < 400 else f"The vendor answered {status}."


def _signed(event: AnyRow, secret: str) -> tuple[str, dict[str, str]]:
    data = {"engine": event.engine_id, "sequence": event.sequence, "person_id": event.person_id}
    body, moment = json.dumps({"type": event.type, "timestamp": event.created_at.isoformat(), "data": data}), now()
    return body, {
        "Content-Type": "application/json",
        "webhook-id": event.id,
        "webhook-timestamp": str(int(moment.timestamp())),
        "webhook-signature": Webhook(secret).sign(event.id, moment, body),
    }


async def _send(url: httpx.URL, hosts: list[str], body: str, headers: dict[str, str], trust: ssl.SSLContext) -> int:
    """To an address that was checked, under the URL's own name. The reply's body is never read."""
    headers, extensions = headers | {"Host": url.netloc.decode()}, {"sni_hostname": url.raw_host.decode()}
    async with httpx.AsyncClient(verify=trust, trust_env=False, timeout=None) as client:  # noqa: S113 (the caller's)
        request = client.build_request(
            "POST", url.copy_with(host=hosts[0]), content=body, headers=headers, extensions=extensions
        )
        try:
            reply = await client.send(request, stream=True)
        except httpx.ConnectError:
            if len(hosts) == 1:
                raise
            return await _send(url, hosts[1:], body, headers, trust)
        await reply.aclose()
        return reply.status_code
