from collections.abc import Sequence

from sqlalchemy import Connection, and_, select

from veilface import api
from veilface.ckks.ciphertexts import Ciphertexts, Kind
from veilface.errors import Problem
from veilface.ids import is_id, new_id
from veilface.timing import Stopwatch
from veilface_auth.engines.service import find_engine, threshold_of
from veilface_auth.gallery.blocks import Gone
from veilface_auth.gallery.search import Candidate, Searcher
from veilface_auth.keys.principal import Principal
from veilface_auth.storage.database import Database
from veilface_auth.storage.tables import consents, people, photos, templates

_TRIES = 3


def decide(
    database: Database,
    searcher: Searcher,
    principal: Principal,
    engine_id: str,
    probe: bytes,
    claimed: str | None,
    stopwatch: Stopwatch,
) -> api.Decision:
    """1:1 against the `claimed` person, or else 1:N."""
    for _ in range(_TRIES):
        with database.read() as connection:
            engine = find_engine(connection, engine_id)
            only = None if claimed is None else serials_of(connection, engine_id, claimed)
        threshold = threshold_of(engine, None if only is None else len(only))
        ciphertext = Ciphertexts.parse(probe, engine.key_id, Kind.TEMPLATES, count=1)
        try:
            candidates = searcher.search(engine, ciphertext, threshold.distance, only, stopwatch)
        except Gone:
            continue
        if not candidates or not candidates[0].within_threshold:
            return api.Decision(id=new_id(), outcome="no_match")
        with database.read() as connection:
            owners = consenting_owners(connection, engine_id, candidates)
        # Someone who was erased during the search must not match, nor stand in a rival's place.
        if len(owners) == len(candidates):
            return _judge(candidates, owners, show_distance=principal.has("distances"))
    raise Gone


def _judge(candidates: Sequence[Candidate], owners: dict[int, api.MatchedPerson], show_distance: bool) -> api.Decision:
    best = candidates[0]
    person = owners[best.serial]
    if any(rival.within_margin and owners[rival.serial].id != person.id for rival in candidates):
        return api.Decision(id=new_id(), outcome="ambiguous")
    return api.Decision(id=new_id(), outcome="match", person=person, distance=best.distance if show_distance else None)


def serials_of(connection: Connection, engine_id: str, person_id: str) -> list[int]:
    consent = select(consents).where(consents.c.person_id == person_id, consents.c.engine_id == engine_id)
    if not is_id(person_id) or connection.execute(consent).first() is None:
        raise Problem("not_found", f"No person with that `person_id` has opted in to engine {engine_id}.")
    theirs = select(templates.c.engine_id, templates.c.serial).join(photos).where(photos.c.person_id == person_id)
    return [row.serial for row in connection.execute(theirs) if row.engine_id == engine_id]


def consenting_owners(
    connection: Connection, engine_id: str, candidates: Sequence[Candidate]
) -> dict[int, api.MatchedPerson]:
    consenting = and_(consents.c.person_id == people.c.id, consents.c.engine_id == engine_id)
    query = (
        select(templates.c.serial, people.c.id, people.c.name, people.c.external_id)
        .select_from(templates.join(photos).join(people).join(consents, consenting))
        .where(templates.c.engine_id == engine_id, templates.c.serial.in_([c.serial for c in candidates]))
    )
    return {
        row.serial: api.MatchedPerson.model_validate(row, from_attributes=True) for row in connection.execute(query)
    }
