import re
from collections.abc import Iterable, Mapping

from sqlalchemy import Connection, func, select

from veilface import api
from veilface.errors import Problem
from veilface.ids import now
from veilface.models.manifest import Calibration
from veilface.models.thresholds import DEFAULT_FALSE_MATCH_RATE, Threshold, chances, derive
from veilface_auth.clusters import policy
from veilface_auth.engines.models import KnownModel
from veilface_auth.gallery.jobs import schedule_clustering
from veilface_auth.keys.principal import Principal
from veilface_auth.keyvault import Keyvault
from veilface_auth.storage.database import Database, insert_new
from veilface_auth.storage.paging import AnyRow, Window
from veilface_auth.storage.replies import Attempt
from veilface_auth.storage.tables import blocks, clusterings, engines, jobs


def find_engines(connection: Connection, engine_ids: Iterable[str], *, lock: bool = False) -> dict[str, AnyRow]:
    found = {}
    for engine_id in sorted(set(engine_ids)):
        if not re.fullmatch(api.ENGINE_ID, engine_id):
            raise Problem("not_found", "There is no such engine. GET /v1/engines lists them.")
        query = select(engines).where(engines.c.id == engine_id)
        # FOR NO KEY UPDATE, which does not hold up the checks of foreign keys.
        row = connection.execute(query.with_for_update(key_share=True) if lock else query).first()
        if row is None:
            raise Problem("not_found", f"There is no engine {engine_id}. An admin can create it.")
        found[engine_id] = row
    return found


def find_engine(connection: Connection, engine_id: str, *, lock: bool = False) -> AnyRow:
    return find_engines(connection, [engine_id], lock=lock)[engine_id]


def threshold_of(engine: AnyRow, claimed_templates: int | None = None) -> Threshold:
    """For the whole gallery, or for one person with this many templates."""
    if engine.threshold is not None:
        return Threshold(engine.threshold, calibrated=False)
    count = chances(engine.people, engine.templates) if claimed_templates is None else chances(1, claimed_templates)
    return derive(Calibration.model_validate(engine.calibration), engine.false_match_rate, count)


def create(
    database: Database,
    keyvault: Keyvault,
    models: Mapping[str, KnownModel],
    request: api.EngineRequest,
    attempt: Attempt[api.Engine],
) -> api.Engine:
    if (earlier := attempt.earlier(database)) is not None:
        return earlier
    taken = Problem("conflict", f"There is already an engine {request.id}. Choose another id.")
    name, model = _model_for(request, models)
    with database.read() as connection:
        if connection.scalar(select(engines.c.id).where(engines.c.id == request.id)):
            raise taken
    calibration = model.calibration if request.threshold is None else None
    row = request.model_dump() | {
        "model": name,
        "dimension": model.dimension,
        "key_id": keyvault.create_key(request.id, model.dimension),
        "threshold": request.threshold and round(request.threshold, 3),
        "false_match_rate": (request.false_match_rate or DEFAULT_FALSE_MATCH_RATE) if calibration else None,
        "calibration": calibration and calibration.model_dump(),
    }

    def insert(connection: Connection) -> api.Engine:
        if not insert_new(connection, engines, **row, gallery_version=0, templates=0, next_serial=0, created_at=now()):
            raise taken
        return describe(connection, find_engine(connection, request.id))

    return attempt.commit(database, insert)


def change(connection: Connection, engine_id: str, request: api.EngineChange) -> api.Engine:
    find_engine(connection, engine_id, lock=True)
    connection.execute(engines.update().where(engines.c.id == engine_id).values(request.model_dump()))
    return describe(connection, find_engine(connection, engine_id))


def recluster(connection: Connection, engine_id: str) -> api.Engine:
    engine = find_engine(connection, engine_id, lock=True)
    if not policy.wanted(engine.templates, engine.clusters):
        raise Problem("conflict", f"Engine {engine_id} has clusters turned off, or too few templates for two of them.")
    schedule_clustering(connection, engine_id, engine.templates, at_once=True)
    return describe(connection, engine)


def page(connection: Connection, principal: Principal, window: Window) -> api.Page[api.Engine]:
    query = select(engines) if principal.is_admin else select(engines).where(engines.c.id.in_(principal.engines))
    rows, cursor = window.fetch(connection, query, engines.c.id)
    return api.Page[api.Engine](items=[describe(connection, row) for row in rows], next_cursor=cursor)


def describe(connection: Connection, engine: AnyRow) -> api.Engine:
    threshold = threshold_of(engine)
    warnings = []
    if engine.threshold is not None:
        warnings.append("The threshold is fixed, so more strangers will match as the gallery grows.")
    elif not threshold.calibrated:
        warnings.append(
            "This gallery size and false match rate lie beyond the model's calibration. The threshold is "
            "extrapolated, the true rate is unknown, and most genuine attempts may fail. Prefer verify."
        )
    counts = {
        name: connection.scalar(select(func.count()).where(table.c.engine_id == engine.id))
        for name, table in (("blocks", blocks), ("pending_jobs", jobs))
    }
    derived = {
        "threshold": threshold.distance,
        "verify_threshold": threshold_of(engine, 1).distance,
        "calibrated": threshold.calibrated,
        "warnings": warnings,
        "cluster_count": connection.scalar(
            select(clusterings.c.cluster_count).where(clusterings.c.engine_id == engine.id)
        )
        or 0,
    }
    return api.Engine.model_validate(engine._asdict() | counts | derived)


def _model_for(request: api.EngineRequest, models: Mapping[str, KnownModel]) -> tuple[str, KnownModel]:
    name = request.model or next(iter(models))
    model = models.get(name)
    if model is None:
        if request.dimension is None:
            raise Problem(
                "invalid_request",
                f"That model is not installed. Use {' or '.join(models)}, or give its `dimension` and a "
                "`threshold` for an engine that takes only embeddings.",
            )
        model = KnownModel(request.dimension, None)
    if request.dimension not in (None, model.dimension):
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
