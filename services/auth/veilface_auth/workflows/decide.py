"""Identify and verify: search the gallery, pass what was found through the gates, and audit the outcome."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Literal

from prometheus_client import Counter
from sqlalchemy import Connection

from veilface import api
from veilface.errors import key_changed
from veilface.runtime.ids import new_id, now
from veilface.runtime.timing import Stopwatch
from veilface_auth.acts import Act
from veilface_auth.consents import grants
from veilface_auth.engines import accuracy, directory
from veilface_auth.gallery import state, templates
from veilface_auth.gallery.blocks import Gone
from veilface_auth.gallery.search import Candidate, Probe
from veilface_auth.model.engine import Hosted
from veilface_auth.model.principal import Principal
from veilface_auth.model.rows import EVERYTHING, Consent
from veilface_auth.people import details, lockouts, roster
from veilface_auth.queries import people, visibility
from veilface_auth.workflows import retain
from veilface_auth.workflows.parts import Parts

_TRIES = 3
_decisions = Counter("veilface_decisions", "Decisions that were given", ["engine", "outcome"])

Refusal = Literal["no_match", "ambiguous"]


@dataclass(frozen=True)
class Case:
    engine: Hosted
    # The person whom a verify is about.
    claimed: str | None
    # The nearest first, each with its owner's consent, if that is in force.
    candidates: Sequence[tuple[Candidate, Consent | None]]


def _matches(case: Case) -> Refusal | None:
    return None if case.candidates and case.candidates[0][0].within_threshold else "no_match"


def _consents(case: Case) -> None:
    """Someone who left during the search must not match, nor stand in a rival's place. So it is made again."""
    if not all(consent for _, consent in case.candidates):
        raise Gone


def _has_no_rival(case: Case) -> Refusal | None:
    near = {consent.person_id for candidate, consent in case.candidates if consent and candidate.within_margin}
    return "ambiguous" if len(near) > 1 else None


# In order. The first that refuses gives the outcome, and only a case that passes them all is a match.
_GATES: Sequence[Callable[[Case], Refusal | None]] = (_matches, _consents, _has_no_rival)


def decide(
    parts: Parts, principal: Principal, engine_id: str, probe: Probe, claim: str | None, stopwatch: Stopwatch
) -> api.Decision:
    """1:1 against the person of the `claim`, or else 1:N."""
    for _ in range(_TRIES):
        try:
            engine, claimed, found = _search(parts, engine_id, probe, claim, stopwatch)
            with stopwatch.stage("record"), parts.acting(principal) as act:
                decision = _judge(act, Case(engine, claimed, _with_consents(act.connection, engine, found)))
        except Gone:
            retain.end_expired(parts)
        else:
            _decisions.labels(engine_id, decision.outcome).inc()
            return decision
    raise Gone


def unlock(act: Act, engine_id: str, given: str) -> None:
    person_id = visibility.find_member(act.connection, directory.find(act.connection, engine_id), given)
    lockouts.end(act.connection, engine_id, person_id)
    act.audit("person.unlocked", engine=engine_id, person_id=person_id)


def _search(
    parts: Parts, engine_id: str, probe: Probe, claim: str | None, stopwatch: Stopwatch
) -> tuple[Hosted, str | None, list[Candidate]]:
    claimed = only = None
    with parts.database.read() as connection:
        engine = directory.searchable(directory.find(connection, engine_id), one_to_many=claim is None)
        if claim is not None:
            claimed = visibility.find_member(connection, engine, claim)
            lockouts.require_none(connection, engine, claimed)
            only = list(templates.of_person(connection, engine_id, claimed))
    threshold = accuracy.threshold_of(engine, None if only is None else len(only))
    return engine, claimed, parts.searcher.search(engine, probe, threshold.distance, only, stopwatch)


def _with_consents(
    connection: Connection, engine: Hosted, found: Sequence[Candidate]
) -> list[tuple[Candidate, Consent | None]]:
    if not found:
        return []
    owners = people.owners(connection, engine.id, [candidate.serial for candidate in found])
    # After the owners are read: a move to another model gives the same serials to other people.
    if state.read(connection, engine.id).key_id != engine.key_id:
        raise key_changed()
    return [(candidate, owners.get(candidate.serial)) for candidate in found]


def _judge(act: Act, case: Case) -> api.Decision:
    refusal = next(filter(None, (gate(case) for gate in _GATES)), None)
    decision, person_id = api.Decision(id=new_id(), outcome=refusal or "match"), case.claimed
    if refusal is None:
        nearest, consent = case.candidates[0]
        person_id, decision.person = _recognise(act, case.engine, consent)
        decision.distance = nearest.distance if act.principal.has("distances") else None
    about = {"engine": case.engine.id, "person_id": person_id, "reference": decision.id}
    act.audit("decision", **about, kind="verify" if case.claimed else "identify", outcome=decision.outcome)
    if case.claimed:
        lockouts.count(act, case.engine, case.claimed, matched=refusal is None)
    return decision


def _recognise(act: Act, engine: Hosted, consent: Consent | None) -> tuple[str, api.MatchedPerson]:
    """Marks the consent used, under its lock, so that it cannot end between the gates and the answer."""
    person = consent and roster.find(act.connection, consent.person_id)
    if not (consent and person and grants.change(act.connection, person.id, engine.id, last_used_at=now())):
        raise Gone
    release = EVERYTHING if act.principal.is_admin else details.allowed(consent, engine)
    told = details.released(details.read(act.records, person), release)
    return person.id, api.MatchedPerson(id=act.principal.pseudonyms_in([engine.id]).hide(person.id), **dict(told))
