"""Creating and changing engines."""

import os

from veilface import api
from veilface.errors import Problem
from veilface_auth import keyring
from veilface_auth.acts import Act
from veilface_auth.engines import choice, directory, selfcheck
from veilface_auth.events import vendor_links
from veilface_auth.gallery import jobs
from veilface_auth.gallery.clusters import policy as cluster_policy
from veilface_auth.model.engine import Linked
from veilface_auth.model.principal import Principal
from veilface_auth.queries import engines
from veilface_auth.storage.replies import Idempotent
from veilface_auth.workflows import link, retain
from veilface_auth.workflows.parts import Parts

_POLICY = set(api.Policy.model_fields)


def create(
    parts: Parts, principal: Principal, attempt: Idempotent[api.Engine], request: api.EngineRequest
) -> api.Engine:
    if earlier := attempt.earlier(parts.database):
        return earlier

    matching = None if request.link else choice.matching(parts.models, request, request.dimension)
    with parts.database.read() as connection:
        directory.require_free(connection, request.id)
    if request.link:
        vendor_links.check(parts.addresses, request.link)
    key_id = parts.keyvault.create_key(request.id, matching.dimension) if matching else ""
    gallery = matching.columns() | {"key_id": key_id} if matching else directory.NO_GALLERY
    policy, settings = request.model_dump(include=_POLICY), request.model_dump(include={"clusters", "probe_clusters"})

    def add(act: Act) -> api.Engine:
        directory.add(act.connection, request.id, policy=policy, pseudonym_key=os.urandom(32), **gallery, **settings)
        act.audit("engine.created", engine=request.id, **policy)
        if not request.link:
            keyring.enlist_engine_key(act.connection, key_id, request.id)
            return engines.describe(act.connection, request.id)
        secret = vendor_links.create(act, request.id, request.link)
        link.correct_vendors(act, request.id)
        with_secret = {"link": vendor_links.describe(act.connection, request.id, secret)}
        return engines.describe(act.connection, request.id).model_copy(update=with_secret)

    return parts.once(principal, attempt, add)


def change(parts: Parts, principal: Principal, engine_id: str, request: api.EngineChange) -> api.Engine:
    with parts.acting(principal) as act:
        engine = directory.find(act.connection, engine_id, lock=True)
        policy = engine.policy.model_copy(update=request.model_dump(exclude_unset=True, include=_POLICY))
        if policy.pseudonyms != engine.policy.pseudonyms and not principal.is_admin:
            raise Problem("forbidden", "Only an admin can change `pseudonyms`: real ids are the same for every tenant.")
        if isinstance(engine, Linked) and policy.pseudonyms != engine.policy.pseudonyms:
            raise Problem("conflict", "The vendor could not tell which people later withdrawals and erasures mean.")
        columns = request.model_dump(exclude_unset=True, exclude={*_POLICY, "recalibrate"})
        if request.recalibrate or (request.false_match_rate and not engine.hosted().calibration):
            columns |= choice.recalibrated(parts.models, engine.hosted(), request.false_match_rate).columns()
            selfcheck.forget(act.connection, engine.id)
        since = retain.counts_from(engine.policy.inactivity_days, engine.inactivity_since, policy.inactivity_days)
        directory.change(act.connection, engine.id, **columns, policy=policy.model_dump(), inactivity_since=since)
        act.audit("engine.changed", engine=engine.id, **request.model_dump(exclude_unset=True))
        return engines.describe(act.connection, engine.id)


def recluster(act: Act, engine_id: str) -> api.Engine:
    engine = directory.find(act.connection, engine_id, lock=True)
    if isinstance(engine, Linked) or not cluster_policy.wanted(engine.templates, engine.clusters):
        raise Problem("conflict", f"Engine {engine_id} has clusters turned off, or too few templates for two of them.")
    if engine.previous_key_id:
        raise Problem("conflict", f"Engine {engine_id} is being rotated, and is clustered again when that ends.")
    jobs.schedule_clustering(act.connection, engine_id, engine.templates, at_once=True)
    return engines.describe(act.connection, engine_id)
