"""Engines, as keys and people are told of them."""

from sqlalchemy import Connection, select

from veilface import api
from veilface_auth.consents import lapses
from veilface_auth.engines import accuracy, directory
from veilface_auth.engines.directory import SUCCESSOR_MARK
from veilface_auth.events import vendor_links
from veilface_auth.gallery import layout, state
from veilface_auth.model.engine import Engine, Linked, engine_from
from veilface_auth.model.principal import Principal
from veilface_auth.storage.paging import Window
from veilface_auth.storage.reading import count_of
from veilface_auth.storage.tables import blocks, clusterings, consents, engines, jobs

_LINKED = directory.NO_GALLERY | {"templates": 0, "verify_threshold": 0, "calibrated": False}
_LINKED |= dict.fromkeys(("false_match_rate", "clusters", "probe_clusters"))


def page(connection: Connection, principal: Principal, window: Window) -> api.Page[api.Engine]:
    mine = ~engines.c.id.contains(SUCCESSOR_MARK) if principal.is_admin else engines.c.id.in_(principal.engines)
    found = window.fetch(connection, engine_from, select(engines).where(mine, state.PRESENT), engines.c.id)
    items = [_describe(connection, engine, with_webhook=principal.has("manage")) for engine in found.items]
    return api.Page(items=items, next_cursor=found.next_cursor)


def describe(connection: Connection, engine_id: str, *, with_webhook: bool = True) -> api.Engine:
    return _describe(connection, directory.find(connection, engine_id), with_webhook=with_webhook)


def _describe(connection: Connection, engine: Engine, *, with_webhook: bool) -> api.Engine:
    lapsed = count_of(connection, consents.c.lapsed_at.is_not(None), consents.c.engine_id == engine.id)
    fields = dict(engine) | dict(engine.policy)
    fields |= {
        "people": engine.people - lapsed,
        "blocks": count_of(connection, blocks.c.engine_id == engine.id),
        "pending_jobs": count_of(connection, jobs.c.engine_id == engine.id),
        "cluster_count": connection.scalar(select(clusterings.c.cluster_count).filter_by(engine_id=engine.id)) or 0,
    }
    if isinstance(engine, Linked):
        link = vendor_links.describe(connection, engine.id)
        warnings = ["The vendor is not acknowledging webhooks."] * bool(link.failures)
        return api.Engine.model_validate(fields | _LINKED | {"link": link, "warnings": warnings})
    fields |= {
        "templates": engine.templates - (len(layout.dormant(connection, engine.id)) if lapsed else 0),
        "moving_to": engine.successor_id and state.read(connection, engine.successor_id).model,
        "rotating": engine.previous_key_id is not None,
    }
    if with_webhook and vendor_links.exists(connection, engine.id):  # Its address may hold a secret.
        fields["webhook"] = vendor_links.describe(connection, engine.id)
    return api.Engine.model_validate(fields | accuracy.report(engine))


def offers(connection: Connection, principal: Principal) -> api.Page[api.Offer]:
    joined = lapses.renewable(connection, principal.person_id) if principal.person_id else []
    offered = directory.listed(connection, list(filter(principal.reaches, [*principal.engines, *joined])))
    items = [
        api.Offer(**dict(engine.policy), engine=engine.id, linked=isinstance(engine, Linked))
        for engine in sorted(offered, key=lambda engine: engine.id)
    ]
    return api.Page(items=items, next_cursor=None)
