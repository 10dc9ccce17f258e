import base64
import os

from sqlalchemy import Connection, func, select

from veilface import api
from veilface.errors import Problem
from veilface.runtime.ids import is_id, now
from veilface.sealing import vendors
from veilface_auth.audit import log as audit
from veilface_auth.encryption.records import Records
from veilface_auth.engines.service import find_engine, waiting_events
from veilface_auth.keys.principal import Principal
from veilface_auth.keys.pseudonyms import Mask
from veilface_auth.links.addresses import Addresses
from veilface_auth.storage import tables, turns
from veilface_auth.storage.paging import AnyRow, Timeline
from veilface_auth.storage.tables import consents, deliveries, erasures, events, links


def find_link(connection: Connection, engine_id: str, *, lock: bool = False) -> AnyRow:
    find_engine(connection, engine_id, lock=lock)
    link = connection.execute(select(links).where(links.c.engine_id == engine_id)).first()
    if link is None:
        raise Problem("not_found", f"Engine {engine_id} is hosted here, not linked to a vendor.")
    return link


def check(addresses: Addresses, request: api.LinkRequest | api.LinkChange) -> None:
    if request.url is not None:
        addresses.check(request.url)
    if request.public_key is not None:
        try:
            vendors.seal(base64.b64decode(request.public_key), b"trial", b"")
        except ValueError:
            raise Problem("invalid_request", "`public_key` is not a vendor's key in base64. See VendorKey.") from None


def create(connection: Connection, records: Records, engine_id: str, request: api.LinkRequest) -> api.Link:
    secret, sealed = _new_secret(connection, records, engine_id)
    link = api.Link(url=request.url, last_event=0, delivered=0, failures=0, secret=secret)
    stored = {"engine_id": engine_id, "public_key": base64.b64decode(request.public_key), "sealed": sealed}
    connection.execute(links.insert(), link.model_dump(exclude={"secret", "waiting"}) | stored | {"due_at": now()})
    return link


def change(
    connection: Connection, records: Records, principal: Principal, engine_id: str, request: api.LinkChange
) -> api.Link:
    link, secret = find_link(connection, engine_id, lock=True), None
    values = {"url": request.url or link.url, "due_at": now()}
    if request.public_key:
        values["public_key"] = base64.b64decode(request.public_key)
    if request.new_secret:
        secret, values["sealed"] = _new_secret(connection, records, engine_id)
    connection.execute(links.update().where(links.c.engine_id == engine_id).values(values))
    changed = " ".join(sorted(request.model_dump(exclude_defaults=True)))
    audit.record(connection, "link.changed", principal.key_id, engine=engine_id, changed=changed)
    return api.Link.model_validate(link._asdict() | values | {"secret": secret} | _waiting(connection, engine_id))


def replay(connection: Connection, principal: Principal, engine_id: str, request: api.Replay) -> api.Link:
    """Never one event alone: an old opt-in, sent after its erasure, would bring the person back."""
    link = find_link(connection, engine_id, lock=True)
    first = connection.scalar(select(func.min(events.c.sequence)).where(events.c.engine_id == engine_id))
    delivered = min(link.delivered, max(request.from_sequence, first or link.last_event + 1) - 1)
    turns.end(connection, f"deliver {engine_id}")
    connection.execute(links.update().where(links.c.engine_id == engine_id).values(delivered=delivered, due_at=now()))
    audit.record(connection, "link.replayed", principal.key_id, engine=engine_id, from_sequence=delivered + 1)
    return api.Link.model_validate(link._asdict() | {"delivered": delivered} | _waiting(connection, engine_id))


def event_page(connection: Connection, engine_id: str, window: Timeline) -> api.Page[api.Event]:
    delivered = (events.c.sequence <= find_link(connection, engine_id).delivered).label("delivered")
    query = select(events, delivered).where(events.c.engine_id == engine_id)
    rows, cursor = window.fetch(connection, query, events.c.sequence, window.newest_first)
    return api.Page[api.Event](items=[api.Event.model_validate(row._asdict()) for row in rows], next_cursor=cursor)


def delivery_page(connection: Connection, engine_id: str, window: Timeline) -> api.Page[api.Delivery]:
    query = select(deliveries).where(deliveries.c.engine_id == find_link(connection, engine_id).engine_id)
    rows, cursor = window.fetch(connection, query, deliveries.c.id, window.newest_first)
    return api.Page[api.Delivery](items=[api.Delivery.model_validate(r._asdict()) for r in rows], next_cursor=cursor)


def take_log(connection: Connection, principal: Principal, engine_id: str, log: api.VendorLog) -> api.VendorLogResult:
    find_link(connection, engine_id, lock=True)
    mask, references = Mask.of(find_engine(connection, engine_id)), {f"{engine_id}:{d.id}": d for d in log.decisions}
    seen = set(connection.scalars(select(tables.audit.c.reference).where(tables.audit.c.reference.in_(references))))
    for reference, decision in references.items():
        if reference in seen:
            continue
        person_id = _known_to(connection, engine_id, mask, decision.person_id)
        if person_id and decision.outcome == "match":
            theirs = consents.update().where(consents.c.person_id == person_id, consents.c.engine_id == engine_id)
            connection.execute(theirs.values(last_used_at=now()))
        audit.record(
            connection,
            "decision",
            principal.key_id,
            engine=engine_id,
            person_id=person_id,
            reference=reference,
            kind="vendor",
            outcome=decision.outcome,
            device=decision.device,
            decided_at=decision.at.isoformat(),
        )
    recorded = len(references) - len(seen)
    return api.VendorLogResult(recorded=recorded, repeated=len(log.decisions) - recorded)


def _waiting(connection: Connection, engine_id: str) -> dict[str, int | None]:
    return {"waiting": connection.scalar(waiting_events(engine_id))}


def _known_to(connection: Connection, engine_id: str, mask: Mask, given: str | None) -> str | None:
    """A match of someone who has left is recorded against them too: that is what they would want to know."""
    if given is None or not is_id(given):
        return None
    person_id = mask.reveal(given)
    member = select(consents.c.person_id).where(consents.c.person_id == person_id, consents.c.engine_id == engine_id)
    left = select(erasures.c.person_id).where(
        erasures.c.person_id == person_id, erasures.c.target.in_(["person", f"engine {engine_id}"])
    )
    return person_id if connection.scalar(member) or connection.scalar(left.limit(1)) else None


def _new_secret(connection: Connection, records: Records, engine_id: str) -> tuple[str, bytes]:
    secret = f"whsec_{base64.b64encode(os.urandom(32)).decode()}"
    return secret, records.writing_key(connection).seal(secret.encode(), f"link {engine_id}")
