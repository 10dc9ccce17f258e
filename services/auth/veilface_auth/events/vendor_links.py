"""Where each vendor is, and how far its events have been delivered. A writer holds the engine's lock."""

import base64
from datetime import UTC, datetime

from sqlalchemy import Connection, func, select

from veilface import api
from veilface.errors import Problem
from veilface.runtime.ids import now
from veilface.sealing import vendors
from veilface_auth.acts import Act
from veilface_auth.events import outbox
from veilface_auth.model.rows import Link
from veilface_auth.outbound.addresses import Addresses
from veilface_auth.outbound.webhooks import new_secret
from veilface_auth.storage import leases
from veilface_auth.storage.database import insert_new
from veilface_auth.storage.paging import Timeline
from veilface_auth.storage.reading import read_first
from veilface_auth.storage.tables import deliveries, events, links, untold

# The `due_at` of a link whose receiver answered 410. Its events wait until a change or a replay makes it due.
PAUSED = datetime(9999, 1, 1, tzinfo=UTC)


def find(connection: Connection, engine_id: str) -> Link:
    link = read_first(connection, Link, select(links).where(outbox.link_of(engine_id)))
    if link is None:
        raise Problem("not_found", f"Engine {engine_id} has no webhook, and is not linked to a vendor.")
    return link


def exists(connection: Connection, engine_id: str, *, lock: bool = False) -> bool:
    query = select(links.c.engine_id).where(outbox.link_of(engine_id))
    return connection.scalar(query.with_for_update(key_share=True) if lock else query) is not None


def remove(connection: Connection, engine_id: str) -> None:
    """The row stays, with no address, for its last sequence. Without that the ledger's events would count as lost."""
    ended = links.update().where(links.c.engine_id == engine_id)
    connection.execute(ended.values(url="", delivered=links.c.last_event, failures=0))
    leases.end(connection, f"deliver {engine_id}")
    for table in (deliveries, events, untold):
        connection.execute(table.delete().where(table.c.engine_id == engine_id))


def describe(connection: Connection, engine_id: str, secret: str | None = None) -> api.Link:
    link, waiting = find(connection, engine_id), connection.execute(outbox.waiting(engine_id)).scalar_one()
    return api.Link(**dict(link), waiting=waiting, paused=link.due_at == PAUSED, secret=secret)


def check(addresses: Addresses, request: api.LinkRequest | api.LinkChange) -> None:
    if request.url is not None:
        addresses.check(request.url)
    if request.public_key is not None:
        try:
            vendors.seal(base64.b64decode(request.public_key), b"trial", b"")
        except ValueError:
            raise Problem("invalid_request", "`public_key` is not a vendor's key in base64. See VendorKey.") from None


def create(act: Act, engine_id: str, request: api.LinkRequest) -> str:
    """Gives the secret that signs its webhooks."""
    secret, sealed = _new_secret(act, engine_id)
    row = {"url": request.url, "public_key": base64.b64decode(request.public_key), "sealed": sealed, "due_at": now()}
    if not insert_new(act.connection, links, engine_id=engine_id, **row, last_event=0, delivered=0, failures=0):
        act.connection.execute(links.update().where(links.c.engine_id == engine_id).values(row))
    return secret


def change(act: Act, engine_id: str, request: api.LinkChange) -> api.Link:
    values, secret = {"url": request.url or find(act.connection, engine_id).url, "due_at": now()}, None
    if request.public_key:
        values["public_key"] = base64.b64decode(request.public_key)
    if request.new_secret:
        secret, values["sealed"] = _new_secret(act, engine_id)
    act.connection.execute(links.update().where(links.c.engine_id == engine_id).values(values))
    act.audit("link.changed", engine=engine_id, changed=" ".join(sorted(request.model_dump(exclude_defaults=True))))
    return describe(act.connection, engine_id, secret)


def rewind(act: Act, engine_id: str, from_sequence: int) -> api.Link:
    """Never one event alone: an old opt-in, sent after its erasure, would bring the person back."""
    connection, link = act.connection, find(act.connection, engine_id)
    first = connection.scalar(select(func.min(events.c.sequence)).where(events.c.engine_id == engine_id))
    delivered = min(link.delivered, max(from_sequence, first or link.last_event + 1) - 1)
    leases.end(connection, f"deliver {engine_id}")
    connection.execute(links.update().where(links.c.engine_id == engine_id).values(delivered=delivered, due_at=now()))
    act.audit("link.replayed", engine=engine_id, from_sequence=delivered + 1)
    return describe(connection, engine_id)


def event_page(connection: Connection, engine_id: str, window: Timeline) -> api.Page[api.Event]:
    delivered = (events.c.sequence <= find(connection, engine_id).delivered).label("delivered")
    query = select(events, delivered).where(events.c.engine_id == engine_id)

    def describe(**row: object) -> api.Event:
        return api.Event.model_validate(row | {"person_id": row["person_id"] or ""})

    return window.fetch(connection, describe, query, events.c.sequence)


def delivery_page(connection: Connection, engine_id: str, window: Timeline) -> api.Page[api.Delivery]:
    query = select(deliveries).where(deliveries.c.engine_id == find(connection, engine_id).engine_id)
    return window.fetch(connection, api.Delivery, query, deliveries.c.id)


def _new_secret(act: Act, engine_id: str) -> tuple[str, bytes]:
    secret = new_secret()
    return secret, act.seal(secret.encode(), f"link {engine_id}")
