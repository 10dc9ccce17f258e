"""Creating and changing engines."""

import os
from collections.abc import Mapping
from typing import Any

from sqlalchemy import Connection, select

from veilface import api
from veilface.errors import Problem
from veilface.models.catalogue import PUBLISHED, how_to_get
from veilface.models.manifest import are_comparable, other_weights
from veilface.models.thresholds import DEFAULT_FALSE_MATCH_RATE
from veilface.runtime.ids import now
from veilface_auth.audit import log as audit
from veilface_auth.clusters import policy
from veilface_auth.encryption import register
from veilface_auth.engines import selfcheck
from veilface_auth.engines.models import KnownModel
from veilface_auth.engines.service import describe, find_engine, is_linked, policy_of, require_hosted
from veilface_auth.erasures.retention import counts_from
from veilface_auth.gallery.jobs import schedule_clustering
from veilface_auth.keys.principal import Principal
from veilface_auth.links import recovery
from veilface_auth.links import service as links
from veilface_auth.parts import Parts
from veilface_auth.storage.database import insert_new
from veilface_auth.storage.paging import AnyRow
from veilface_auth.storage.replies import Attempt
from veilface_auth.storage.tables import engines

EMPTY_GALLERY = {"gallery_version": 0, "templates": 0, "next_serial": 0}
_NO_GALLERY: dict[str, Any] = {"model": "linked", "dimension": 0, "key_id": "", "threshold": 0}
_POLICY = set(api.Policy.model_fields)


def create(parts: Parts, principal: Principal, request: api.EngineRequest, attempt: Attempt[api.Engine]) -> api.Engine:
    if (earlier := attempt.earlier(parts.database)) is not None:
        return earlier
    taken = Problem("conflict", f"There is already an engine {request.id}. Choose another id.")
    row = _NO_GALLERY if request.link else matching_columns(parts.models, request, request.dimension)
    with parts.database.read() as connection:
        if connection.scalar(select(engines.c.id).where(engines.c.id == request.id)):
            raise taken
    if request.link:
        links.check(parts.addresses, request.link)
    else:
        row["key_id"] = parts.keyvault.create_key(request.id, row["dimension"])
    settings = request.model_dump(include={"id", "clusters", "probe_clusters"})
    settings |= {"policy": request.model_dump(include=_POLICY), "pseudonym_key": os.urandom(32), "created_at": now()}

    def insert(connection: Connection) -> api.Engine:
        if not insert_new(connection, engines, **row, **settings, **EMPTY_GALLERY):
            raise taken
        audit.record(connection, "engine.created", principal.key_id, engine=request.id, **settings["policy"])
        if request.link:
            link = links.create(connection, parts.records, request.id, request.link)
            recovery.correct(connection, request.id)
            return describe(connection, find_engine(connection, request.id)).model_copy(update={"link": link})
        register.enlist_engine_key(connection, row["key_id"], request.id)
        return describe(connection, find_engine(connection, request.id))

    return attempt.commit(parts.database, insert)


def change(
    connection: Connection,
    models: Mapping[str, KnownModel],
    principal: Principal,
    engine_id: str,
    request: api.EngineChange,
) -> api.Engine:
    engine, changes = find_engine(connection, engine_id, lock=True), request.model_dump(exclude_unset=True)
    if is_linked(engine) and changes.get("pseudonyms", engine.policy["pseudonyms"]) != engine.policy["pseudonyms"]:
        raise Problem("conflict", "The vendor could not tell which people later withdrawals and erasures mean.")
    values = request.model_dump(exclude_unset=True, exclude={*_POLICY, "recalibrate"})
    if request.recalibrate or (request.false_match_rate and not engine.calibration):
        rate = request.false_match_rate or engine.false_match_rate or DEFAULT_FALSE_MATCH_RATE
        values |= {"threshold": None, "false_match_rate": rate, "calibration": _calibration_for(engine, models)}
        selfcheck.forget(connection, engine.id)
    values["policy"] = engine.policy | request.model_dump(exclude_unset=True, include=_POLICY)
    periods = policy_of(engine).inactivity_days, engine.inactivity_since, values["policy"].get("inactivity_days")
    values["inactivity_since"] = counts_from(*periods)
    connection.execute(engines.update().where(engines.c.id == engine_id).values(values))
    audit.record(connection, "engine.changed", principal.key_id, engine=engine_id, **changes)
    return describe(connection, find_engine(connection, engine_id))


def recluster(connection: Connection, engine_id: str) -> api.Engine:
    engine = find_engine(connection, engine_id, lock=True)
    if not policy.wanted(engine.templates, engine.clusters):
        raise Problem("conflict", f"Engine {engine_id} has clusters turned off, or too few templates for two of them.")
    if engine.previous_key_id:
        raise Problem("conflict", f"Engine {engine_id} is being rotated, and is clustered again when that ends.")
    schedule_clustering(connection, engine_id, engine.templates, at_once=True)
    return describe(connection, engine)


def matching_columns(
    models: Mapping[str, KnownModel], choice: api.ModelChoice, dimension: int | None
) -> dict[str, Any]:
    name, model = _model_for(choice, dimension, models)
    calibration = model.calibration if choice.threshold is None else None
    return {
        "model": name,
        "dimension": model.dimension,
        "threshold": choice.threshold and round(choice.threshold, 3),
        "false_match_rate": (choice.false_match_rate or DEFAULT_FALSE_MATCH_RATE) if calibration else None,
        "calibration": calibration and calibration.model_dump(),
        "model_fingerprints": model.fingerprints,
    }


def _calibration_for(engine: AnyRow, models: Mapping[str, KnownModel]) -> dict[str, Any]:
    require_hosted(engine)
    model = models.get(engine.model)
    if model is None or model.calibration is None or model.dimension != engine.dimension:
        raise Problem(
            "invalid_request",
            f"The error rates of engine {engine.id}'s model are unknown, so it cannot follow a `false_match_rate`. "
            "Run `veilface calibrate`, and restart.",
        )
    if not are_comparable(engine.model_fingerprints, model.fingerprints):
        raise Problem("conflict", other_weights(engine.id, engine.model))
    return model.calibration.model_dump()


def _model_for(
    request: api.ModelChoice, dimension: int | None, models: Mapping[str, KnownModel]
) -> tuple[str, KnownModel]:
    name = request.model or next(iter(models))
    model = models.get(name)
    if model is None:
        if dimension is None and name in PUBLISHED:
            raise Problem("invalid_request", f"The model {name} is not installed. {how_to_get(name)}")
        if dimension is None:
            raise Problem(
                "invalid_request",
                f"That model is not installed. Use {' or '.join(models)}, or give its `dimension` and a "
                "`threshold` for an engine that takes only embeddings.",
            )
        model = KnownModel(dimension, None)
    if dimension not in (None, model.dimension):
        raise Problem(
            "invalid_request",
            f"The model {name} has dimension {model.dimension}. For embeddings of your own, give `model` another name.",
        )
    if model.calibration is None and request.threshold is None:
        raise Problem(
            "invalid_request",
            "This model's error rates are unknown, so give a `threshold`: a Euclidean distance between unit vectors.",
        )
    return name, model
