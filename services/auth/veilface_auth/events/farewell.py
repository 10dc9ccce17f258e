"""The last events of an engine that is deleted. Its link stays until they are delivered, or given up."""

from sqlalchemy import Connection, exists, select, union

from veilface.runtime.ids import new_id, now
from veilface_auth.acts import Act
from veilface_auth.events import outbox, vendor_links
from veilface_auth.model.engine import Engine, Linked
from veilface_auth.storage.reading import ids_of
from veilface_auth.storage.tables import departures, engines, events, links, untold

_BATCH = 1000


def bid(act: Act, engine: Engine, erasure_id: str, *, after_restore: bool) -> None:
    """A vendor holds photos, and is told of each person. A hosted engine's webhook is told once.

    They are not in the ledger, since a restore makes them again.
    """
    connection = act.connection
    link = connection.execute(select(links).where(outbox.link_of(engine.id)).with_for_update(key_share=True)).first()
    if link is None:
        return
    # The vendor may have seen the first farewell, whose sequences no one knows now. None was as high as the clock.
    last = max(link.last_event, link.skip_to, int(now().timestamp()) if after_restore else 0)
    common = {"engine_id": engine.id, "erasure_id": erasure_id, "created_at": now()}
    if isinstance(engine, Linked):
        known = union(*(select(t.c.person_id).where(t.c.engine_id == engine.id) for t in (departures, untold)))
        for batch in connection.execute(known, execution_options={"yield_per": _BATCH}).scalars().partitions():
            rows = [
                common | {"sequence": sequence, "id": new_id(), "person_id": engine.pseudonyms.hide(person_id)}
                for sequence, person_id in enumerate(batch, last + 1)
            ]
            connection.execute(events.insert().values(type="person.withdrawn"), rows)
            last += len(rows)
    else:
        connection.execute(
            events.insert(), common | {"sequence": (last := last + 1), "id": new_id(), "type": "engine.deleted"}
        )
    connection.execute(links.update().where(links.c.engine_id == engine.id).values(last_event=last, due_at=now()))


def forget_untold(connection: Connection, engine_id: str) -> None:
    connection.execute(untold.delete().where(untold.c.engine_id == engine_id))


def forget_links(connection: Connection) -> None:
    """Events that were given up stay, so that the receipt goes on saying that the vendor has not confirmed."""
    ended = links.c.engine_id == engines.c.id, links.c.url != "", engines.c.deleted_at.is_not(None)
    waiting = exists().where(events.c.engine_id == links.c.engine_id, events.c.sequence > links.c.delivered)
    for engine_id in ids_of(connection, links.c.engine_id, *ended, ~waiting):
        vendor_links.remove(connection, engine_id)
    overdue = ids_of(connection, links.c.engine_id, *ended, engines.c.deleted_at < now() - outbox.KEPT_FOR)
    given_up = links.update().where(links.c.engine_id.in_(overdue))
    connection.execute(given_up.values(url="", delivered=links.c.last_event, failures=0))
