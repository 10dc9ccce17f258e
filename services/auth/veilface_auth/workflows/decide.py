"""Identify and verify: judge liveness, search, pass what was found through the gates, and audit the outcome."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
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
from veilface_auth.liveness import verdicts
from veilface_auth.liveness.verdicts import Evidence, Verdict
from veilface_auth.model.engine import Hosted
from veilface_auth.model.principal import Principal
from veilface_auth.model.rows import EVERYTHING, Consent
from veilface_auth.people import details, lockouts, roster
from veilface_auth.queries import people, visibility
from veilface_auth.workflows import retain
from veilface_auth.workflows.parts import Parts

_TRIES = 3
_decisions = Counter("veilface_decisions", "Decisions that were given", ["engine", "outcome"])

Refusal = Literal["not_live", "no_match", "ambiguous"]


@dataclass(frozen=True)
class Attempt:
    engine_id: str
    probe: Probe
    evidence: Evidence
    # For 1:1, the id that the caller gave.
    claim: str | None = None


@dataclass(frozen=True)
class Case:
    attempt: Attempt
    engine: Hosted
    liveness: Verdict
    # The person whom a verify is about.
    claimed: str | None
    # The nearest first, each with its owner's consent, if that is in force.
    candidates: Sequence[tuple[Candidate, Consent | None]]


def _is_live(case: Case) -> Refusal | None:
    return "not_live" if case.liveness.failed else None


def _owes_no_challenge(case: Case) -> None:
    """Whoever is not exempt learns nothing of what the search found. A claim's exemption was checked before it."""
    is_exempt = any(near.within_threshold and consent and consent.exempt for near, consent in case.candidates[:1])
    if case.liveness.owes_challenge and not (is_exempt or case.claimed):
        raise verdicts.challenge_required()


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
_GATES: Sequence[Callable[[Case], Refusal | None]] = (_is_live, _owes_no_challenge, _matches, _consents, _has_no_rival)


def decide(parts: Parts, principal: Principal, attempt: Attempt, stopwatch: Stopwatch) -> api.Decision:
    for _ in range(_TRIES):
        try:
            case, found = _search(parts, principal, attempt, stopwatch)
            with stopwatch.stage("record"), parts.acting(principal) as act:
                decision = _judge(act, replace(case, candidates=_with_consents(act.connection, case.engine, found)))
        except Gone:
            retain.end_expired(parts)
        else:
            _decisions.labels(attempt.engine_id, decision.outcome).inc()
            return decision
    raise Gone


def unlock(act: Act, engine_id: str, given: str) -> None:
    person_id = visibility.find_member(act.connection, directory.find(act.connection, engine_id), given)
    lockouts.end(act.connection, engine_id, person_id)
    act.audit("person.unlocked", engine=engine_id, person_id=person_id)


def _search(parts: Parts, principal: Principal, attempt: Attempt, stopwatch: Stopwatch) -> tuple[Case, list[Candidate]]:
    """An attempt that is not live looks no one up."""
    claimed = only = None
    with parts.database.read() as connection:
        engine = directory.searchable(directory.find(connection, attempt.engine_id), one_to_many=attempt.claim is None)
        liveness = verdicts.reach(connection, principal.key_id, [engine], attempt.evidence)
        if attempt.claim is not None and not liveness.failed:
            claimed = visibility.find_member(connection, engine, attempt.claim)
            lockouts.require_none(connection, engine, claimed)
            only = list(templates.of_person(connection, engine.id, claimed))
        if liveness.owes_challenge and not grants.has_exempt(connection, engine.id, claimed):
            raise verdicts.challenge_required()
    case = Case(attempt, engine, liveness, claimed, [])
    if liveness.failed:
        return case, []
    threshold = accuracy.threshold_of(engine, None if only is None else len(only))
    return case, parts.searcher.search(engine, attempt.probe, threshold.distance, only, stopwatch)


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
    decision, person_id = (
        api.Decision(id=new_id(), outcome=refusal or "match", liveness=case.liveness.word),
        case.claimed,
    )
    verdicts.settle(act, case.liveness, admitted=refusal is None)
    if refusal is None:
        nearest, consent = case.candidates[0]
        person_id, decision.person = _recognise(act, case.engine, consent)
        decision.distance = nearest.distance if act.principal.has("distances") else None
    about = {"engine": case.engine.id, "person_id": person_id, "reference": decision.id}
    told = {"outcome": decision.outcome, "liveness": decision.liveness}
    told |= {"check": case.liveness.failed} if case.liveness.failed else {}
    act.audit("decision", **about, kind="identify" if case.attempt.claim is None else "verify", **told)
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
