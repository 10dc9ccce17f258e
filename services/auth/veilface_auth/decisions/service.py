from collections.abc import Sequence
from dataclasses import dataclass

from prometheus_client import Counter
from sqlalchemy import Connection, select

from veilface import api
from veilface.errors import Problem, key_changed
from veilface.runtime.ids import is_id, new_id, now
from veilface.runtime.timing import Stopwatch
from veilface_auth.audit import log as audit
from veilface_auth.consents import store
from veilface_auth.decisions import lockouts
from veilface_auth.engines.accuracy import threshold_of
from veilface_auth.engines.service import find_engine, policy_of, require_hosted
from veilface_auth.erasures import retention
from veilface_auth.gallery.blocks import Gone
from veilface_auth.gallery.search import Candidate
from veilface_auth.gallery.templates import of_person
from veilface_auth.keys.principal import Principal
from veilface_auth.keys.pseudonyms import Mask
from veilface_auth.parts import Parts
from veilface_auth.people import details
from veilface_auth.storage.paging import AnyRow
from veilface_auth.storage.tables import consents, people, photos, templates

_TRIES = 3
_decisions = Counter("veilface_decisions", "Decisions that were given", ["engine", "outcome"])


@dataclass(frozen=True)
class _Search:
    engine: AnyRow
    claimed: str | None
    candidates: Sequence[Candidate]


def decide(
    parts: Parts, principal: Principal, engine_id: str, probe: Sequence[bytes], claim: str | None, stopwatch: Stopwatch
) -> api.Decision:
    """1:1 against the person of the `claim`, or else 1:N. `probe` is the face under each of the engine's keys."""
    for _ in range(_TRIES):
        try:
            search = _search(parts, engine_id, probe, claim, stopwatch)
        except Gone:
            continue
        with stopwatch.stage("record"), parts.database.write() as connection:
            decision = _conclude(connection, parts, principal, search)
        if decision:
            _decisions.labels(engine_id, decision.outcome).inc()
            return decision
        retention.end_expired(parts.database)
    raise Gone


def require_allowed(engine: AnyRow, *, verifying: bool) -> None:
    require_hosted(engine)
    if policy_of(engine).verify_only and not verifying:
        raise Problem("forbidden", f"Engine {engine.id} is for 1:1 only. Use verify, with a `person_id`.")


def claimed_person(connection: Connection, engine: AnyRow, claim: str) -> str:
    meant = [claim, Mask.of(engine).reveal(claim)] if is_id(claim) else []
    query = select(consents.c.person_id).where(consents.c.person_id.in_(meant), consents.c.engine_id == engine.id)
    person_id: str | None = connection.scalar(query.where(store.in_force()))
    if person_id is None:
        raise Problem("not_found", f"No person with that `person_id` has opted in to engine {engine.id}.")
    return person_id


def consenting_owners(connection: Connection, engine_id: str, candidates: Sequence[Candidate]) -> dict[int, AnyRow]:
    """The consent behind each serial."""
    query = (
        store.with_terms()
        .add_columns(templates.c.serial)
        .where(
            consents.c.engine_id == engine_id,
            consents.c.person_id == photos.c.person_id,
            photos.c.id == templates.c.photo_id,
            templates.c.engine_id == engine_id,
            templates.c.serial.in_([candidate.serial for candidate in candidates]),
        )
    )
    return {row.serial: row for row in connection.execute(query)}


def _search(parts: Parts, engine_id: str, probe: Sequence[bytes], claim: str | None, stopwatch: Stopwatch) -> _Search:
    with parts.database.read() as connection:
        engine = find_engine(connection, engine_id)
        require_allowed(engine, verifying=claim is not None)
        claimed = None if claim is None else claimed_person(connection, engine, claim)
        only = None if claimed is None else list(of_person(connection, engine_id, claimed))
        if claimed:
            lockouts.require_none(connection, engine, claimed)
    threshold = threshold_of(engine, None if only is None else len(only))
    candidates = parts.searcher.search(engine, probe, threshold.distance, only, stopwatch)
    return _Search(engine, claimed, candidates if candidates and candidates[0].within_threshold else [])


def _conclude(connection: Connection, parts: Parts, principal: Principal, search: _Search) -> api.Decision | None:
    engine, candidates = search.engine, search.candidates
    owners = consenting_owners(connection, engine.id, candidates) if candidates else {}
    # After the owners are read: a move to another model gives the same serials to other people.
    if candidates and find_engine(connection, engine.id).key_id != engine.key_id:
        raise key_changed()
    # Someone who was erased during the search must not match, nor stand in a rival's place.
    if len(owners) != len(candidates):
        return None
    decision, person_id = api.Decision(id=new_id(), outcome="no_match"), search.claimed
    if len({owners[rival.serial].person_id for rival in candidates if rival.within_margin}) > 1:
        decision.outcome = "ambiguous"
    elif candidates:
        consent = owners[candidates[0].serial]
        person_id = consent.person_id
        row = connection.execute(select(people).where(people.c.id == person_id)).first()
        used = consents.update().where(store.this(consent.person_id, engine.id)).values(last_used_at=now())
        if row is None or not connection.execute(used).rowcount:
            return None
        release = (
            details.EVERYTHING
            if principal.is_admin
            else details.allowed(store.terms_of(consent)["release"], policy_of(engine).release)
        )
        told = details.released(details.read(parts.records, row), release)
        decision.outcome, decision.person = (
            "match",
            api.MatchedPerson(id=principal.mask([engine.id]).hide(row.id), **told),
        )
        decision.distance = candidates[0].distance if principal.has("distances") else None
    about, kind = {"engine": engine.id, "person_id": person_id}, "verify" if search.claimed else "identify"
    audit.record(
        connection, "decision", principal.key_id, **about, reference=decision.id, kind=kind, outcome=decision.outcome
    )
    if search.claimed and lockouts.count(connection, engine, search.claimed, matched=bool(candidates)):
        audit.record(connection, "person.locked_out", principal.key_id, **about)
    return decision
