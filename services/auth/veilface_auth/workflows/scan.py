"""Looking for duplicates among people whom no enrolment searched for.

Edge embeds the kept photos a few at a time, and each is an ordinary encrypted search.
"""

from collections.abc import Sequence

from sqlalchemy import Connection, exists, select

from veilface import api
from veilface.errors import Problem
from veilface.runtime.ids import is_id
from veilface_auth.consents import grants
from veilface_auth.engines import directory
from veilface_auth.model.engine import Hosted
from veilface_auth.model.principal import Principal
from veilface_auth.people import duplicates
from veilface_auth.storage.deadlines import patience
from veilface_auth.storage.reading import count_of
from veilface_auth.storage.tables import consents, photos, sealed_photos, templates
from veilface_auth.workflows import compare
from veilface_auth.workflows.compare import Sample
from veilface_auth.workflows.parts import Parts

_BATCH = 8


def prepare(
    connection: Connection, principal: Principal, engine_id: str, cursor: str | None
) -> tuple[Hosted, dict[str, str]]:
    """The engine, and its next kept photos in order, each with its person."""
    engine = directory.searchable(directory.find(connection, engine_id), one_to_many=True)
    query = select(photos.c.id, photos.c.person_id).join(sealed_photos).order_by(photos.c.id).limit(_BATCH)
    query = query.where(
        # As an expression, the engine keeps SQLite on the index of photos.
        exists().where(templates.c.photo_id == photos.c.id, templates.c.engine_id + "" == engine.id),
        exists().where(
            consents.c.person_id == photos.c.person_id, consents.c.engine_id == engine.id, grants.in_force()
        ),
    )
    if cursor:
        if not is_id(cursor):
            raise Problem("invalid_request", "`cursor` must be the `next_cursor` of the step before.")
        query = query.where(photos.c.id > principal.pseudonyms_in([engine.id]).reveal(cursor))
    return engine, dict(connection.execute(query).all())


def advance(parts: Parts, principal: Principal, engine_id: str, samples: Sequence[Sample]) -> api.Scan:
    """There is a sample for each photo that `prepare` named. One that could not be used has no probe."""
    with parts.database.read() as connection:
        engine = directory.searchable(directory.find(connection, engine_id), one_to_many=True)
    usable = [sample for sample in samples if sample.probes]
    alike = [(sample.person_id, compare.look_alikes(parts, engine, sample)) for sample in usable]
    with parts.acting(principal) as act:
        directory.find(act.connection, engine.id, lock=True)
        found = sum(duplicates.record(act.connection, person_id, {engine.id: others}) for person_id, others in alike)
        act.audit("duplicates.scanned", engine=engine.id, photos=len(usable), found=found)
    step = api.Scan(photos=len(usable), unusable_photos=len(samples) - len(usable), found=found, next_cursor=None)
    if len(samples) == _BATCH:
        step.next_cursor = principal.pseudonyms_in([engine.id]).hide(samples[-1].photo_id)
    else:
        kept = exists().where(photos.c.person_id == consents.c.person_id, sealed_photos.c.photo_id == photos.c.id)
        with patience(), parts.database.read() as connection:
            step.people_without_photo = count_of(
                connection, consents.c.engine_id == engine.id, grants.in_force(), ~kept
            )
    return step
