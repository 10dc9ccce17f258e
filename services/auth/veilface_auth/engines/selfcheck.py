"""An engine tightens its thresholds where enrolments show that strangers come nearer than it promised."""

from collections.abc import Mapping

from sqlalchemy import Connection, select

from veilface.models import tightening
from veilface.models.thresholds import derive
from veilface.models.tightening import Neighbours
from veilface_auth.acts import Act
from veilface_auth.engines import accuracy, directory
from veilface_auth.gallery import state
from veilface_auth.model.engine import Calibrated
from veilface_auth.storage.database import insert_new
from veilface_auth.storage.tables import neighbours

# Enough to notice one newcomer in eight, and few enough that a new camera is not outvoted for long.
_KEPT = 400
_LEAST_STEP = 0.005


def record(act: Act, found: Mapping[str, Neighbours]) -> None:
    """By engine. Call it in the transaction that adds the templates, which holds the locks and knows the model."""
    connection = act.connection
    for engine in (state.read(connection, engine_id) for engine_id in sorted(found)):
        if not isinstance(rule := engine.rule, Calibrated):
            continue
        its = neighbours.c.engine_id == engine.id
        insert_new(connection, neighbours, engine_id=engine.id, searches=[])
        earlier = connection.execute(select(neighbours.c.searches).where(its)).scalar_one()
        if earlier[-1:] == [list(found[engine.id])]:  # One photo, enrolled and erased again and again.
            continue
        searches = [*(Neighbours(*search) for search in earlier), found[engine.id]][-_KEPT:]
        connection.execute(neighbours.update().where(its).values(searches=searches))
        directory.change(connection, engine.id, enrolments_checked=engine.enrolments_checked + 1)
        promised = derive(rule.calibration, rule.false_match_rate, accuracy.tries_in(engine)).distance
        if (needed := tightening.needed(rule.calibration, searches, promised)) >= engine.tightened_by + _LEAST_STEP:
            directory.change(connection, engine.id, tightened_by=needed)
            act.audit("engine.tightened", actor="self-check", engine=engine.id, tightened_by=needed)


def forget(connection: Connection, engine_id: str) -> None:
    connection.execute(neighbours.delete().where(neighbours.c.engine_id == engine_id))
    directory.change(connection, engine_id, tightened_by=0, enrolments_checked=0)
