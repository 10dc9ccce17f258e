"""An engine tightens its thresholds where enrolments show that strangers come nearer than it promised."""

from collections.abc import Mapping

from sqlalchemy import Connection, select

from veilface.models import tightening
from veilface.models.thresholds import derive
from veilface.models.tightening import Neighbours
from veilface_auth.audit import log as audit
from veilface_auth.engines.accuracy import calibration_of, tries_in
from veilface_auth.engines.service import find_engines
from veilface_auth.storage.database import insert_new
from veilface_auth.storage.tables import engines, neighbours

# Enough to notice one newcomer in eight, and few enough that a new camera is not outvoted for long.
_KEPT = 400
_LEAST_STEP = 0.005


def record(connection: Connection, found: Mapping[str, Neighbours]) -> None:
    """By engine. Call it in the transaction that adds the templates, which holds the locks and knows the model."""
    for engine in find_engines(connection, found).values():
        if (table := calibration_of(engine)) is None:
            continue
        its = neighbours.c.engine_id == engine.id
        insert_new(connection, neighbours, engine_id=engine.id, searches=[])
        earlier = connection.execute(select(neighbours.c.searches).where(its)).scalar_one()
        if earlier[-1:] == [list(found[engine.id])]:  # One photo, enrolled and erased again and again.
            continue
        searches = [*(Neighbours(*search) for search in earlier), found[engine.id]][-_KEPT:]
        connection.execute(neighbours.update().where(its).values(searches=searches))
        promised = derive(table, engine.false_match_rate, tries_in(engine)).distance
        values = {"enrolments_checked": engine.enrolments_checked + 1}
        if (needed := tightening.needed(table, searches, promised)) >= engine.tightened_by + _LEAST_STEP:
            values["tightened_by"] = needed
            audit.record(connection, "engine.tightened", "self-check", engine=engine.id, tightened_by=needed)
        connection.execute(engines.update().where(engines.c.id == engine.id).values(values))


def forget(connection: Connection, engine_id: str) -> None:
    connection.execute(neighbours.delete().where(neighbours.c.engine_id == engine_id))
    connection.execute(engines.update().where(engines.c.id == engine_id).values(tightened_by=0, enrolments_checked=0))
