"""Reading engines."""

import re
from collections.abc import Iterable

from sqlalchemy import ColumnElement, Connection, Select, func, select

from veilface import api
from veilface.errors import Problem
from veilface_auth.engines import accuracy
from veilface_auth.keys.principal import Principal
from veilface_auth.storage.paging import AnyRow, Window
from veilface_auth.storage.tables import blocks, clusterings, consents, engines, events, jobs, links, photos, templates

# In the id of a successor, which no caller can name.
SUCCESSOR_MARK = "~"


def find_gallery(connection: Connection, engine_id: str, *, lock: bool = False) -> AnyRow:
    """An engine or a successor, by an id that came from the database."""
    query = select(engines).where(engines.c.id == engine_id)
    # FOR NO KEY UPDATE, which does not hold up the checks of foreign keys.
    row = connection.execute(query.with_for_update(key_share=True) if lock else query).first()
    if row is None:
        raise Problem("not_found", f"There is no engine {engine_id}. An admin can create it.")
    return row


def find_engines(connection: Connection, engine_ids: Iterable[str], *, lock: bool = False) -> dict[str, AnyRow]:
    wanted = sorted(set(engine_ids))
    if not all(re.fullmatch(api.ENGINE_ID, engine_id) for engine_id in wanted):
        raise Problem("not_found", "There is no such engine. GET /v1/engines lists them.")
    return {engine_id: find_gallery(connection, engine_id, lock=lock) for engine_id in wanted}


def find_engine(connection: Connection, engine_id: str, *, lock: bool = False) -> AnyRow:
    return find_engines(connection, [engine_id], lock=lock)[engine_id]


def is_linked(engine: AnyRow) -> bool:
    return not engine.dimension


def require_hosted(engine: AnyRow) -> None:
    if is_linked(engine):
        raise Problem("invalid_request", f"Engine {engine.id} is linked: its vendor keeps the gallery, and matches.")


def policy_of(engine: AnyRow) -> api.Policy:
    return api.Policy.model_validate(engine.policy, strict=False)


def waiting_events(engine_id: str | ColumnElement[str]) -> Select[int]:
    """Counted, since a restore leaves gaps in their sequence."""
    link = links.alias()
    after = (
        events.c.engine_id == engine_id,
        link.c.engine_id == events.c.engine_id,
        events.c.sequence > link.c.delivered,
    )
    return select(func.count()).where(*after)


def page(connection: Connection, principal: Principal, window: Window) -> api.Page[api.Engine]:
    mine = ~engines.c.id.contains(SUCCESSOR_MARK) if principal.is_admin else engines.c.id.in_(principal.engines)
    query = select(engines).where(mine)
    rows, cursor = window.fetch(connection, query, engines.c.id)
    return api.Page[api.Engine](items=[describe(connection, row) for row in rows], next_cursor=cursor)


def describe(connection: Connection, engine: AnyRow) -> api.Engine:
    derived = accuracy.report(engine)
    if is_linked(engine):
        link = connection.execute(select(links).where(links.c.engine_id == engine.id)).one()
        derived["link"] = link._asdict() | {"waiting": connection.scalar(waiting_events(engine.id))}
        derived["warnings"] = ["The vendor is not acknowledging webhooks."] * bool(link.failures)
    for name, table in (("blocks", blocks), ("pending_jobs", jobs)):
        derived[name] = connection.scalar(select(func.count()).where(table.c.engine_id == engine.id))
    lapsed = select(consents.c.person_id).where(consents.c.lapsed_at.is_not(None), consents.c.engine_id == engine.id)
    if dormant := connection.scalar(select(func.count()).select_from(lapsed.subquery())):
        theirs = templates.c.photo_id.in_(select(photos.c.id).where(photos.c.person_id.in_(lapsed)))
        kept = connection.scalar(select(func.count()).where(theirs, templates.c.engine_id + "" == engine.id))
        derived |= {"people": engine.people - dormant, "templates": engine.templates - kept}
    clusters = select(clusterings.c.cluster_count).where(clusterings.c.engine_id == engine.id)
    derived |= {
        "moving_to": engine.successor_id and find_gallery(connection, engine.successor_id).model,
        "rotating": engine.previous_key_id is not None,
        "cluster_count": connection.scalar(clusters) or 0,
    }
    return api.Engine.model_validate(engine._asdict() | engine.policy | derived)
